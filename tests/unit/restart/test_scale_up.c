/* Scale-ups from end to end in virtual time, for all that takes minutes or needs a kill at each
 * write. */
#include <string.h>

#include "base/buffer.h"
#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/decode/decode.h"
#include "sched/capacity.h"
#include "tests/unit/restart/cloud.h"
#include "tests/unit/restart/process.h"
#include "tests/unit/restart/wire.h"
#include "workload/autoscaling.h"
#include "workload/object.h"

#define QUEUES(a, b)                                                                              \
    "partitions: [{queues: [{name: root, submitacl: '*', queues: [{name: a, " a "}, {name: b, " b \
    "}]}]}]"
#define MAX_GPUS(count) "resources: {max: {nvidia.com/gpu: " #count "}}, "
#define PLAIN QUEUES(MAX_GPUS(32), "")
#define SCALE_DOWN_KEY "cluster-autoscaler.kubernetes.io/scale-down-disabled"

static const struct way {
    const char *name;
    struct provisioner_options options;
    const char *refusal;
} ways[] = {
    {"a ProvisioningRequest", {AUTOSCALER_AUTO, ATOMIC_CLASS, "ns", NULL}, "CapacityIsNotFound"},
    {"placeholders",
     {AUTOSCALER_PLACEHOLDERS, ATOMIC_CLASS, "ns", NULL},
     "max node group size reached"},
};

static void run(int64_t minutes)
{
    cloud_run(minutes * MINUTE_MS, 0);
}

/* The clock then stands at 2027-01-15T08:01:00Z. */
static void begin(const struct way *way, const char *queues)
{
    process_kill(0);
    wire = (struct wire){.now = INT64_C(1800000000000), .writes_left = -1};
    store_clear();
    store_refusal = NULL;
    cloud_begin();
    process_use_autoscaler(&way->options);
    process_configure(queues);
    process_kill(0);
    run(1);
}

static json_object *gang(const char *name, const char *queue, int members, int gpus)
{
    return sample_json(
        "{'apiVersion':'kubeflow.org/v1','kind':'TFJob','metadata':{'name':'%s','labels':{'muster/"
        "queue':'%s'}},"
        "'spec':{'tfReplicaSpecs':{'Worker':{'replicas':%d,'template':{'spec':{'containers':[{'"
        "name':'tensorflow',"
        "'image':'i','resources':{'limits':{'cpu':'1','nvidia.com/gpu':'%d'}}}]}}}}}}",
        name, queue, members, gpus);
}

static void submit(const char *name, const char *queue, int members, int gpus)
{
    store_create("tfjobs", gang(name, queue, members, gpus));
}

static int running(const char *job)
{
    int count = 0;

    STORE_EACH (pod, "pods")
        count += text_starts_with(json_text(pod, "metadata.name"), job) && pod_runs(pod);
    return count;
}

static void finish(const char *job)
{
    STORE_EACH (pod, "pods") {
        if (text_starts_with(json_text(pod, "metadata.name"), job))
            pod_exit(pod, 0, 0);
    }
}

static json_object *queued(const char *job)
{
    return status_holding(json_map(store_get("tfjobs", job), "status"), "Queued");
}

#define assert_waits(job, reason, words)                                        \
    do {                                                                        \
        assert_contains(json_text_or_empty(queued(job), "message"), words);     \
        assert_string_equal(json_text_or_empty(queued(job), "reason"), reason); \
    } while (0)

/* Objects that ask for nodes. */
static size_t demands(void)
{
    size_t count =
        strmap_len(store_all("provisioningrequests")) + strmap_len(store_all("podtemplates"));

    STORE_EACH (pod, "pods")
        count += label_of(pod, "muster/scale-up") != NULL;
    return count;
}

static size_t kept_nodes(void)
{
    size_t count = 0;

    STORE_EACH (node, "nodes")
        count += annotation_of(node, SCALE_DOWN_KEY) || annotation_of(node, DO_NOT_DISRUPT_KEY) ||
                 annotation_of(node, "muster/kept");
    return count;
}

static void assert_nothing_is_left(void)
{
    assert_int_equal(demands(), 0);
    assert_int_equal(kept_nodes(), 0);
}

static struct scale_up_view scale_up_of(const char *job)
{
    struct scale_up_view view = {0};

    sched_scale_up_view(process_sched(), process_gang_uid(job), &view);
    return view;
}

/* ---- In both ways ---- */

static void test_a_gang_starts_from_zero_though_muster_is_killed_at_any_write(void **state)
{
    for (int writes = 1; writes < 40; writes++) {
        begin(*state, PLAIN);
        cloud.stagger = MINUTE_MS;
        submit("job", "root.a", 4, 8);
        wire.writes_left = writes;
        cloud_run(10 * MINUTE_MS, 20 * SECOND_MS);
        wire.writes_left = -1;
        run(1);
        assert_int_equal(running("job"), 4);
        assert_int_equal(cloud.bought, 4);
        assert_nothing_is_left();
    }
}

static void test_a_cancelled_job_leaves_nothing(void **state)
{
    for (int is_down = 0; is_down < 2; is_down++) {
        begin(*state, PLAIN);
        cloud.stagger = 5 * MINUTE_MS;
        submit("job", "root.a", 4, 8);
        run(5);
        assert_int_equal(kept_nodes(), 1);
        assert_waits("job", "Provisioning", "It holds 1 new node.");
        if (is_down)
            process_kill(MINUTE_MS);
        store_delete("tfjobs", store_get("tfjobs", "job"), true);
        run(2);
        assert_nothing_is_left();
    }
}

static void test_requests_together_stay_within_a_maximum(void **state)
{
    begin(*state, PLAIN);
    submit("first", "root.a", 2, 8);
    submit("second", "root.a", 2, 8);
    submit("third", "root.a", 2, 8);
    submit("huge", "root.a", 5, 8);
    run(2);
    assert_int_equal(scale_up_of("first").state, SCALE_UP_ASKING);
    assert_int_equal(scale_up_of("second").state, SCALE_UP_ASKING);
    run(30);
    assert_int_equal(running("first") + running("second"), 4);
    assert_waits("third", "QueueFull", "maximum");
    assert_int_equal(cloud.bought, 4);
}

static void test_new_nodes_are_kept_from_smaller_jobs(void **state)
{
    begin(*state, QUEUES(MAX_GPUS(32), "properties: {autoscale.delay: 'off'}"));
    cloud.stagger = 2 * MINUTE_MS;
    submit("job", "root.a", 4, 8);
    submit("small", "root.b", 1, 1);
    run(7);
    assert_int_equal(running("small"), 0);
    assert_int_equal(kept_nodes(), 2);
    assert_int_equal(sched_scale_up_totals(process_sched()).idle_gpus, 16 * GPU_WHOLE);
    process_kill(0);
    run(5);
    assert_int_equal(running("job"), 4);
    assert_int_equal(running("small"), 0);
    assert_waits("small", "Shortage", "buys no nodes");
}

static void test_a_refusal_frees_the_quota_and_each_pause_is_twice_the_last(void **state)
{
    const struct way *way = *state;
    int64_t pause = MINUTE_MS;

    begin(way, PLAIN);
    cloud.most_nodes = 2;
    submit("job", "root.a", 4, 8);
    submit("twin", "root.a", 4, 8);
    run(1);
    assert_waits("job", "NeverFits", way->refusal);
    assert_contains(store_last_event, "It asks for no nodes before");
    for (int i = 0; i < 9; i++) {
        pause = MIN(2 * pause, 4 * HOUR_MS);
        assert_int_equal(scale_up_of("job").memory->pause, pause);
        assert_nothing_is_left();
        process_kill(0);
        run(1);
        assert_int_equal(sched_scale_up_totals(process_sched()).asked, 0);
        cloud_run(scale_up_of("job").memory->paused_until + 30 * SECOND_MS - wire.now, 0);
        while (scale_up_of("job").state)
            cloud_run(SECOND_MS, 0);
        cloud_run(SECOND_MS, 0);
    }
    submit("small", "root.a", 2, 8);
    run(5);
    assert_int_equal(running("small"), 2);
}

static void test_a_part_of_the_nodes_is_held_for_15_minutes(void **state)
{
    begin(*state, QUEUES(MAX_GPUS(32), "properties: {autoscale.delay: 'off'}"));
    cloud.in_stock = 2;
    submit("job", "root.a", 4, 8);
    submit("small", "root.b", 1, 8);
    run(10);
    process_kill(0);
    run(8);
    assert_int_equal(kept_nodes(), 2);
    assert_int_equal(running("small"), 0);
    run(2);
    assert_waits("job", "NeverFits", "only 2 nodes came");
    assert_int_equal(running("small"), 1);
    assert_nothing_is_left();
}

static void test_it_gives_up_when_no_node_comes(void **state)
{
    begin(*state, PLAIN);
    cloud.in_stock = 0;
    submit("job", "root.a", 4, 8);
    run(15);
    assert_waits("job", "Provisioning", "It gives up at 2027-01-15T08:16:30Z.");
    run(1);
    assert_waits("job", "NeverFits", "no node that it could use came within 15m");
    assert_nothing_is_left();
}

static void test_room_that_frees_up_is_used_and_the_request_withdrawn(void **state)
{
    begin(*state, PLAIN);
    cloud_add_node("old", 8);
    submit("first", "root.a", 1, 8);
    submit("second", "root.a", 1, 8);
    run(2);
    assert_true(demands() > 0);
    finish("first");
    run(1);
    assert_int_equal(running("second"), 1);
    assert_nothing_is_left();
    run(10);
    assert_int_equal(cloud.bought, 1);
}

static void test_it_buys_only_what_is_missing(void **state)
{
    begin(*state, PLAIN);
    cloud_add_node("old", 8);
    submit("job", "root.a", 4, 8);
    run(1);
    submit("small", "root.b", 1, 1);
    cloud_run(20 * SECOND_MS, 0);
    assert_int_equal(running("small"), 0);
    store_delete("tfjobs", store_get("tfjobs", "small"), true);
    run(5);
    assert_int_equal(running("job"), 4);
    assert_int_equal(cloud.bought, 3);
}

static void quarantine(const char *name)
{
    store_change("nodes", cloud_add_node(name, 8),
                 JSON_OF("metadata.labels.muster/quarantined", "true"));
}

static void test_room_that_only_looks_free_does_not_stop_it(void **state)
{
    begin(*state,
          QUEUES(MAX_GPUS(32), "properties: {autoscale.delay: 'off', reservation.delay: 0s}"));
    quarantine("bad");
    cloud_add_node("busy", 8);
    cloud_add_node("reserved", 8);
    submit("long", "root.b", 1, 8);
    run(1);
    submit("big", "root.b", 2, 8);
    run(1);
    submit("job", "root.a", 1, 8);
    run(2);
    assert_non_null(annotation_of(store_get("nodes", "reserved"), SCALE_DOWN_KEY));
    assert_int_equal(cloud.bought, 1);
    run(3);
    assert_int_equal(running("job"), 1);
}

static void test_nor_does_room_that_is_lost_to_it_later(void **state)
{
    begin(*state, PLAIN);
    cloud_add_node("old", 8);
    submit("job", "root.a", 2, 8);
    run(1);
    assert_int_equal(cloud.bought, 1);
    store_change("nodes", store_get("nodes", "old"),
                 JSON_OF("metadata.labels.muster/quarantined", "true"));
    run(7);
    assert_int_equal(running("job"), 2);
    assert_int_equal(cloud.bought, 2);
}

static void test_a_restart_with_autoscaling_off_leaves_nothing(void **state)
{
    static const struct provisioner_options off = {AUTOSCALER_OFF, ATOMIC_CLASS, "ns", NULL};

    begin(*state, PLAIN);
    cloud.stagger = 5 * MINUTE_MS;
    submit("job", "root.a", 4, 8);
    run(5);
    assert_int_equal(kept_nodes(), 1);
    process_use_autoscaler(&off);
    process_kill(0);
    run(1);
    assert_nothing_is_left();
}

/* ---- Who may ask ---- */

static const struct idler {
    const char *name;
    const char *queues;
    const char *annotation;
    const char *value;
} idlers[] = {
    {"above the maximum", QUEUES(MAX_GPUS(8), ""), NULL, NULL},
    {"above the maximum of physical GPUs", QUEUES("resources: {max: {muster/gpu: 8}}", ""), NULL,
     NULL},
    {"above the maximum of its product", QUEUES("resources: {max: {muster/gpu.H100: 8}}", ""), NULL,
     NULL},
    {"in a queue on hold", QUEUES("properties: {admission: hold}", ""), NULL, NULL},
    {"with no budget", QUEUES("properties: {budget.gpu-hours: '0'}", ""), NULL, NULL},
    {"in a queue that buys nothing", QUEUES("properties: {autoscale.delay: 'off'}", ""), NULL,
     NULL},
    {"within the delay", QUEUES("properties: {autoscale.delay: 1h}", ""), NULL, NULL},
    {"after another", PLAIN, "muster/after", "TFJob/other"},
    {"before its time", PLAIN, "muster/start-after", "2027-01-16T00:00:00Z"},
    {"before maintenance",
     "partitions: [{windows: [{name: w, start: 2027-01-15T08:15:00Z, end: 2027-01-15T12:00:00Z}],"
     "queues: [{name: root, submitacl: '*', queues: [{name: a}]}]}]",
     NULL, NULL},
};

static void test_a_job_that_could_not_start_buys_nothing(void **state)
{
    const struct idler *idler = *state;
    json_object *job = gang("job", "root.a", 2, 8);

    begin(ways, idler->queues);
    json_set_key_text(json_ensure_map(job, "spec.tfReplicaSpecs.Worker.template.spec.nodeSelector"),
                      "nvidia.com/gpu.product", "H100");
    if (idler->annotation)
        json_set_key_text(json_ensure_map(job, "metadata.annotations"), idler->annotation,
                          idler->value);
    store_create("tfjobs", job);
    run(20);
    assert_non_null(queued("job"));
    assert_string_not_equal(json_text(queued("job"), "reason"), "NoQueue");
    assert_int_equal(sched_scale_up_totals(process_sched()).asked, 0);
}

static void test_with_no_maximum_one_gang_asks_at_a_time(void **state)
{
    (void)state;
    begin(ways, PLAIN);
    submit("first", "root.b", 1, 8);
    submit("second", "root.b", 1, 8);
    run(3);
    assert_int_equal(cloud.bought, 1);
    assert_waits("second", "NeverFits", "in its turn");
    run(6);
    assert_int_equal(running("first") + running("second"), 2);
    assert_int_equal(cloud.bought, 2);
}

#define OWED(count) \
    "resources: {guaranteed: {nvidia.com/gpu: " #count "}}, properties: {preemption.delay: 2m}"

static void test_a_guarantee_is_reclaimed_before_anything_is_bought(void **state)
{
    (void)state;
    begin(ways, QUEUES(OWED(8), "properties: {autoscale.delay: 'off'}"));
    cloud_add_node("old", 8);
    submit("borrower", "root.b", 1, 8);
    run(1);
    submit("owner", "root.a", 1, 8);
    run(6);
    assert_int_equal(running("owner"), 1);
    assert_int_equal(cloud.bought, 0);
}

static void test_a_scale_up_does_not_keep_a_queue_from_its_guarantee(void **state)
{
    (void)state;
    begin(ways, QUEUES(MAX_GPUS(16) "queues: [{name: x, " OWED(8) "}, {name: y}]", ""));
    submit("borrower", "root.a.y", 2, 8);
    run(1);
    submit("owner", "root.a.x", 1, 8);
    run(1);
    assert_int_equal(scale_up_of("owner").state, SCALE_UP_ASKING);
    assert_waits("borrower", "Reserved", "its quota went to TFJob ns/owner");
    run(4);
    assert_int_equal(running("owner"), 1);
}

static void test_small_jobs_do_not_keep_a_gang_from_the_quota_that_it_needs_to_ask(void **state)
{
    (void)state;
    begin(ways, PLAIN);
    cloud_add_node("old", 8);
    submit("s0", "root.a", 1, 8);
    run(1);
    submit("big", "root.a", 4, 8);
    run(6);
    submit("s1", "root.a", 1, 8);
    run(6);
    assert_int_equal(cloud.bought, 0);
    finish("s0");
    run(6);
    assert_int_equal(running("big"), 4);
    assert_int_equal(running("s1"), 0);
}

static void test_a_new_queue_file_keeps_a_scale_up_unless_it_takes_its_quota(void **state)
{
    (void)state;
    begin(ways, PLAIN);
    cloud.in_stock = 0;
    submit("job", "root.a", 4, 8);
    run(1);
    process_configure(QUEUES(MAX_GPUS(40), ""));
    run(1);
    assert_int_equal(scale_up_of("job").state, SCALE_UP_ASKING);
    assert_int_equal(sched_scale_up_totals(process_sched()).asked, 1);
    process_configure(QUEUES(MAX_GPUS(16), ""));
    run(1);
    assert_nothing_is_left();
}

/* ---- The ways ---- */

static void test_a_request_that_nobody_accepts_gives_way_to_placeholders(void **state)
{
    (void)state;
    begin(ways, PLAIN);
    cloud.reads_requests = false;
    submit("job", "root.a", 2, 8);
    run(2);
    assert_waits("job", "Provisioning", "no autoscaler has accepted");
    process_kill(0);
    run(1);
    assert_int_equal(strmap_len(store_all("provisioningrequests")), 0);
    assert_waits("job", "Provisioning", "pod triggered scale-up");
    run(4);
    assert_int_equal(running("job"), 2);

    submit("next", "root.a", 2, 8);
    run(1);
    assert_int_equal(cloud.bought, 4);
}

static void test_with_no_autoscaler_nothing_is_created(void **state)
{
    (void)state;
    begin(ways, PLAIN);
    store_change("configmaps", store_get("configmaps", "cluster-autoscaler-status"),
                 JSON_OF("metadata.namespace", "tenant"));
    run(2);
    submit("job", "root.a", 2, 8);
    run(5);
    assert_int_equal(demands(), 0);
    assert_null(strstr(json_text(queued("job"), "message"), "autoscaler"));
}

static void test_karpenter_is_kept_off_misleading_nodes_by_a_label(void **state)
{
    (void)state;
    begin(ways, PLAIN);
    store_delete("configmaps", store_get("configmaps", "cluster-autoscaler-status"), true);
    store_create("nodepools", JSON_OF("metadata.name", "default"));
    quarantine("bad");
    run(2);
    submit("job", "root.a", 1, 8);
    run(1);
    assert_int_equal(json_len(json_map(store_get("nodes", "bad"), "metadata.labels")), 2);
    STORE_EACH (pod, "pods")
        assert_null(strstr(json_dump(pod, NULL), "matchFields"));
    run(4);
    assert_int_equal(running("job"), 1);
    assert_int_equal(json_len(json_map(store_get("nodes", "bad"), "metadata.labels")), 1);
}

static int refuse_placeholders(const char *method, const struct store_target *target)
{
    return text_equal(method, "POST") && text_equal(target->plural, "pods") && demands() == 2 ? 403
                                                                                              : 0;
}

static void test_nothing_is_bought_for_a_part_of_the_placeholders(void **state)
{
    (void)state;
    begin(&ways[1], PLAIN);
    store_refusal = refuse_placeholders;
    submit("job", "root.a", 4, 8);
    run(1);
    assert_waits("job", "NeverFits", "a placeholder pod cannot be created");
    assert_int_equal(cloud.bought, 0);
    assert_nothing_is_left();
}

static void test_a_node_is_held_before_it_has_advertised_its_gpus(void **state)
{
    (void)state;
    begin(ways, QUEUES(MAX_GPUS(32), "properties: {autoscale.delay: 'off'}"));
    cloud.in_stock = 0;
    submit("job", "root.a", 1, 8);
    run(1);
    store_change("nodes", cloud_add_node("slow", 0),
                 sample_json("{'metadata':{'annotations':{'" SCALE_DOWN_KEY "':'true'}}}"));
    submit("cpus", "root.b", 8, 0);
    run(5);
    assert_int_equal(running("cpus"), 0);
    assert_non_null(annotation_of(store_get("nodes", "slow"), DO_NOT_DISRUPT_KEY));
    store_change("nodes", store_get("nodes", "slow"),
                 sample_json("{'status':{'allocatable':{'nvidia.com/gpu':'8'}}}"));
    run(1);
    assert_int_equal(running("job"), 1);
    /* The administrator's own guard stays. */
    assert_non_null(annotation_of(store_get("nodes", "slow"), SCALE_DOWN_KEY));
    assert_null(annotation_of(store_get("nodes", "slow"), DO_NOT_DISRUPT_KEY));
}

static void add_queued_node(const char *name, const char *mark)
{
    store_change("nodes", cloud_add_node(name, 8),
                 sample_json("{'metadata':{'labels':{'" QUEUED_LABEL
                             "':'%s'}},'spec':{'taints':[{'key':'" QUEUED_TAINT
                             "','value':'true','effect':'NoSchedule'}]}}",
                             mark));
}

static void answer_queued(const char *name, const char *provisioned)
{
    store_change("provisioningrequests", store_get("provisioningrequests", name),
                 sample_json("{'status':{'provisioningClassDetails':{'ResizeRequestName':'ours'},'"
                             "conditions':[{'type':"
                             "'Accepted','status':'True'},{'type':'Provisioned','status':'%s'}]}}",
                             provisioned));
}

static void test_a_queued_request_waits_for_days_and_its_pods_consume_it(void **state)
{
    static const struct way way = {.options = {AUTOSCALER_AUTO, QUEUED_CLASS, "ns", NULL}};

    (void)state;
    begin(&way, QUEUES(MAX_GPUS(32), "properties: {autoscale.delay: 'off'}"));
    cloud.reads_requests = false;
    submit("job", "root.a", 1, 4);
    submit("small", "root.b", 1, 1);
    run(1);

    const struct scale_up_name name =
        scale_up_name(process_gang_uid("job"), scale_up_of("job").memory->since);

    answer_queued(name.text, "False");
    process_run(48 * HOUR_MS, 0);
    process_kill(0);
    add_queued_node("theirs", "another");
    add_queued_node("mine", "ours");
    run(1);
    assert_int_equal(running("job"), 0);
    answer_queued(name.text, "True");
    run(1);
    process_kill(0);
    run(1);

    json_object *pod = store_get("pods", "job-worker-0");

    assert_string_equal(json_text_or_empty(pod, "spec.nodeName"), "mine");
    assert_string_equal(annotation_of(pod, "autoscaling.x-k8s.io/consume-provisioning-request"),
                        name.text);
    assert_non_null(json_find(json_array(pod, "spec.tolerations"), "key", QUEUED_TAINT));
    assert_non_null(store_get("provisioningrequests", name.text));
    assert_int_equal(running("small"), 0);
    finish("job");
    run(1);
    assert_nothing_is_left();
}

/* ---- Scale-down ---- */

static void test_only_a_movable_job_may_be_consolidated_away(void **state)
{
    json_object *movable = gang("movable", "root.a", 1, 1);

    (void)state;
    begin(ways, PLAIN);
    cloud_add_node("old", 8);
    json_set_text(movable, "metadata.annotations." MOVABLE_KEY, "true");
    store_create("tfjobs", movable);
    submit("job", "root.a", 1, 1);
    run(1);
    assert_string_equal(annotation_of(store_get("pods", "job-worker-0"),
                                      "cluster-autoscaler.kubernetes.io/safe-to-evict"),
                        "false");
    assert_string_equal(annotation_of(store_get("pods", "job-worker-0"), DO_NOT_DISRUPT_KEY),
                        "true");
    assert_string_equal(annotation_of(store_get("pods", "movable-worker-0"),
                                      "cluster-autoscaler.kubernetes.io/safe-to-evict"),
                        "true");
    assert_null(annotation_of(store_get("pods", "movable-worker-0"), DO_NOT_DISRUPT_KEY));
}

static void test_a_node_that_is_about_to_go_is_not_planned_on(void **state)
{
    json_object *job = gang("job", "root.a", 1, 8);

    (void)state;
    begin(ways, PLAIN);
    store_change("nodes", cloud_add_node("going", 8),
                 sample_json("{'spec':{'taints':[{'key':'ToBeDeletedByClusterAutoscaler','effect':'"
                             "NoSchedule'}]}}"));
    json_set(job, "spec.tfReplicaSpecs.Worker.template.spec.tolerations",
             sample_json("[{'operator':'Exists'}]"));
    store_create("tfjobs", job);
    cloud_run(10 * SECOND_MS, 0);
    assert_waits("job", "NeverFits", "1 about to be removed");
    run(5);
    assert_int_equal(running("job"), 1);
}

int main(void)
{
    log_set_level(getenv("MUSTER_TRACE") ? LOG_LEVEL_INFO : LOG_LEVEL_ERROR);

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_with_no_maximum_one_gang_asks_at_a_time),
        cmocka_unit_test(test_a_guarantee_is_reclaimed_before_anything_is_bought),
        cmocka_unit_test(test_a_scale_up_does_not_keep_a_queue_from_its_guarantee),
        cmocka_unit_test(test_small_jobs_do_not_keep_a_gang_from_the_quota_that_it_needs_to_ask),
        cmocka_unit_test(test_a_new_queue_file_keeps_a_scale_up_unless_it_takes_its_quota),
        cmocka_unit_test(test_a_request_that_nobody_accepts_gives_way_to_placeholders),
        cmocka_unit_test(test_with_no_autoscaler_nothing_is_created),
        cmocka_unit_test(test_karpenter_is_kept_off_misleading_nodes_by_a_label),
        cmocka_unit_test(test_nothing_is_bought_for_a_part_of_the_placeholders),
        cmocka_unit_test(test_a_node_is_held_before_it_has_advertised_its_gpus),
        cmocka_unit_test(test_a_queued_request_waits_for_days_and_its_pods_consume_it),
        cmocka_unit_test(test_only_a_movable_job_may_be_consolidated_away),
        cmocka_unit_test(test_a_node_that_is_about_to_go_is_not_planned_on),
    };
    int failed =
        cmocka_run_group_tests(tests, NULL, NULL) +
        RUN_TABLE(test_a_gang_starts_from_zero_though_muster_is_killed_at_any_write, ways) +
        RUN_TABLE(test_a_cancelled_job_leaves_nothing, ways) +
        RUN_TABLE(test_requests_together_stay_within_a_maximum, ways) +
        RUN_TABLE(test_new_nodes_are_kept_from_smaller_jobs, ways) +
        RUN_TABLE(test_a_refusal_frees_the_quota_and_each_pause_is_twice_the_last, ways) +
        RUN_TABLE(test_a_part_of_the_nodes_is_held_for_15_minutes, ways) +
        RUN_TABLE(test_it_gives_up_when_no_node_comes, ways) +
        RUN_TABLE(test_room_that_frees_up_is_used_and_the_request_withdrawn, ways) +
        RUN_TABLE(test_it_buys_only_what_is_missing, ways) +
        RUN_TABLE(test_nor_does_room_that_is_lost_to_it_later, ways) +
        RUN_TABLE(test_a_restart_with_autoscaling_off_leaves_nothing, ways) +
        RUN_TABLE(test_room_that_only_looks_free_does_not_stop_it, ways) +
        RUN_TABLE(test_a_job_that_could_not_start_buys_nothing, idlers);

    process_kill(0);
    store_clear();
    return failed;
}
