#include "base/text.h"
#include "fleet/intake.h"
#include "fleet/manifest.h"
#include "fleet/names.h"
#include "fleet/objects.h"
#include "fleet/record.h"
#include "kinds/table.h"
#include "tests/unit/check.h"

static json_object *annotated(const char *name, const char *uid, const char *key, const char *text)
{
    json_object *object =
        JSON_OF("metadata.namespace", "team", "metadata.name", name, "metadata.uid", uid);

    patch_annotate(object, key, text);
    return object;
}

static const struct record_case {
    const char *name;
    const char *text;
    bool readable;
    int64_t ticket;
} record_cases[] = {
    {"the job's own", "{\"version\":1,\"uid\":\"u\",\"ticket\":3,\"later\":1}", true, 3},
    {"copied from another job", "{\"version\":1,\"uid\":\"other\",\"ticket\":3}", false, 0},
    {"a later version", "{\"version\":2,\"uid\":\"u\",\"ticket\":3}", false, 0},
    {"a ticket that could not rise", "{\"version\":1,\"uid\":\"u\",\"ticket\":9223372036854775807}",
     true, 0},
    {"not JSON", "{", false, 0},
    {"absent", NULL, false, 0},
};

static void test_reading_a_record(void **state)
{
    const struct record_case *c = *state;
    json_object *job = annotated("a", "u", DISPATCH_KEY, c->text);
    struct dispatch_record record;

    assert_int_equal(dispatch_record_read(&record, job), c->readable);
    assert_int_equal(record.ticket, c->ticket);
    json_free(job);
}

static void test_a_record_is_stored_as_documented(void **state)
{
    const struct dispatch_record record = {2, 1000, "eu", "c", "k", true, true, NULL};
    char *text = dispatch_record_text(&record, "u", NULL);
    json_object *job = annotated("a", "u", DISPATCH_KEY, text);
    struct dispatch_record read;

    (void)state;
    assert_string_equal(text, "{\"uid\":\"u\",\"member\":\"eu\",\"cluster\":\"c\",\"at\":1000,"
                              "\"copy\":\"k\",\"admitted\":true,\"withdrawing\":true,"
                              "\"ticket\":2,\"version\":1}");
    assert_true(dispatch_record_read(&read, job));

    char *again = dispatch_record_text(&read, "u", NULL);

    assert_string_equal(again, text);
    json_free(job);
    free(again);
    free(text);
}

static void test_a_renamed_copy_is_not_the_hubs(void **state)
{
    char *text = origin_text(&(struct origin){"h", "u", 1, "d"}, "team", "a");
    json_object *copy = annotated("a", "k", ORIGIN_KEY, text);
    json_object *clone = annotated("b", "l", ORIGIN_KEY, text);
    struct origin origin;

    (void)state;
    assert_true(origin_read(&origin, copy));
    assert_string_equal(origin.uid, "u");
    assert_false(origin_read(&origin, clone));
    json_free(copy);
    json_free(clone);
    free(text);
}

static void test_a_copy_gets_nothing_that_is_the_hubs_or_the_members(void **state)
{
    static const char *const keys[] = {PLACEMENT_KEY, ORIGIN_KEY, "muster/state", "muster/user"};
    json_object *job = annotated("a", "u", "kept", "yes");

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        patch_annotate(job, keys[i], "no");
    json_set_text(job, "spec.runPolicy.managedBy", "example.test/other");
    assert_false(job_is_for_hub(&tf_kind, job, NULL));
    json_set_text(job, "spec.runPolicy.managedBy", "kueue.x-k8s.io/multikueue");
    assert_true(job_is_for_hub(&tf_kind, job, NULL));

    json_object *manifest = manifest_of_job(&tf_kind, job);

    assert_string_equal(json_dump(manifest, NULL),
                        "{\"apiVersion\":\"kubeflow.org/v1\",\"kind\":\"TFJob\",\"metadata\":{"
                        "\"namespace\":\"team\",\"annotations\":{\"kept\":\"yes\"}},"
                        "\"spec\":{\"runPolicy\":{}}}");
    json_free(manifest);
    json_free(job);
}

static void test_other_finalizers_are_kept(void **state)
{
    json_object *job = json_object_new_object();

    (void)state;
    json_push_text(json_ensure_array(job, "metadata.finalizers"), FLEET_FINALIZER);
    json_push_text(json_ensure_array(job, "metadata.finalizers"), "other");

    json_object *patch = patch_guard(patch_for(job), job, false);

    assert_true(object_is_guarded(job));
    assert_string_equal(json_dump(patch, NULL), "{\"metadata\":{\"finalizers\":[\"other\"]}}");
    json_free(patch);
    json_free(job);
}

static void test_figures_may_drift(void **state)
{
    (void)state;
    assert_true(texts_match_but_for_numbers("9 of 1.5 free", "10 of 2 free"));
    assert_false(texts_match_but_for_numbers("9 free", "9 free here"));
    assert_false(texts_match_but_for_numbers("", NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_record_is_stored_as_documented),
        cmocka_unit_test(test_a_renamed_copy_is_not_the_hubs),
        cmocka_unit_test(test_a_copy_gets_nothing_that_is_the_hubs_or_the_members),
        cmocka_unit_test(test_other_finalizers_are_kept),
        cmocka_unit_test(test_figures_may_drift),
    };

    return RUN_TABLE(test_reading_a_record, record_cases) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
