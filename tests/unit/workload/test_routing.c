#include "tests/unit/check.h"
#include "tests/unit/kube/quoted.h"
#include "workload/routing.h"

#define DEFAULT "default-scheduler"
#define LIMIT(name, amount) "[{},{'resources':{'limits':{'" name "':'" #amount "'}}}]"
#define GPU "'containers':" LIMIT("nvidia.com/gpu", 1)

static const struct route_case {
    const char *name;
    const char *scheduler, *metadata, *spec;
    bool routed;
    bool routed_with_gpu_pods; /* without --route-gpu-pods=false */
} route_cases[] = {
    {"muster's scheduler", "muster", "", "", true, true},
    {"the mark of muster's own pods", "muster", "'annotations':{'muster/attempt':'1'}", GPU, true,
     true},
    {"the first alias", "yunikorn", "", "", true, true},
    {"the last alias", "volcano", "", "", true, true},
    {"more than an alias", "volcano-2", "", "", false, false},
    {"no marks", DEFAULT, "", "", false, false},
    {"muster's queue label", DEFAULT, "'labels':{'muster/queue':'a'}", "", true, true},
    {"Kueue's queue label", DEFAULT, "'labels':{'kueue.x-k8s.io/queue-name':'a'}", "", true, true},
    {"coscheduling's label", DEFAULT, "'labels':{'scheduling.x-k8s.io/pod-group':'g'}", "", true,
     true},
    {"an empty queue label", DEFAULT, "'labels':{'muster/queue':''}", "", false, false},
    {"another scheduler's labelled pod", "other", "'labels':{'muster/queue':'a'}", "", true, true},
    {"a GPU", "other", "", GPU, false, true},
    {"a MIG device", DEFAULT, "", "'containers':" LIMIT("nvidia.com/mig-1g.5gb", 1), false, true},
    {"a shared GPU", DEFAULT, "", "'containers':" LIMIT("nvidia.com/gpu.shared", 1), false, true},
    {"another vendor's, in an init container", DEFAULT, "",
     "'initContainers':" LIMIT("amd.com/gpu", 1), false, true},
    {"a TPU", DEFAULT, "", "'containers':" LIMIT("google.com/tpu", 4), false, true},
    {"0 GPUs", DEFAULT, "", "'containers':" LIMIT("nvidia.com/gpu", 0), false, false},
    {"another device", DEFAULT, "", "'containers':" LIMIT("rdma/hca", 1), false, false},
    {"a DaemonSet's pod", DEFAULT, "'ownerReferences':[{'kind':'DaemonSet'}]", GPU, false, true},
    {"a system-critical pod", DEFAULT, "", GPU ",'priorityClassName':'system-node-critical'", false,
     true},
    {"a GPU on a named node", "muster", "", GPU ",'nodeName':'a'", false, true},
    {"no GPU on a named node", "muster", "", "'nodeName':'a'", false, false},
};

static void test_route(void **state)
{
    const struct route_case *row = *state;
    struct routing routing = {.scheduler_name = "muster", .aliases = "yunikorn,volcano"};
    json_object *pod = quoted_json("{'metadata':{%s},'spec':{%s}}", row->metadata, row->spec);

    json_set_text(pod, "spec.schedulerName", row->scheduler);
    assert_int_equal(routing_wants_pod(&routing, pod), row->routed);
    routing.gpu_pods = true;
    assert_int_equal(routing_wants_pod(&routing, pod), row->routed_with_gpu_pods);
    json_free(pod);
}

static void test_taking_a_pod_twice_adds_one_gate_and_one_mark(void **state)
{
    const struct routing routing = {.scheduler_name = "muster", .member_resource = "muster/member"};
    json_object *pod =
        quoted_json("{'spec':{'schedulingGates':[{'name':'own'}],'containers':[{},{}]}}");
    json_object *taken = quoted_json(
        "{'spec':{'schedulingGates':[{'name':'own'},{'name':'muster/admission'}],'containers':[{"
        "'resources':{'limits':{'muster/member':'0'}}},{}],'schedulerName':'muster'}}");

    (void)state;
    routing_take(&routing, pod);
    routing_take(&routing, pod);
    assert_string_equal(json_dump(pod, NULL), json_dump(taken, NULL));
    json_free(taken);
    json_free(pod);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_taking_a_pod_twice_adds_one_gate_and_one_mark),
    };

    return RUN_TABLE(test_route, route_cases) + cmocka_run_group_tests(tests, NULL, NULL);
}
