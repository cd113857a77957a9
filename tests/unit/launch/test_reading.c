#include "base/duration.h"
#include "base/error.h"
#include "kinds/table.h"
#include "launch/gated/styles/task_groups.h"
#include "tests/unit/check.h"
#include "tests/unit/kube/quoted.h"
#include "workload/outline.h"

#define GROUP(name, members) "{'name':'" name "','minMember':" members ",'minResource':{'cpu':'2'}}"

static const struct task_case {
    const char *name;
    const char *groups;
    const char *error;
} task_cases[] = {
    {"keys in any case", "[{'Name':'a','minmember':3,'MinResource':{'cpu':2}}]", NULL},
    {"not JSON", "[{", "invalid JSON"},
    {"not a list", GROUP("a", "1"), "must be a list"},
    {"no name", "[{'minMember':1}]", "has no name"},
    {"a name twice", "[" GROUP("a", "1") "," GROUP("a", "1") "]", "two task groups are named a"},
    {"no members", "[" GROUP("a", "0") "]", "minMember"},
    {"too many in all", "[" GROUP("a", "60000") "," GROUP("b", "60000") "]", "at most 100000"},
    {"no size", "[{'name':'a','minMember':1}]", "no minResource"},
    {"a bad quantity", "[{'name':'a','minMember':1,'minResource':{'cpu':'1K'}}]", "1K"},
};

static void test_task_groups(void **state)
{
    const struct task_case *row = *state;
    json_object *pod = quoted_json("{'metadata':{'annotations':{'yunikorn.apache.org/"
                                   "schedulingPolicyParameters':'x gangSchedulingStyle=Hard "
                                   "placeholderTimeoutInSeconds=-1'}}}");
    char *text = quoted_text(row->groups);
    struct task_groups groups = {0};
    struct error err;

    json_set_key_text(json_map(pod, "metadata.annotations"), TASK_GROUPS_KEY, text);
    assert_int_equal(task_groups_read(&groups, pod, "ns", &err), !row->error);
    assert_int_equal(groups.len, !row->error);
    if (row->error) {
        assert_contains(err.text, row->error);
    } else {
        assert_int_equal(groups.items[0].members, 3);
        assert_int_equal(resources_get(&groups.items[0].shape->request, RESOURCE_CPU), 2000);
        assert_int_equal(groups.timeout_ms, 15 * MINUTE_MS);
        assert_true(groups.hard);
    }
    task_groups_clear(&groups);
    json_free(pod);
    free(text);
}

#define JOB(name, rest)                                                                           \
    "{'name':'" name "','template':{'spec':{'parallelism':4,'completions':2,'template':{}}}" rest \
    "}"
#define AFTER(other) ",'dependsOn':[{'name':'" other "','status':'Complete'}]"

static void test_a_jobsets_stages_and_sizes(void **state)
{
    static const uint32_t stages[] = {0, 2, 2, 4};
    static const int64_t widths[] = {0, 6, 2, 2};
    json_object *jobset =
        quoted_json("{'status':{'replicatedJobsStatus':[{'name':'a','succeeded':1}]},"
                    "'spec':{'replicatedJobs':[%s,%s,%s,%s]}}",
                    JOB("a", ""), JOB("b", ",'replicas':3" AFTER("a")), JOB("c", AFTER("a")),
                    JOB("d", AFTER("b")));
    struct outline outline;

    (void)state;
    assert_true(outline_read(&outline, &jobset_kind, jobset, NULL));
    assert_int_equal(outline.sets.len, ARRAY_LEN(stages));
    for (size_t i = 0; i < ARRAY_LEN(stages); i++) {
        assert_int_equal(outline.sets.items[i].stage, stages[i]);
        assert_int_equal(outline.sets.items[i].width, widths[i]);
    }
    outline_clear(&outline);
    json_free(jobset);
}

static void test_a_job_has_a_largest_size(void **state)
{
    json_object *job = quoted_json("{'spec':{'parallelism':2000000000,'template':{}}}");
    struct outline outline;
    struct error err;

    (void)state;
    assert_false(outline_read(&outline, &batch_job_kind, job, &err));
    assert_contains(err.text, "at most 100000 pods");
    outline_clear(&outline);
    json_free(job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_jobsets_stages_and_sizes),
        cmocka_unit_test(test_a_job_has_a_largest_size),
    };

    return RUN_TABLE(test_task_groups, task_cases) + cmocka_run_group_tests(tests, NULL, NULL);
}
