#include "base/text.h"
#include "kinds/table.h"
#include "tests/unit/check.h"

static const struct stored_case {
    const char *name, *api_version, *kind;
    const struct kind *found;
} stored_cases[] = {
    {"a batch Job", "batch/v1", "Job", &batch_job_kind},
    {"Volcano's Job is not one", "batch.volcano.sh/v1alpha1", "Job", NULL},
    {"nor is a Job of no group", "v1", "Job", NULL},
    {"a pod", "v1", "Pod", &pod_kind},
    {"a group is matched whole", "kubeflow/v1", "TFJob", NULL},
    {"any version of a known kind", "kubeflow.org/v2beta1", "MPIJob", &mpi_kind},
    {"an unknown kind of a known group", "kubeflow.org/v1", "Notebook", NULL},
    {"no apiVersion", "", "TFJob", NULL},
};

static void test_an_object_is_known_by_group_and_name(void **state)
{
    const struct stored_case *row = *state;
    json_object *object = JSON_OF("apiVersion", row->api_version, "kind", row->kind);

    assert_ptr_equal(kind_of(object), row->found);
    json_free(object);
}

static const struct typed_case {
    const char *name;
    const struct kind *found;
} typed_cases[] = {
    {"tfjob", &tf_kind},
    {"TFJobs", &tf_kind},
    {"tfjobs.kubeflow.org", &tf_kind},
    {"tfjobs.v1.kubeflow.org", &tf_kind},
    {"job.batch", &batch_job_kind},
    {"jobs.batch.volcano.sh", NULL},
    {"pods.example.test", NULL},
    {"tf", NULL},
    {"", NULL},
};

static void test_a_kind_is_typed_as_for_kubectl(void **state)
{
    const struct typed_case *row = *state;

    assert_ptr_equal(kind_named(row->name), row->found);
}

static void test_every_row_is_complete_and_found_again(void **state)
{
    (void)state;
    KINDS_EACH (kind) {
        assert_true(kind->name && kind->group && kind->plural);
        if (kind->versions[0])
            assert_ptr_equal(kind_find(kind->group, kind->name), kind);
        if (!kind_is_job(kind))
            continue;
        assert_true(kind->versions[0] && kind->suspend_path && kind->pod_labels.job);
        assert_true(text_starts_with(kind->versions[0], kind->group));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_row_is_complete_and_found_again),
    };

    return RUN_TABLE(test_an_object_is_known_by_group_and_name, stored_cases) +
           RUN_TABLE(test_a_kind_is_typed_as_for_kubectl, typed_cases) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
