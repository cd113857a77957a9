/* A move from end to end, for each kind of job that can be moved. */
#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "tests/unit/restart/process.h"
#include "tests/unit/restart/wire.h"

#define CONTAINERS                                                                       \
    "'containers':[{'name':'tensorflow','image':'i','resources':{'limits':{'nvidia.com/" \
    "gpu':'%d'}}}]"
#define GATED                                                                   \
    "'schedulerName':'muster','schedulingGates':[{'name':'muster/admission'}]," \
    "'restartPolicy':'Never'," CONTAINERS

static const struct style_case {
    const char *name;
    const struct kind *kind;
} styles[] = {
    {"a job that muster runs", &tf_kind},
    {"a batch Job", &batch_job_kind},
};

static json_object *manifest(const struct kind *kind, int gpus)
{
    if (kind == &batch_job_kind)
        return sample_json("{'metadata':{'annotations':{'muster/held':'true'}},'spec':{"
                           "'suspend':true,'parallelism':1,'completions':1,'backoffLimit':0,"
                           "'template':{'spec':{" GATED "}}}}",
                           gpus);
    return sample_json("{'apiVersion':'kubeflow.org/v1','kind':'TFJob','spec':{"
                       "'tfReplicaSpecs':{'Worker':{'replicas':1,'restartPolicy':'Never',"
                       "'template':{'spec':{" CONTAINERS "}}}}}}",
                       gpus);
}

static void run(int64_t minutes)
{
    process_run(minutes * MINUTE_MS, 0);
}

static void add_node(const char *name)
{
    store_create("nodes", sample_json("{'metadata':{'name':'%s'},'status':{'allocatable':{"
                                      "'nvidia.com/gpu':'8','pods':'9'},"
                                      "'conditions':[{'type':'Ready','status':'True'}]}}",
                                      name));
}

static void submit(const struct kind *kind, const char *name, int gpus, const char *notice)
{
    json_object *object = manifest(kind, gpus);

    json_set_text(object, "metadata.name", name);
    json_set_text(object, "metadata.labels.muster/queue", "root.a");
    if (notice) {
        json_set_text(object, "metadata.annotations.muster/movable", "true");
        json_set_text(object, "metadata.annotations.muster/notice", notice);
    }
    store_create(kind->plural, object);
}

/* The node on which the job runs, or "". */
static const char *node_of(const char *job)
{
    STORE_EACH (pod, "pods") {
        if (text_starts_with(json_text(pod, "metadata.name"), job) && pod_runs(pod))
            return json_text(pod, "spec.nodeName");
    }
    return "";
}

/* Leaves half of each of two nodes free. */
static void fragment(const struct kind *kind, const char *notice)
{
    process_kill(0);
    wire = (struct wire){.now = INT64_C(1800000000000), .writes_left = -1};
    store_clear();
    add_node("n1");
    process_configure(
        "partitions: [{queues: [{name: root, submitacl: '*', queues: [{name: a}]}]}]");
    process_kill(0);
    submit(&tf_kind, "fixed", 4, NULL);
    submit(&tf_kind, "filler", 4, NULL);
    run(1);
    add_node("n2");
    submit(kind, "mover", 4, notice);
    run(1);
    store_delete("tfjobs", store_get("tfjobs", "filler"), true);
    run(2);
    assert_string_equal(node_of("mover"), "n2");
}

static void move_with_kills(const struct kind *kind, const char *notice)
{
    for (int writes = 0; writes < 20; writes++) {
        fragment(kind, notice);
        wire.writes_left = writes ? writes : -1;
        submit(&tf_kind, "large", 8, NULL);
        run(5);
        wire.writes_left = -1;
        run(2);
        assert_string_equal(node_of("mover"), "n1");
        assert_string_equal(node_of("large"), "n2");
    }
}

static void test_a_move_ends_well_though_muster_is_killed_at_any_write(void **state)
{
    move_with_kills(((const struct style_case *)*state)->kind, "0s");
}

static void test_so_does_one_with_notice(void **state)
{
    move_with_kills(((const struct style_case *)*state)->kind, "2m");
}

int main(void)
{
    log_set_level(getenv("MUSTER_TRACE") ? LOG_LEVEL_INFO : LOG_LEVEL_ERROR);

    int failed = RUN_TABLE(test_a_move_ends_well_though_muster_is_killed_at_any_write, styles) +
                 RUN_TABLE(test_so_does_one_with_notice, styles);

    process_kill(0);
    store_clear();
    return failed;
}
