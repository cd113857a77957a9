/* Notice and reported checkpoints from end to end, for each way in which muster launches a job. */
#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/decode/decode.h"
#include "launch/notice.h"
#include "net/timestamp.h"
#include "tests/unit/restart/process.h"
#include "tests/unit/restart/wire.h"
#include "workload/object.h"

#define CONTAINERS                                                                       \
    "'containers':[{'name':'tensorflow','image':'i','resources':{'limits':{'nvidia.com/" \
    "gpu':'%d'}}}]"
#define GATED                                                                   \
    "'schedulerName':'muster','schedulingGates':[{'name':'muster/admission'}]," \
    "'restartPolicy':'Never'," CONTAINERS
#define QUEUES(settings, properties)                                            \
    "partitions: [{" settings "queues: [{name: root, submitacl: '*', queues: [" \
    "{name: a, resources: {guaranteed: {nvidia.com/gpu: 8}}}, "                 \
    "{name: b, properties: {" properties "}}]}]}]"
#define WINDOW "windows: [{name: w, start: 2027-01-15T09:00:00Z, end: 2027-01-15T10:00:00Z}], "

static const struct style_case {
    const char *name;
    const struct kind *kind;
} styles[] = {
    {"a job that muster runs", &tf_kind},
    {"a batch Job", &batch_job_kind},
    {"a pod", &pod_kind},
};

static json_object *manifest(const struct kind *kind, int gpus)
{
    if (kind == &pod_kind)
        return sample_json("{'spec':{" GATED "}}", gpus);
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

/* The clock then stands at 2027-01-15T08:01:00Z. */
static void begin(const char *queues)
{
    process_kill(0);
    wire = (struct wire){.now = INT64_C(1800000000000), .writes_left = -1};
    store_clear();
    store_create("nodes",
                 sample_json("{'metadata':{'name':'n1'},'status':{'allocatable':{'nvidia.com/gpu':"
                             "'8','pods':'9'},'conditions':[{'type':'Ready','status':'True'}]}}"));
    process_configure(queues);
    process_kill(0);
    run(1);
}

static void borrow(const struct style_case *style, const char *notice, const char *runtime)
{
    json_object *object = manifest(style->kind, 8);

    json_set_text(object, "metadata.name", "job");
    json_set_text(object, "metadata.labels.muster/queue", "root.b");
    json_set_text(object, "metadata.annotations.muster/notice", notice);
    if (runtime)
        json_set_text(object, "metadata.annotations.muster/expected-runtime", runtime);
    store_create(style->kind->plural, object);
    run(9);
}

/* At 08:10, so that its victim is chosen at 08:10:30. */
static void reclaim(void)
{
    json_object *object = manifest(&tf_kind, 8);

    json_set_text(object, "metadata.name", "owner");
    json_set_text(object, "metadata.labels.muster/queue", "root.a");
    store_create("tfjobs", object);
    run(1);
}

static json_object *running_pod(const char *job)
{
    STORE_EACH (pod, "pods") {
        if (text_starts_with(json_text(pod, "metadata.name"), job) && pod_runs(pod))
            return pod;
    }
    return NULL;
}

/* The time of day that the job's running pod shows, or "". */
static const char *notice(void)
{
    assert_non_null(running_pod("job"));

    const char *time = annotation_of(running_pod("job"), EVICT_AT_KEY);

    return time ? time + strlen("2027-01-15T") : "";
}

static void report(const char *plural, json_object *object)
{
    store_change(
        plural, object,
        JSON_OF("metadata.annotations.muster/checkpointed-at", timestamp_format(wire.now).text));
    run(1);
}

static void test_a_victim_gets_its_notice(void **state)
{
    begin(QUEUES("", ""));
    borrow(*state, "5m", NULL);
    assert_string_equal(notice(), "");
    reclaim();
    assert_string_equal(notice(), "08:15:30Z");
    run(4);
    assert_non_null(running_pod("job"));
    run(2);
    assert_non_null(running_pod("owner"));
}

static void test_it_shares_the_deadline_with_the_grace_period(void **state)
{
    begin(QUEUES("", ""));
    borrow(*state, "24h", NULL);
    reclaim();
    assert_string_equal(notice(), "08:20:00Z");
    run(10);
    assert_non_null(running_pod("owner"));
}

static void test_a_report_on_the_job_ends_it(void **state)
{
    const struct style_case *style = *state;

    begin(QUEUES("", ""));
    borrow(style, "5m", NULL);
    reclaim();
    report(style->kind->plural, store_get(style->kind->plural, "job"));
    assert_non_null(running_pod("owner"));
}

static void test_so_does_one_on_a_pod_while_muster_is_down(void **state)
{
    begin(QUEUES("", ""));
    borrow(*state, "5m", NULL);
    report("pods", running_pod("job"));
    reclaim();
    assert_string_equal(notice(), "08:16:30Z");
    process_kill(5 * SECOND_MS);
    report("pods", running_pod("job"));
    assert_non_null(running_pod("owner"));
}

static void test_it_is_withdrawn_with_the_preemptor(void **state)
{
    begin(QUEUES("", ""));
    borrow(*state, "5m", NULL);
    reclaim();
    store_delete("tfjobs", store_get("tfjobs", "owner"), true);
    run(20);
    assert_string_equal(notice(), "");
}

static void test_it_holds_though_muster_is_killed_at_any_write(void **state)
{
    for (int writes = 1; writes < 12; writes++) {
        begin(QUEUES("", ""));
        borrow(*state, "5m", NULL);
        wire.writes_left = writes;
        reclaim();
        wire.writes_left = -1;
        run(2);
        process_kill(0);
        run(2);
        assert_contains(notice(), "08:15:3");
        run(2);
        assert_non_null(running_pod("owner"));
    }
}

static int refuse_patches_of_pods(const char *method, const struct store_target *target)
{
    return text_equal(method, "PATCH") && text_equal(target->plural, "pods") ? 403 : 0;
}

static void test_a_refused_one_is_sent_again(void **state)
{
    begin(QUEUES("", ""));
    borrow(*state, "5m", NULL);
    store_refusal = refuse_patches_of_pods;
    reclaim();
    store_refusal = NULL;
    assert_string_equal(notice(), "");
    run(1);
    assert_string_equal(notice(), "08:15:30Z");
}

/* It may yet finish, and would gain nothing by going early. */
static void test_a_limit_is_announced_and_a_report_does_not_hasten_it(void **state)
{
    begin(QUEUES("", "runtime.default: 1h"));
    borrow(*state, "5m", NULL);
    run(45);
    assert_string_equal(notice(), "");
    run(2);
    assert_string_equal(notice(), "09:01:00Z");
    report("pods", running_pod("job"));
    process_kill(0);
    run(2);
    assert_string_equal(notice(), "09:01:00Z");
    run(3);
    assert_null(running_pod("job"));
}

static void test_a_window_is_announced(void **state)
{
    begin(QUEUES(WINDOW, ""));
    borrow(*state, "5m", NULL);
    run(39);
    assert_string_equal(notice(), "");
    run(2);
    assert_string_equal(notice(), "08:54:55Z");
    run(5);
    assert_null(running_pod("job"));
}

static void test_also_to_a_job_that_meant_to_end_before_it(void **state)
{
    begin(QUEUES(WINDOW, ""));
    borrow(*state, "5m", "58m");
    run(44);
    assert_string_equal(notice(), "");
    run(1);
    assert_string_equal(notice(), "08:59:25Z");
    run(5);
    assert_null(running_pod("job"));
}

int main(void)
{
    log_set_level(getenv("MUSTER_TRACE") ? LOG_LEVEL_INFO : LOG_LEVEL_ERROR);

    int failed = RUN_TABLE(test_a_victim_gets_its_notice, styles) +
                 RUN_TABLE(test_it_shares_the_deadline_with_the_grace_period, styles) +
                 RUN_TABLE(test_a_report_on_the_job_ends_it, styles) +
                 RUN_TABLE(test_so_does_one_on_a_pod_while_muster_is_down, styles) +
                 RUN_TABLE(test_it_is_withdrawn_with_the_preemptor, styles) +
                 RUN_TABLE(test_it_holds_though_muster_is_killed_at_any_write, styles) +
                 RUN_TABLE(test_a_refused_one_is_sent_again, styles) +
                 RUN_TABLE(test_a_limit_is_announced_and_a_report_does_not_hasten_it, styles) +
                 RUN_TABLE(test_a_window_is_announced, styles) +
                 RUN_TABLE(test_also_to_a_job_that_meant_to_end_before_it, styles);

    process_kill(0);
    store_clear();
    return failed;
}
