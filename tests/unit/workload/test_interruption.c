#include "tests/unit/check.h"
#include "tests/unit/kube/quoted.h"
#include "workload/interruption.h"

#define TARGET(reason) \
    "'conditions':[{'type':'DisruptionTarget','status':'True','reason':'" reason "'}]"
#define EVICTED "'phase':'Failed','reason':'Evicted','message':"
#define LOW "'The node was low on resource: memory. "

static const struct pod_case {
    const char *name;
    const char *status;
    enum interruption interruption;
    bool deleting;
    bool overused;
} pod_cases[] = {
    {"its own failure", "'phase':'Failed'", .interruption = INTERRUPTION_NONE},
    {"a deletion", "'phase':'Running'", INTERRUPTION_DELETED, .deleting = true},
    {"an eviction that may yet be given up", "'phase':'Running'," TARGET("EvictionByEvictionAPI"),
     .interruption = INTERRUPTION_NONE},
    {"a drain", "'phase':'Running'," TARGET("EvictionByEvictionAPI"), INTERRUPTION_EVICTED,
     .deleting = true},
    {"a shutdown that ends in 0", "'phase':'Succeeded'," TARGET("TerminationByKubelet"),
     .interruption = INTERRUPTION_SHUTDOWN},
    {"a reboot",
     "'phase':'Failed','containerStatuses':[{'state':{'terminated':{'reason':'Unknown'}}}]",
     .interruption = INTERRUPTION_REBOOT},
    {"a refusal", "'phase':'Failed','reason':'OutOfnvidia.com/gpu'",
     .interruption = INTERRUPTION_REFUSED},
    {"pressure from others", EVICTED LOW "'", .interruption = INTERRUPTION_PRESSURE},
    {"pressure of its own making", EVICTED LOW "Container c was using 9Gi, request is 1Gi.'",
     INTERRUPTION_PRESSURE, .overused = true},
    {"a limit of its own", EVICTED "'Usage of EmptyDir volume v exceeds the limit 1Gi.'",
     INTERRUPTION_NONE, .overused = true},
};

static void test_pod(void **state)
{
    const struct pod_case *row = *state;
    json_object *pod = quoted_json("{'status':{%s}}", row->status);

    if (row->deleting)
        json_set_text(pod, "metadata.deletionTimestamp", "2026-01-01T00:00:00Z");
    assert_int_equal(pod_interruption(pod, INTERRUPTION_NONE), row->interruption);
    assert_int_equal(pod_has_overused(pod), row->overused);
    json_free(pod);
}

int main(void)
{
    return RUN_TABLE(test_pod, pod_cases);
}
