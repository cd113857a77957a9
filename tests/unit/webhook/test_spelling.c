/* Which labels and annotations get a warning, and what it says. */
#include "tests/unit/check.h"

#include "base/buffer.h"
#include "queue/acl.h"
#include "tests/unit/kube/quoted.h"
#include "webhook/spelling.h"

#define LABEL(key) "{'metadata':{'labels':{'" key "':'x'}}}"
#define ANNOTATION(key) "{'metadata':{'annotations':{'" key "':'x'}}}"

static const struct spelling_case {
    const char *name;
    const char *object;
    const char *warning; /* a part of the only one; NULL for none */
    const char *old;
} cases[] = {
    {"a known label", LABEL("muster/queue"), .warning = NULL},
    {"one that muster writes", ANNOTATION("muster/state"), .warning = NULL},
    {"the sandbox's", ANNOTATION("muster/sandbox-run-seconds"), .warning = NULL},
    {"somebody else's", LABEL("example.com/qeue"), .warning = NULL},
    {"a slip", ANNOTATION("muster/evictible"),
     .warning = "metadata: muster ignores the annotation muster/evictible; did you mean the "
                "annotation muster/evictable?"},
    {"capitals", LABEL("muster/Queue"), .warning = "did you mean the label muster/queue?"},
    {"a part of a name", ANNOTATION("muster/runtime"), .warning = "muster/expected-runtime?"},
    {"nothing like any", ANNOTATION("muster/xyzzy"), .warning = "the nearest that it reads is"},
    {"no name", ANNOTATION("muster/"), .warning = "the nearest that it reads is"},
    {"a domain", LABEL("muster.io/queue"), .warning = "did you mean the label muster/queue?"},
    {"a domain, and a key of muster's own", LABEL("muster.io/user"), .warning = NULL},
    {"a label as an annotation", ANNOTATION("muster/queue"), .warning = "mean the label"},
    {"an annotation as a label", LABEL("muster/movable"), .warning = "mean the annotation"},
    {"a member's copy of its queue",
     "{'metadata':{'annotations':{'muster/queue':'a','muster/attempt':'1'}}}", .warning = NULL},
    {"in a list of templates", "{'spec':{'groups':[{},{'template':" LABEL("muster/q") "}]}}",
     .warning = "spec.groups[1].template.metadata: "},
    {"outside a template", "{'spec':{'driver':{'annotations':{'muster/notic':'1m'}}}}",
     .warning = "spec.driver: "},
    {"in the status", "{'status':" LABEL("muster/q") "}", .warning = NULL},
    {"control characters", LABEL("muster/\\u001b[31m"), .warning = "muster/\\x1b[31m"},
    {"one that was there before", LABEL("muster/q"), .old = LABEL("muster/q")},
};

static void test_spelling(void **state)
{
    const struct spelling_case *row = *state;
    json_object *object = quoted_json("%s", row->object);
    json_object *old = row->old ? quoted_json("%s", row->old) : NULL;
    struct names warnings = {0};

    spelling_check(object, old, &warnings);
    assert_int_equal(warnings.len, row->warning != NULL);
    if (row->warning)
        assert_contains(warnings.items[0], row->warning);
    names_clear(&warnings);
    json_free(object);
    json_free(old);
}

static void test_a_long_path_is_not_copied_into_each_warning(void **state)
{
    json_object *object = quoted_json("{'%09000d':" LABEL("muster/q") "}", 1);
    struct names warnings = {0};

    (void)state;
    spelling_check(object, NULL, &warnings);
    assert_int_equal(warnings.len, 1);
    assert_in_range(strlen(warnings.items[0]), 200, 400);
    names_clear(&warnings);
    json_free(object);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_long_path_is_not_copied_into_each_warning),
    };

    return RUN_TABLE(test_spelling, cases) + cmocka_run_group_tests(tests, NULL, NULL);
}
