/* What a pod's containers say of why it does not run, and of whether it ever has. */
#include "tests/unit/check.h"
#include "tests/unit/kube/quoted.h"
#include "workload/pod_health.h"

#define MAIN(state) "'containerStatuses':[{'name':'main'," state "}]"
#define INIT(state) "'initContainerStatuses':[{'name':'init'," state "}]"
#define WAITS(reason) "'state':{'waiting':{'reason':'" reason "'}}"
#define ENDED(code, reason) \
    "{'terminated':{'exitCode':" #code ",'reason':'" reason "','startedAt':'t'}}"
#define AFTER_A_CRASH "'restartCount':2,'lastState':" ENDED(3, "Error")
#define LOST "'state':{'terminated':{'exitCode':137,'reason':'ContainerStatusUnknown'}}"
#define PULLING "'phase':'Pending'," MAIN(WAITS("ContainerCreating"))

static const struct health_case {
    const char *name;
    const char *status;
    const char *trouble;
    const char *before; /* the status that was seen first, or NULL */
    int exit_code;
    bool is_deleted;
    bool is_stuck;
    bool has_started;
} health_cases[] = {
    {"a pull is only a wait", PULLING, .trouble = "ContainerCreating"},
    {"a missing secret is a fault",
     "'phase':'Pending'," MAIN("'state':{'waiting':{'reason':'CreateContainerConfigError',"
                               "'message':'no secret'}}"),
     "CreateContainerConfigError: no secret", .is_stuck = true},
    {"an init container's crash loop lasts through its next try",
     "'phase':'Pending'," INIT("'state':{'running':{}}," AFTER_A_CRASH) "," MAIN(
         WAITS("PodInitializing")),
     "CrashLoopBackOff: container init exited with code 3", .exit_code = 3, .is_stuck = true},
    {"and ends with its success",
     INIT("'state':" ENDED(0, "Completed") "," AFTER_A_CRASH) "," PULLING,
     .trouble = "ContainerCreating"},
    {"a main container's crash loop",
     "'phase':'Running'," MAIN(WAITS("CrashLoopBackOff") "," AFTER_A_CRASH),
     "CrashLoopBackOff: container main exited with code 3", .exit_code = 3, .is_stuck = true,
     .has_started = true},
    {"a kill for memory", "'phase':'Failed'," MAIN("'state':" ENDED(137, "OOMKilled")), "OOMKilled",
     .exit_code = 137, .has_started = true},
    {"a pod that is deleted while it pulls has not started", "'phase':'Failed'," MAIN(LOST),
     "ContainerStatusUnknown", PULLING, 137, .is_deleted = true},
    {"one that was never seen to pull may have", "'phase':'Failed'," MAIN(LOST),
     "ContainerStatusUnknown", NULL, 137, .is_deleted = true, .has_started = true},
    {"and so may one that a reboot has lost", "'phase':'Failed'," MAIN(LOST),
     "ContainerStatusUnknown", PULLING, 137, .has_started = true},
};

static void observe(struct pod_health *health, const char *status, bool is_deleted)
{
    json_object *pod = quoted_json("{'metadata':{%s},'status':{%s}}",
                                   is_deleted ? "'deletionTimestamp':'x'" : "", status);

    pod_health_update(health, pod, "main");
    json_free(pod);
}

static void test_health(void **state)
{
    const struct health_case *row = *state;
    struct pod_health health = {0};

    if (row->before)
        observe(&health, row->before, false);
    observe(&health, row->status, row->is_deleted);
    observe(&health, row->status, row->is_deleted);
    assert_string_equal(health.trouble, row->trouble);
    assert_int_equal(health.exit.code, row->exit_code);
    assert_int_equal(health.is_stuck, row->is_stuck);
    assert_int_equal(health.has_started, row->has_started);
    pod_health_clear(&health);
}

int main(void)
{
    return RUN_TABLE(test_health, health_cases);
}
