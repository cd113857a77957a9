/* What becomes of another controller's job that muster has failed for its run-time limit. */
#include "kube/driver.h"
#include "sched/inspect.h"
#include "tests/unit/launch/rig.h"
#include "workload/report.h"

#define MARK "'muster/job':'t/RayJob/g'"
#define EXPIRED                                                                   \
    RECORD("g", "'queue':'root.a','admittedAt':1700000000000,'limitMillis':1000," \
                "'spentMillis':1000,'expired':true,'doom':'it has used up its limit'")
#define HEAD "'headGroupSpec':{'template':{'spec':{'containers':[{'name':'c'}]}}}"

static void start_with_failure(const char *status)
{
    const struct objects objects[] = {
        {.kind = &ray_job_kind,
         .labels = IN_A,
         .annotations = MARK "," EXPIRED,
         .spec = "'rayClusterSpec':{" HEAD "}",
         .status = status},
        {.pods = 1,
         .labels = "'ray.io/group':'headgroup'",
         .annotations = MARK,
         .owner = "'apiVersion':'ray.io/v1','kind':'RayCluster','name':'c','uid':'c'"},
    };

    rig_start_with(objects, ARRAY_LEN(objects));
    assert_string_equal(rig_gangs(), "RayJob g: finished");
}

static const char *reason_shown(void)
{
    struct gang_view gang;
    struct workload workload = {0};

    assert_true(sched_gang_view(rig_sched(), "g", &gang));

    const struct gang_owner *owner = gang.owner;

    owner->class->describe(owner, &workload);
    return workload.reason;
}

static void test_the_limit_is_the_cause_and_a_gated_pod_is_left(void **state)
{
    (void)state;
    start_with_failure("'jobDeploymentStatus':'Failed','reason':'DeadlineExceeded'");
    assert_string_equal(reason_shown(), "OutOfTime");
    assert_null(json_at(rig_written("PATCH p1/status"), "status.phase"));
    rig_close();
}

static void test_a_failure_of_its_own_stays_the_cause(void **state)
{
    (void)state;
    start_with_failure("'jobDeploymentStatus':'Failed','reason':'AppFailed'");
    assert_string_equal(reason_shown(), "AppFailed");
    rig_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_limit_is_the_cause_and_a_gated_pod_is_left),
        cmocka_unit_test(test_a_failure_of_its_own_stays_the_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
