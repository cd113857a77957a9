#include "base/error.h"
#include "kube/decode/decode.h"
#include "kube/decode/selector_text.h"
#include "tests/unit/check.h"

static const struct selector_case {
    const char *text;
    bool matches; /* the labels team=a and in=x */
    const char *error;
} cases[] = {
    {"team=a", true, NULL},
    {"team == a , in", true, NULL},
    {"team!=a", false, NULL},
    {"other!=a", true, NULL},
    {"team in (b, a),!other", true, NULL},
    {"team notin (a,b)", false, NULL},
    {"!team", false, NULL},
    {"", false, "character 1"},
    {"team=a,", false, "character 8"},
    {"team in a", false, "character 9"},
    {"team in (a", false, "character 11"},
    {"team=a'", false, "character 7"},
};

static void test_selector(void **state)
{
    const struct selector_case *row = *state;
    struct selector selector = {0};
    struct labels labels = {0};
    struct error err;
    json_object *json = selector_from_text(row->text, &err);

    if (row->error) {
        assert_null(json);
        assert_contains(err.text, row->error);
        return;
    }
    labels_set(&labels, "team", "a");
    labels_set(&labels, "in", "x");
    assert_true(decode_label_selector(json, &selector, NULL));
    assert_int_equal(selector_matches(&selector, &labels), row->matches);
    selector_clear(&selector);
    labels_clear(&labels);
    json_free(json);
}

int main(void)
{
    return RUN_TABLE(test_selector, cases);
}
