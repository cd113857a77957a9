#include "tests/unit/check.h"

#include "base/buffer.h"
#include "base/error.h"
#include "cel/cel.h"

#define NVIDIA "gpu.nvidia.com"
#define GPU "device.attributes['" NVIDIA "']"
#define MEMORY "device.capacity['" NVIDIA "'].memory"
#define NEWER "device.attributes['example.com']"

static const struct fact attributes[] = {
    {NVIDIA, "type", FACT_STRING, .text = "gpu"},
    {NVIDIA, "productName", FACT_STRING, .text = "NVIDIA H100 80GB"},
    {NVIDIA, "index", FACT_INT, .number = 3},
    {NVIDIA, "mig", FACT_BOOL, .number = 0},
    {NVIDIA, "driverVersion", FACT_VERSION, .text = "550.54.15"},
    {"example.com", "links", FACT_OTHER, .text = NULL},
    {"example.com", "twice", FACT_INT, .number = 1},
    {"example.com", "twice", FACT_INT, .number = 2},
};
static const struct fact capacities[] = {
    {NVIDIA, "memory", FACT_QUANTITY, .amount = ((quantity)80 << 30) * 1000},
};
static const struct cel_device device = {
    NVIDIA, false, attributes, ARRAY_LEN(attributes), capacities, ARRAY_LEN(capacities),
};

static const struct verdict_case {
    const char *text;
    enum cel_verdict verdict;
    const char *cause;
} verdicts[] = {
    /* The device. */
    {"device.driver == '" NVIDIA "' && " GPU ".type == \"gpu\"", CEL_TRUE, NULL},
    {GPU "['index'] == 4 || " GPU ".mig", CEL_FALSE, NULL},
    {"device.allowMultipleAllocations", CEL_FALSE, NULL},
    {GPU ".model == 'a'", CEL_ERROR, "no attribute or capacity named \"model\""},
    {"device.attributes['other'].type == 'gpu'", CEL_ERROR, "\"type\""},
    {"size(device.attributes['other']) == 0 && " GPU ".size() == 5", CEL_TRUE, NULL},
    {"has(" GPU ".mig) && !has(" GPU ".model)", CEL_TRUE, NULL},
    {"has(device.attributes.other) && !('other' in device.attributes)", CEL_TRUE, NULL},
    {"'mig' in " GPU " && '" NVIDIA "' in device.capacity", CEL_TRUE, NULL},
    {GPU ".index", CEL_ERROR, "not a boolean"},
    {NEWER ".links == 1", CEL_UNKNOWN, "\"links\""},
    {"has(" NEWER ".links)", CEL_TRUE, NULL},
    {NEWER ".twice == 1", CEL_UNKNOWN, "two values"},

    /* Absorption. */
    {GPU ".model && false", CEL_FALSE, NULL},
    {GPU ".model || " GPU ".index || true", CEL_TRUE, NULL},
    {"true && " GPU ".model", CEL_ERROR, "model"},
    {NEWER ".links && false", CEL_FALSE, NULL},
    {GPU ".model || " NEWER ".links", CEL_UNKNOWN, "links"},
    {NEWER ".links && " GPU ".model", CEL_UNKNOWN, "links"},
    {GPU ".mig ? " GPU ".model : true", CEL_TRUE, NULL},
    {GPU ".index ? true : true", CEL_ERROR, "not a boolean"},
    {GPU ".model in []", CEL_FALSE, NULL},

    /* Literals and operators. */
    {"// a note\n1 + 2 * 3 == 0x7 // another\n&& -7 / 2 == -3 && -7 % 2 == -1", CEL_TRUE, NULL},
    {"true || false && false", CEL_TRUE, NULL},
    {"'\\x41\\101\\u00e9\\'' == \"AAé'\" && r'\\d' == '\\\\d'", CEL_TRUE, NULL},
    {"'''a\n'b''' == 'a\\n\\'b'", CEL_TRUE, NULL},
    {"-9223372036854775808 < 9223372036854775807", CEL_TRUE, NULL},
    {"9223372036854775807 + " GPU ".index > 0", CEL_ERROR, "overflows"},
    {"-9223372036854775808 % -1 == 0", CEL_ERROR, "overflows"},
    {"1 / 0 == 0", CEL_ERROR, "zero"},
    {"'a' < 'ab' && false < true && 3 >= 3", CEL_TRUE, NULL},
    {"-" GPU ".mig == true", CEL_ERROR, "wrong type"},
    {GPU ".index == '3'", CEL_FALSE, NULL},
    {GPU ".index < '4'", CEL_ERROR, "two ints"},
    {GPU ".index in [1, 3,] && ([1] + [2])[1] == 2 && [[1]] != [[2]]", CEL_TRUE, NULL},
    {"[1][1] == 1", CEL_ERROR, "outside"},
    {GPU ".type.includes('gpu') && [1, 2].includes(2)", CEL_TRUE, NULL},
    {GPU ".type.includes('g')", CEL_FALSE, NULL},

    /* Optionals and macros. */
    {GPU ".?model.orValue('none') == 'none'", CEL_TRUE, NULL},
    {GPU ".?index.orValue(1 / 0) == 3", CEL_TRUE, NULL},
    {"device.attributes[?'other'].type.hasValue()", CEL_FALSE, NULL},
    {GPU "[?'model'].value()", CEL_ERROR, "empty optional"},
    {"cel.bind(g, " GPU ", cel.bind(g, g.index, g == 3) && !g.mig)", CEL_TRUE, NULL},
    {"cel.bind(unread, " GPU ".model, true)", CEL_TRUE, NULL},
    {GPU ".exists(name, name.endsWith('Name'))", CEL_TRUE, NULL},
    {"[0, 2].all(n, 2 / n == 2)", CEL_FALSE, NULL},
    {"[0, 1].all(n, 2 / n == 2)", CEL_ERROR, "zero"},

    /* Strings. */
    {GPU ".productName.lowerAscii().matches('^.*h100.*$')", CEL_TRUE, NULL},
    {GPU ".productName.matches(r'(?i)\\b(a|h)\\d{3} [[:digit:]]+gb')", CEL_TRUE, NULL},
    {"'a\\n'.matches('a$') || 'ba'.matches('^a')", CEL_FALSE, NULL},
    {"'a gpu'.matches(" GPU ".type + '$')", CEL_TRUE, NULL},
    {"'é'.matches('.')", CEL_UNKNOWN, "ASCII"},
    {"'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa'.matches('(a+)+b')", CEL_UNKNOWN, "too long"},
    {GPU ".index.startsWith('3')", CEL_ERROR, "\"startsWith\""},
    {"'é-z'.upperAscii() == 'é-Z' && size('é') == 1 && 'abc'.contains('b')", CEL_TRUE, NULL},
    {"int('-12') == -12 && string(" GPU ".index) + string(true) == '3true'", CEL_TRUE, NULL},
    {"int(" GPU ".type) == 0", CEL_ERROR, "no integer in \"gpu\""},

    /* Quantities. */
    {MEMORY ".compareTo(quantity('4Gi')) >= 0", CEL_TRUE, NULL},
    {MEMORY ".isGreaterThan(quantity('79.5Gi'))", CEL_TRUE, NULL},
    {MEMORY ".isLessThan(quantity('80G'))", CEL_FALSE, NULL},
    {MEMORY " == quantity('81920Mi')", CEL_TRUE, NULL},
    {MEMORY ".sub(quantity('79Gi')).add(1).asInteger() == 1073741825", CEL_TRUE, NULL},
    {"sign(quantity('-1m')) == -1 && !isQuantity('1K')", CEL_TRUE, NULL},
    {"quantity('1000m').isInteger()", CEL_FALSE, NULL},
    {"quantity('1n') == quantity('2n')", CEL_UNKNOWN, "\"1n\""},
    {"quantity('10E') == quantity('20E')", CEL_UNKNOWN, "\"10E\""},
    {MEMORY " != quantity('1.5Gi') && " MEMORY ".isInteger()", CEL_UNKNOWN, "mix"},

    /* Versions. */
    {GPU ".driverVersion.isGreaterThan(semver('550.9.0'))", CEL_TRUE, NULL},
    {GPU ".driverVersion.minor() == 54", CEL_TRUE, NULL},
    {"semver('1.0.0-rc.2').isLessThan(semver('1.0.0-rc.10'))", CEL_TRUE, NULL},
    {"semver('1.0.0-rc').compareTo(semver('1.0.0')) == -1", CEL_TRUE, NULL},
    {"semver('v1.02', true) == semver('1.2.0+build')", CEL_TRUE, NULL},
    {"semver('1.2').major() == 1", CEL_ERROR, "\"1.2\""},
    {GPU ".driverVersion == '550.54.15'", CEL_ERROR, "another type"},
    {"'550.54.15' == " GPU ".driverVersion", CEL_FALSE, NULL},
    {GPU ".driverVersion != '550.54.15'", CEL_TRUE, NULL},
    {GPU ".driverVersion in ['550.54.15'] || true", CEL_UNKNOWN, "another type"},
};

static void test_verdict(void **state)
{
    const struct verdict_case *c = *state;
    struct error why = {0};
    struct cel_program *program = cel_compile(c->text, &why);

    assert_string_equal(why.text, "");
    assert_int_equal(cel_test(program, &device, NULL), c->verdict);
    assert_int_equal(cel_test(program, &device, &why), c->verdict);
    assert_contains(why.text, c->cause ? c->cause : "");
    cel_destroy(program);
}

static const struct refusal_case {
    const char *text;
    const char *cause;
} refusals[] = {
    {"device.driver.split('.')[0] == 'gpu'", "split()"},
    {"[1].map(n, n) == [1]", "map()"},
    {"size('a', 'b') == 1", "size()"},
    {"sets.contains([1], [1])", "sets.contains"},
    {"device.name == 'a'", "device.name"},
    {"cel.bind(n, 1, true) && n == 1", "\"n\""},
    {"null == null", "null"},
    {"1.5 > 1", "floating-point"},
    {"1u > 0u", "unsigned"},
    {"b'a' == b'a'", "bytes"},
    {"'a' in {'a': 1}", "map"},
    {"'\\000' == ''", "NUL"},
    {"'a'.matches('a{,2}')", "pattern"},
    {"'a'.matches('(?=a)')", "pattern"},
    {"'a'.matches('a)(b')", "pattern"},
    {"'a'.matches(r'\\v')", "pattern"},
    {"9223372036854775808 > 0", "too large"},
    {"'\\q' == ''", "escape"},
    {"'open", "closing quote"},
    {"true true", "unexpected"},
    {"(true", "ends too early"},
};

static void test_refusal(void **state)
{
    const struct refusal_case *c = *state;
    struct error why = {0};

    assert_null(cel_compile(c->text, NULL));
    assert_null(cel_compile(c->text, &why));
    assert_contains(why.text, c->cause);
}

/* The text is `start`, `times` of `open`, `middle`, and as many of `close`. */
static const struct limit_case {
    const char *name;
    const char *start, *open, *middle, *close;
    int times;
    const char *cause; /* NULL if the expression is true */
} limits[] = {
    {"a long chain is not deep", "", "false || ", "true", "", 1000, NULL},
    {"10 KiB", "", " ", "true", "", 10236, NULL},
    {"a byte more", "", " ", "true", "", 10237, "longer than"},
    {"parentheses", "", "(", "true", ")", 5000, "nests"},
    {"a deep sum", "", GPU ".index + ", "1 > 0", "", 100, "nests"},
    {"nested macros", "", "[1, 2].all(n, ", "true", ")", 40, "steps"},
    {"a growing string", "'' != ", "cel.bind(s, ", "'a'", ", s + s)", 40, "memory"},
    {"a growing list", "[] != ", "cel.bind(s, ", "[1]", ", s + s)", 40, "memory"},
};

static void test_limit(void **state)
{
    const struct limit_case *c = *state;
    struct buffer text = {0};
    struct error why = {0};

    buffer_puts(&text, c->start);
    for (int i = 0; i <= 2 * c->times; i++)
        buffer_puts(&text, i < c->times ? c->open : i == c->times ? c->middle : c->close);

    struct cel_program *program = cel_compile(text.data, &why);

    assert_int_equal(program ? cel_test(program, &device, &why) : CEL_UNKNOWN,
                     c->cause ? CEL_UNKNOWN : CEL_TRUE);
    assert_contains(why.text, c->cause ? c->cause : "");
    cel_destroy(program);
    buffer_clear(&text);
}

int main(void)
{
    return RUN_TABLE(test_verdict, verdicts) + RUN_TABLE(test_refusal, refusals) +
           RUN_TABLE(test_limit, limits);
}
