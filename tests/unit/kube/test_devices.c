/* DRA, from Kubernetes' objects to admission and cost. */
#include "base/buffer.h"
#include "base/duration.h"
#include "sched/view.h"
#include "tests/unit/check.h"
#include "tests/unit/kube/device_rig.h"

#define DEVICES(list) "'devices':[" list "]"
#define TWO_GPUS(node) ON(node) DEVICES(GPU("0") "," GPU("1"))
#define ROOTED(name, root) GPU_WITH(name, ",'root':{'int':" #root "}", "")
#define THREE_ROOTED ON("a") DEVICES(ROOTED("0", 0) "," ROOTED("1", 1) "," ROOTED("2", 1))
#define CONSTRAINT(kind) ",'constraints':[{'" kind "Attribute':'" NVIDIA "/root'}]"
#define PART(name) "," MIG(name, "3g.40gb", DRAWS("s", 3))
#define PARTS GPU_WITH("0", "", DRAWS("s", 7)) PART("x") PART("y") PART("z")
#define CARVED ON("a") COUNTERS("s") DEVICES(PARTS)
#define SHAREABLE                                                                           \
    ON("a")                                                                                 \
    DEVICES(GPU_WITH("0", "",                                                               \
                     ",'allowMultipleAllocations':true,'capacity':{'memory':{'value':'80'," \
                     "'requestPolicy':{'default':'80','validRange':{'min':'20','step':'20'}}}}"))
#define TAINTED ON("a") DEVICES(GPU_WITH("0", "", ",'taints':[{'key':'k','effect':'NoSchedule'}]"))
#define ONE_GPU REQUESTS(WANTS("gpu", ""))
#define GPUS(count) REQUESTS(WANTS("gpu", ",'count':" #count))
#define GPU_OR_MIG                                                                           \
    REQUESTS("{'name':'r','firstAvailable':[{'name':'1','deviceClassName':'gpu','count':2}," \
             "{'name':'2','deviceClassName':'mig'}]}")

static const struct admission_case {
    const char *name;
    const char *slices[2];
    const char *claim; /* NULL for a plain nvidia.com/gpu */
    uint32_t members;  /* of each of five jobs */
    uint32_t admitted;
    const char *used; /* a part of what they are charged */
    const char *why;  /* a part of why the last one waits */
    const char *max;
    bool is_shared;
} cases[] = {
    {"whole GPUs cost what a plugin's do",
     {TWO_GPUS("a"), TWO_GPUS("b")},
     ONE_GPU,
     1,
     4,
     "nvidia.com/gpu 4, muster/gpu 4, muster/gpu.NVIDIA-H1 4",
     .why = "shortage of nvidia.com/gpu"},
    {"a claim does not span nodes",
     {TWO_GPUS("a"), TWO_GPUS("b")},
     GPUS(3),
     1,
     0,
     "",
     .why = "without the devices that it claims (source)"},
    {"a cap on physical GPUs",
     {TWO_GPUS("a"), TWO_GPUS("b")},
     ONE_GPU,
     1,
     3,
     "muster/gpu 3",
     "maximum muster/gpu",
     .max = "muster/gpu: 3"},
    {"All is charged for all",
     {TWO_GPUS("a"), TWO_GPUS("b")},
     REQUESTS(WANTS("gpu", ",'allocationMode':'All'")),
     1,
     1,
     "nvidia.com/gpu 2",
     "maximum nvidia.com/gpu",
     .max = "nvidia.com/gpu: 3"},
    {"a class serves a plain request",
     {TWO_GPUS("a")},
     NULL,
     1,
     2,
     "nvidia.com/gpu 2, muster/gpu 2",
     .why = "shortage"},
    {"matching attributes", {THREE_ROOTED}, GPUS(2) CONSTRAINT("match"), 1, 1, "gpu 2", .why = ""},
    {"three cannot match", {THREE_ROOTED}, GPUS(3) CONSTRAINT("match"), 1, 0, "", .why = "without"},
    {"nor differ", {THREE_ROOTED}, GPUS(3) CONSTRAINT("distinct"), 1, 0, "", .why = "without"},
    {"partitions share a counter",
     {CARVED},
     REQUESTS(WANTS("mig", "")),
     1,
     2,
     "nvidia.com/mig-3g.40gb 2",
     .why = "no free devices for its claim (source)"},
    {"a cap on nvidia.com/gpu covers them",
     {CARVED},
     REQUESTS(WANTS("mig", "")),
     1,
     1,
     "muster/gpu 0.429",
     "maximum nvidia.com/gpu",
     .max = "nvidia.com/gpu: 1"},
    {"the first alternative that is free",
     {CARVED, TWO_GPUS("b")},
     GPU_OR_MIG,
     1,
     3,
     "muster/gpu 2.857",
     .why = "no free devices"},
    {"an alternative that its queue has no quota for is avoided",
     {CARVED, TWO_GPUS("b")},
     GPU_OR_MIG,
     1,
     2,
     "nvidia.com/mig-3g.40gb 2",
     "maximum nvidia.com/gpu",
     .max = "nvidia.com/gpu: 0, muster/gpu: 9"},
    {"a share is rounded up",
     {SHAREABLE},
     REQUESTS(WANTS("gpu", ",'capacity':{'requests':{'memory':'30'}}")),
     1,
     2,
     "muster/gpu 1",
     .why = "no free devices"},
    {"a taint keeps a claim off", {TAINTED}, ONE_GPU, 1, 0, "", .why = "without"},
    {"unless it is tolerated",
     {TAINTED},
     REQUESTS(WANTS("gpu", ",'tolerations':[{'key':'k','operator':'Exists'}]")),
     1,
     1,
     "gpu 1",
     .why = ""},
    {"nodes compete for a device that they share",
     {EVERYWHERE DEVICES("{'name':'0'},{'name':'1'},{'name':'2'}")},
     REQUESTS(WANTS("nic", "")),
     2,
     1,
     "pods 2",
     .why = "no free devices"},
    {"a shared claim is charged once",
     {TWO_GPUS("a"), TWO_GPUS("b")},
     ONE_GPU,
     4,
     5,
     "pods 20, nvidia.com/gpu 1, muster/gpu 1",
     NULL,
     "muster/gpu: 1",
     true},
    {"and keeps its pods on one node",
     {TWO_GPUS("a"), TWO_GPUS("b")},
     ONE_GPU,
     8,
     2,
     "pods 16",
     "only 4 can be placed",
     .is_shared = true},
    {"a selector in error",
     {TWO_GPUS("a")},
     REQUESTS(WANTS("gpu", WHERE("device.attributes[`x`].y"))),
     1,
     0,
     "",
     .why = "selector fails"},
    {"a selector beyond muster costs the most that it could",
     {ON("a") DEVICES(MIG("x", "1g.5gb", "") "," MIG("y", "7g.40gb", ""))},
     REQUESTS(WANTS("mig", WHERE("isURL(`x`)"))),
     1,
     1,
     "muster/gpu 1",
     "cannot evaluate",
     .max = "muster/gpu: 1.5"},
    {"a class that does not exist",
     {TWO_GPUS("a")},
     REQUESTS(WANTS("none", "")),
     1,
     0,
     "",
     .why = "The DeviceClass none does not exist."},
};

static void test_admission(void **state)
{
    static const char *const jobs[] = {"1", "2", "3", "4", "5"};
    const struct admission_case *row = *state;
    struct buffer text = {0};
    struct gang_status status;
    struct rig rig;

    rig_open(&rig, row->max ? row->max : "");
    rig_put_slice(&rig, "first", row->slices[0]);
    rig_put_slice(&rig, "second", row->slices[1]);
    if (row->is_shared)
        rig_put_claim(&rig, "ns/c", row->claim, "");

    const struct pod_shape *shape = rig_shape(&rig, row->claim, row->is_shared ? "ns/c" : NULL);

    for (size_t i = 0; i < ARRAY_LEN(jobs); i++) {
        rig_put_gang(&rig, jobs[i], shape, row->members);
        rig_run(&rig);
        sched_gang_status(rig.sched, jobs[i], &status);
        assert_int_equal(status.phase, i < row->admitted ? GANG_LAUNCHING : GANG_WAITING);
    }
    resources_format(&text, rig_used(&rig));
    assert_contains(buffer_text(&text), row->used);
    sched_explain(rig.sched, "5", &text);
    assert_contains(buffer_text(&text), row->why ? row->why : "");
    buffer_clear(&text);
    shape_release(shape);
    rig_close(&rig);
}

static void put_pod(struct rig *rig, const char *gang, const struct pod_shape *shape,
                    struct pod_spec *pod)
{
    *pod = (struct pod_spec){gang,         "ns",
                             gang,         shape,
                             .gang = gang, .role = "w",
                             .attempt = 1, .pinned = sched_member_node(rig->sched, gang, "w", 0)};
    assert_non_null(pod->pinned);
    sched_put_pod(rig->sched, pod);
}

static void allocate(struct rig *rig, const char *pod, const char *device, const char *annotation)
{
    char *more = xasprintf(
        ",'metadata':{'annotations':{'resource.kubernetes.io/%s':'entry'},"
        "'ownerReferences':[{'kind':'Pod','uid':'%s','controller':true}]},'status':{'allocation':"
        "{'devices':{'results':[{'driver':'" NVIDIA "','pool':'s','device':'%s'}]}}}",
        annotation, pod, device);

    rig_put_claim(rig, pod, ONE_GPU, more);
    free(more);
}

static bool takes_action(struct rig *rig, enum action_kind kind, const char *uid)
{
    bool found = false;

    rig_run(rig);
    for (struct action action; sched_next_action(rig->sched, &action);)
        found |= action.kind == kind && strcmp(action.uid, uid) == 0;
    return found;
}

static void test_a_pod_that_needs_the_first_gpu_chooses_first(void **state)
{
    struct pod_spec any;
    struct pod_spec picky;
    const char *refusal = NULL;
    struct rig rig;

    (void)state;
    rig_open(&rig, "");
    rig_put_slice(&rig, "s", THREE_ROOTED);

    const struct pod_shape *shapes[] = {
        rig_shape(&rig, ONE_GPU, NULL),
        rig_shape(&rig, REQUESTS(WANTS("gpu", WHERE("device.attributes[`" NVIDIA "`].root == 0"))),
                  NULL),
    };

    rig_put_gang(&rig, "any", shapes[0], 1);
    rig_run(&rig);
    rig_put_gang(&rig, "picky", shapes[1], 1);
    rig_run(&rig);
    put_pod(&rig, "any", shapes[0], &any);
    put_pod(&rig, "picky", shapes[1], &picky);
    sched_filter(rig.sched, &any, &any.pinned, 1, &refusal);
    assert_non_null(refusal);
    sched_filter(rig.sched, &picky, &picky.pinned, 1, &refusal);
    assert_null(refusal);
    allocate(&rig, "picky", "0", "pod-claim-name");
    assert_true(takes_action(&rig, ACTION_WAKE_POD, "any"));
    sched_filter(rig.sched, &any, &any.pinned, 1, &refusal);
    assert_null(refusal);
    shape_release(shapes[0]);
    shape_release(shapes[1]);
    rig_close(&rig);
}

static void test_a_pod_that_kube_scheduler_has_forgotten_is_tried_again(void **state)
{
    const char *why = NULL;
    struct pod_spec pod;
    struct rig rig;

    (void)state;
    rig_open(&rig, "");
    rig_put_slice(&rig, "s", TWO_GPUS("a"));

    const struct pod_shape *shape = rig_shape(&rig, ONE_GPU, NULL);

    rig_put_gang(&rig, "j", shape, 1);
    rig_run(&rig);
    put_pod(&rig, "j", shape, &pod);
    pod.unschedulable = "resource claim ns/c is in the process of being allocated";
    sched_put_pod(rig.sched, &pod);
    assert_false(takes_action(&rig, ACTION_WAKE_POD, "j"));
    for (int i = 0; i < 4; i++) {
        rig.now += 5 * SECOND_MS;
        assert_true(takes_action(&rig, ACTION_WAKE_POD, "j"));
    }
    assert_int_equal(sched_bind_request(rig.sched, "j", "a", &why), BIND_WAIT);
    rig.now += 5 * SECOND_MS;
    assert_false(takes_action(&rig, ACTION_WAKE_POD, "j"));
    assert_true(sched_pod_wanted(rig.sched, "j"));
    shape_release(shape);
    rig_close(&rig);
}

static const struct binding_case {
    const char *name;
    const char *device; /* the plan had x */
    bool binds;
    int64_t sevenths;
} bindings[] = {
    {"a pod is bound once its allocation is seen, and charged for that", "y", true, 3},
    {"but not if that passes its queue's maximum", "z", false, 7},
};

static void test_binding(void **state)
{
    const struct binding_case *row = *state;
    const char *why = NULL;
    struct pod_spec pod;
    struct rig rig;

    rig_open(&rig, "muster/gpu: 0.5");
    rig_put_slice(&rig, "s",
                  ON("a") DEVICES(MIG("x", "1g.5gb", "") "," MIG("y", "3g.20gb",
                                                                 "") "," MIG("z", "7g.40gb", "")));

    const struct pod_shape *shape = rig_shape(&rig, REQUESTS(WANTS("mig", "")), NULL);

    rig_put_gang(&rig, "j", shape, 1);
    rig_run(&rig);
    put_pod(&rig, "j", shape, &pod);
    assert_int_equal(sched_bind_request(rig.sched, "j", "a", &why), BIND_WAIT);
    assert_false(takes_action(&rig, ACTION_BIND, "j"));
    allocate(&rig, "j", row->device, "pod-claim-name");
    assert_int_equal(takes_action(&rig, ACTION_BIND, "j"), row->binds);
    assert_int_equal(resources_get(rig_used(&rig), RESOURCE_PHYSICAL_GPU),
                     GPU_WHOLE / 7 * row->sevenths);
    shape_release(shape);
    rig_close(&rig);
}

static void test_a_class_that_serves_no_device_of_a_node(void **state)
{
    struct rig rig;

    (void)state;
    rig_open(&rig, "");
    rig_put_slice(&rig, "s",
                  "'driver':'" NVIDIA "','perDeviceNodeSelection':true," DEVICES(GPU_WITH(
                      "0", "", ",'nodeName':'a'") "," MIG("1", "1g.5gb", ",'nodeName':'b'")));

    const struct cluster *cluster = sched_cluster(rig.sched);

    assert_int_equal(resources_get(&cluster_find_node(cluster, "a")->free, RESOURCE_GPU), 1);
    assert_null(cluster_find_node(cluster, "b")->gpus);
    rig_close(&rig);
}

static void test_a_pod_gets_the_devices_that_were_held_for_it(void **state)
{
    struct pod_spec pod;
    struct rig rig;

    (void)state;
    rig_open(&rig, "");
    rig_put_slice(&rig, "s", ON("a") DEVICES(MIG("x", "1g.5gb", "") "," MIG("y", "7g.40gb", "")));

    const struct pod_shape *shape = rig_shape(&rig, REQUESTS(WANTS("mig", "")), NULL);

    rig_put_gang(&rig, "j", shape, 1);
    rig_run(&rig);
    put_pod(&rig, "j", shape, &pod);
    rig_run(&rig);
    assert_int_equal(resources_get(rig_used(&rig), RESOURCE_PHYSICAL_GPU), GPU_WHOLE / 7);
    shape_release(shape);
    rig_close(&rig);
}

static void test_a_served_gpu_keeps_its_price_while_its_driver_restarts(void **state)
{
    struct resources before = {0};
    struct pod_spec pod;
    struct rig rig;

    (void)state;
    rig_open(&rig, "");
    rig_put_slice(&rig, "s", TWO_GPUS("a"));

    const struct pod_shape *shape = rig_shape(&rig, NULL, NULL);

    rig_put_gang(&rig, "j", shape, 1);
    rig_run(&rig);
    put_pod(&rig, "j", shape, &pod);
    allocate(&rig, "j", "1", "extended-resource-claim");
    pod.node = "a";
    sched_put_pod(rig.sched, &pod);
    rig_run(&rig);
    resources_copy(&before, rig_used(&rig));
    assert_int_equal(resources_get(&before, resource_id("muster/gpu.NVIDIA-H1")), GPU_WHOLE);
    rig_put_slice(&rig, "s", NULL);
    rig_run(&rig);
    assert_true(resources_equal(rig_used(&rig), &before));
    resources_clear(&before);
    shape_release(shape);
    rig_close(&rig);
}

static void test_a_partition_keeps_its_recorded_price_if_no_slice_shows_it(void **state)
{
    struct rig rig;

    (void)state;
    rig_open(&rig, "");

    const struct pod_shape *shape = rig_shape(&rig, REQUESTS(WANTS("mig", "")), NULL);
    const struct role_spec role = {.name = "w", .count = 1, .required = 1, .shape = shape};
    const struct gang_memory memory = {
        .attempt = 1, .admitted = true, .running = true, .clock = {0, rig.now, GPU_WHOLE / 7}};

    allocate(&rig, "j", "x", "pod-claim-name");
    sched_put_gang(rig.sched, &(struct gang_spec){.uid = "j",
                                                  .namespace = "ns",
                                                  .name = "j",
                                                  .queue = "root.q",
                                                  .roles = &role,
                                                  .role_count = 1,
                                                  .memory = memory});
    sched_put_pod(rig.sched, &(struct pod_spec){"j", "ns", "j", shape, .gang = "j", .role = "w",
                                                .attempt = 1, .node = "a"});
    rig_run(&rig);
    assert_int_equal(resources_get(rig_used(&rig), RESOURCE_PHYSICAL_GPU), GPU_WHOLE / 7);
    rig_put_slice(&rig, "s", ON("a") DEVICES(MIG("x", "2g.10gb", "")));
    rig_run(&rig);
    assert_int_equal(resources_get(rig_used(&rig), RESOURCE_PHYSICAL_GPU), GPU_WHOLE / 7 * 2);
    shape_release(shape);
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_pod_that_needs_the_first_gpu_chooses_first),
        cmocka_unit_test(test_a_pod_that_kube_scheduler_has_forgotten_is_tried_again),
        cmocka_unit_test(test_a_partition_keeps_its_recorded_price_if_no_slice_shows_it),
        cmocka_unit_test(test_a_class_that_serves_no_device_of_a_node),
        cmocka_unit_test(test_a_pod_gets_the_devices_that_were_held_for_it),
        cmocka_unit_test(test_a_served_gpu_keeps_its_price_while_its_driver_restarts),
    };

    return RUN_TABLE(test_admission, cases) + RUN_TABLE(test_binding, bindings) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
