/* Device selectors. A verdict must repeat, and negation must swap only true and false. */
#include "cel/cel.h"
#include "tests/fuzz/fuzz.h"

static const struct fact attributes[] = {
    {"d", "s", FACT_STRING, .text = "NVIDIA H100"},
    {"d", "i", FACT_INT, .number = 3},
    {"d", "b", FACT_BOOL, .number = 1},
    {"d", "v", FACT_VERSION, .text = "1.2.3-rc.1"},
    {"e", "o", FACT_OTHER, .text = NULL},
};
static const struct fact capacities[] = {{"d", "q", FACT_QUANTITY, .amount = 80000}};
static const struct cel_device device = {
    "d", false, attributes, ARRAY_LEN(attributes), capacities, ARRAY_LEN(capacities),
};

static void try_negation(const char *text, enum cel_verdict verdict)
{
    char *negation = xasprintf("(%s\n) ? false : true", text);
    struct cel_program *program = cel_compile(negation, NULL);
    /* The longer text may pass a limit. */
    enum cel_verdict opposite = program ? cel_test(program, &device, NULL) : CEL_UNKNOWN;

    if (verdict != CEL_UNKNOWN && opposite != CEL_UNKNOWN)
        assert(verdict == CEL_ERROR ? opposite == CEL_ERROR : opposite == !verdict);
    cel_destroy(program);
    free(negation);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size);
    struct error err = {0};
    struct cel_program *program = cel_compile(text, &err);

    if (accepted(program != NULL, &err)) {
        enum cel_verdict verdict = cel_test(program, &device, &err);

        accepted(verdict == CEL_TRUE || verdict == CEL_FALSE, &err);
        assert(cel_test(program, &device, NULL) == verdict);
        cel_test(program, &(struct cel_device){.driver = ""}, NULL);
        try_negation(text, verdict);
    }
    cel_destroy(program);
    free(text);
    return 0;
}
