/* Limits, windows and dependencies from end to end, for each way in which muster launches a job. */
#include <string.h>

#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/decode/decode.h"
#include "tests/unit/restart/process.h"
#include "tests/unit/restart/wire.h"
#include "workload/object.h"
#include "workload/record.h"

#define CONTAINERS                                                                       \
    "'containers':[{'name':'tensorflow','image':'i','resources':{'limits':{'nvidia.com/" \
    "gpu':'1'}}}]"
#define GATED                                                      \
    "'schedulerName':'muster','schedulingGates':[{'name':'muster/" \
    "admission'}],'restartPolicy':'Never'," CONTAINERS
#define QUEUES(settings, properties) \
    "partitions: [{" settings        \
    "queues: [{name: root, submitacl: '*', queues: [{name: a, properties: {" properties "}}]}]}]"
#define LIMIT_KEY "kueue.x-k8s.io/max-exec-time-seconds"

static const struct style_case {
    const char *name;
    const struct kind *kind;
    const char *manifest;
} styles[] = {
    {"a job that muster runs", &tf_kind,
     "{'apiVersion':'kubeflow.org/"
     "v1','kind':'TFJob','spec':{'runPolicy':{'backoffLimit':0,'cleanPodPolicy':'None'},'"
     "tfReplicaSpecs':{'Worker':{'replicas':1,'restartPolicy':'Never','template':{'spec':"
     "{" CONTAINERS "}}}}}}"},
    {"a batch Job", &batch_job_kind,
     "{'metadata':{'annotations':{'muster/"
     "held':'true'}},'spec':{'suspend':true,'parallelism':1,'completions':1,'backoffLimit':0,'"
     "template':{'spec':{" GATED "}}}}"},
    {"a pod", &pod_kind, "{'spec':{" GATED "}}"},
};

static void run(int64_t minutes)
{
    process_run(minutes * MINUTE_MS, 0);
}

static void restart(void)
{
    process_kill(0);
    run(1);
}

/* The clock then stands at 2027-01-15T08:01:00Z. */
static void begin(const char *queues)
{
    process_kill(0);
    wire = (struct wire){.now = INT64_C(1800000000000), .writes_left = -1};
    store_clear();
    store_create(
        "nodes",
        sample_json("{'metadata':{'name':'n1'},'status':{'allocatable':{'nvidia.com/"
                    "gpu':'8','pods':'9'},'conditions':[{'type':'Ready','status':'True'}]}}"));
    process_configure(queues);
    restart();
}

/* `map` is "labels" or "annotations", or NULL. */
static void submit(const struct style_case *style, const char *name, const char *map,
                   const char *key, const char *value)
{
    json_object *object = sample_json("%s", style->manifest);

    json_set_text(object, "metadata.name", name);
    json_set_text(object, "metadata.labels.muster/queue", "root.a");
    if (map)
        json_set_key_text(json_ensure_map(json_map(object, "metadata"), map), key, value);
    store_create(style->kind->plural, object);
}

static json_object *running_pod(const char *job)
{
    STORE_EACH (pod, "pods") {
        if (text_starts_with(json_text(pod, "metadata.name"), job) && pod_runs(pod))
            return pod;
    }
    return NULL;
}

static bool has_failed(const struct style_case *style, const char *name)
{
    json_object *status = json_map(store_get(style->kind->plural, name), "status");

    return status_holding(status, "Failed") || json_text_is(status, "phase", "Failed");
}

static void test_a_limit_fails_a_job_though_muster_is_killed_at_any_write(void **state)
{
    const struct style_case *style = *state;

    for (int writes = 1; writes < 8; writes++) {
        begin(QUEUES("", "runtime.default: 1h"));
        wire.writes_left = writes;
        submit(style, "job", NULL, NULL, NULL);
        run(30);
        wire.writes_left = -1;
        restart();
        run(28);
        assert_non_null(running_pod("job"));
        run(3);
        assert_null(running_pod("job"));
        assert_true(has_failed(style, "job"));
        assert_int_equal(process_gpus_used("root"), 0);
    }
}

/* A pod that has waited shows a reason, whose removal is one more write. */
static void test_also_one_that_has_waited(void **state)
{
    const struct style_case *style = *state;

    for (int writes = 1; writes < 8; writes++) {
        begin(QUEUES("", "runtime.default: 1h"));
        submit(style, "job", "annotations", "muster/start-after", "2027-01-15T08:11:00Z");
        run(9);
        wire.writes_left = writes;
        run(30);
        wire.writes_left = -1;
        run(35);
        assert_true(has_failed(style, "job"));
    }
}

static void test_an_outage_before_a_job_has_started_costs_it_no_time(void **state)
{
    const struct style_case *style = *state;

    begin(QUEUES("", "runtime.default: 1h"));
    wire.writes_left = 1;
    submit(style, "job", NULL, NULL, NULL);
    process_run(120 * MINUTE_MS, 120 * MINUTE_MS);
    assert_null(running_pod("job"));
    run(59);
    assert_non_null(running_pod("job"));
    run(3);
    assert_true(has_failed(style, "job"));
}

static void set_suspended(const struct style_case *style, bool suspended)
{
    json_object *patch = json_object_new_object();

    json_set_flag(patch, style->kind->suspend_path, suspended);
    store_change(style->kind->plural, store_get(style->kind->plural, "job"), patch);
}

static void test_a_pause_during_an_outage_costs_no_time(void **state)
{
    const struct style_case *style = &styles[1];

    (void)state;
    begin(QUEUES("", "runtime.default: 1h"));
    submit(style, "job", NULL, NULL, NULL);
    run(5);
    process_kill(120 * MINUTE_MS);
    set_suspended(style, true);
    run(121);
    set_suspended(style, false);
    run(50);
    assert_non_null(running_pod("job"));
    run(12);
    assert_true(has_failed(style, "job"));
}

static void test_a_limit_that_was_lifted_does_not_come_back_with_a_restart(void **state)
{
    (void)state;
    for (int writes = 0; writes < 8; writes++) {
        begin(QUEUES("", "runtime.default: 1h"));
        submit(styles, "job", NULL, NULL, NULL);
        run(5);
        set_suspended(styles, true);
        run(5);
        process_configure(QUEUES("", ""));
        wire.writes_left = writes;
        set_suspended(styles, false);
        run(5);
        wire.writes_left = -1;
        run(70);
        assert_non_null(running_pod("job"));
    }
}

static void test_a_success_during_an_outage_stands_past_a_limit_and_a_window(void **state)
{
    const struct style_case *style = *state;

    begin(QUEUES("windows: [{name: w, start: 2027-01-15T10:00:00Z, end: 2027-01-15T11:00:00Z}],",
                 "runtime.default: 1h"));
    submit(style, "job", NULL, NULL, NULL);
    run(5);
    process_kill(120 * MINUTE_MS);
    pod_exit(running_pod("job"), 0, 0);
    run(190);
    assert_false(has_failed(style, "job"));
    assert_null(running_pod("job"));
}

static void test_a_limit_that_ends_just_before_a_window_cuts_the_grace_period(void **state)
{
    const struct style_case *style = &styles[1];
    struct job_record record = {0};

    (void)state;
    begin(QUEUES("windows: [{name: w, start: 2027-01-15T09:03:00Z, end: 2027-01-15T10:00:00Z}],",
                 ""));
    submit(style, "job", "labels", LIMIT_KEY, "3600");
    process_run(HOUR_MS - SECOND_MS, 0);
    /* In short steps, or the clock would pass the limit and the window's own deadline at once. */
    for (int step = 0; step < 50; step++)
        process_run(100, 0);
    job_record_read(&record, store_get("jobs", "job"), NULL);
    assert_in_range(record.gang.setbacks.evict_by, wire.now, wire.now + 2 * MINUTE_MS);
    job_record_clear(&record);
    run(2);
    assert_true(has_failed(style, "job"));
}

static void test_pods_that_a_job_stops_at_its_end_are_gone_before_a_window(void **state)
{
    struct style_case style = styles[0];
    json_object *manifest = sample_json("%s", style.manifest);

    (void)state;
    json_set_text(manifest, "spec.runPolicy.cleanPodPolicy", "Running");
    json_set_int(manifest, "spec.tfReplicaSpecs.Worker.replicas", 2);
    style.manifest = json_dump(manifest, NULL);
    begin(QUEUES("windows: [{name: w, start: 2027-01-15T09:01:20Z, end: 2027-01-15T10:00:00Z}],",
                 ""));
    submit(&style, "job", "annotations", "muster/expected-runtime", "3610s");
    run(60);
    pod_exit(store_get("pods", "job-worker-0"), 0, 0);
    process_run(2 * SECOND_MS, 0);
    assert_in_range(store_last_grace, 10, 15);
    json_free(manifest);
}

static void test_a_limit_ends_a_pod_that_is_routed_by_default(void **state)
{
    const struct style_case *style = &styles[2];

    (void)state;
    begin(QUEUES("", "runtime.max: 1h"));
    submit(style, "job", "annotations", "muster/routed-by-default", "true");
    run(59);
    assert_non_null(running_pod("job"));
    run(3);
    assert_true(has_failed(style, "job"));
}

static void test_pods_that_a_finished_job_leaves_stop_at_its_limit(void **state)
{
    (void)state;
    begin(QUEUES("", "runtime.max: 1h"));
    submit(styles, "job", NULL, NULL, NULL);
    store_change("tfjobs", store_get("tfjobs", "job"),
                 sample_json("{'spec':{'tfReplicaSpecs':{'Worker':{'replicas':2}}}}"));
    run(1);
    pod_exit(running_pod("job-worker-0"), 0, 0);
    run(30);
    restart();
    run(27);
    assert_non_null(running_pod("job-worker-1"));
    run(3);
    assert_null(running_pod("job"));
    assert_non_null(status_holding(json_map(store_get("tfjobs", "job"), "status"), "Succeeded"));
}

/* Its record is as an earlier release left it. */
static void test_a_label_that_was_an_estimate_at_admission_stays_one(void **state)
{
    const struct style_case *style = *state;
    json_object *patch = json_object_new_object();

    begin(QUEUES("", ""));
    submit(style, "old", NULL, NULL, NULL);
    run(5);
    process_kill(0);
    json_set_key_text(json_ensure_map(patch, "metadata.labels"), LIMIT_KEY, "120");
    store_change(style->kind->plural, store_get(style->kind->plural, "old"), patch);
    submit(style, "new", "labels", LIMIT_KEY, "120");
    run(5);
    assert_non_null(running_pod("old"));
    assert_true(has_failed(style, "new"));
}

static void test_a_window_costs_neither_a_retry_nor_time(void **state)
{
    const struct style_case *style = *state;

    begin(QUEUES("windows: [{name: w, start: 2027-01-15T08:41:00Z, end: 2027-01-15T10:01:00Z}],",
                 "runtime.max: 1h"));
    submit(style, "job", "annotations", "muster/expected-runtime", "10m");
    run(29);
    assert_non_null(running_pod("job"));
    run(11);
    assert_int_equal(strmap_len(store_all("pods")), 0);
    assert_in_range(process_usage("root").lost, 29 * 60, 30 * 60);
    /* Nothing makes a bare pod again. */
    if (style->kind == &pod_kind)
        return;
    restart();
    run(79 + 29);
    assert_non_null(running_pod("job"));
    run(3);
    assert_true(has_failed(style, "job"));
}

static void test_a_deleted_success_counts_after_a_restart(void **state)
{
    const struct style_case *style = *state;
    char *after = xasprintf("%s/first,%s/second", style->kind->name, style->kind->plural);

    begin(QUEUES("", ""));
    submit(style, "last", "annotations", "muster/after", after);
    submit(style, "first", NULL, NULL, NULL);
    submit(style, "second", NULL, NULL, NULL);
    free(after);
    run(1);
    pod_exit(running_pod("first"), 0, 0);
    run(1);
    store_delete(style->kind->plural, store_get(style->kind->plural, "first"), true);
    restart();
    assert_null(running_pod("last"));
    pod_exit(running_pod("second"), 0, 0);
    run(1);
    assert_non_null(running_pod("last"));
}

static void run_and_delete_first(const struct style_case *style, int exit_code)
{
    submit(style, "first", NULL, NULL, NULL);
    run(1);
    pod_exit(running_pod("first"), exit_code, 0);
    run(2);
    store_delete(style->kind->plural, store_get(style->kind->plural, "first"), true);
    run(1);
}

static void submit_after_first(const struct style_case *style, const char *name)
{
    char *after = xasprintf("%s/first", style->kind->name);

    submit(style, name, "annotations", "muster/after", after);
    free(after);
}

static void test_a_success_that_was_deleted_beforehand_counts_and_is_recorded(void **state)
{
    const struct style_case *style = *state;

    begin(QUEUES("windows: [{name: w, start: 2027-01-15T09:00:00Z, end: 2027-01-15T10:00:00Z}],",
                 ""));
    run_and_delete_first(style, 0);
    run(60);
    submit_after_first(style, "last");
    run(1);
    restart();
    run(60);
    assert_non_null(running_pod("last"));
}

static void test_so_does_one_that_was_deleted_before_a_restart(void **state)
{
    const struct style_case *style = *state;

    begin(QUEUES("", ""));
    run_and_delete_first(style, 0);
    restart();
    restart();
    submit_after_first(style, "last");
    run(1);
    assert_non_null(running_pod("last"));
}

static void test_or_while_muster_was_down(void **state)
{
    const struct style_case *style = *state;

    begin(QUEUES("", ""));
    submit(style, "first", NULL, NULL, NULL);
    run(1);
    pod_exit(running_pod("first"), 0, 0);
    run(2);
    process_kill(0);
    store_delete(style->kind->plural, store_get(style->kind->plural, "first"), true);
    submit_after_first(style, "last");
    run(1);
    assert_non_null(running_pod("last"));
}

static void test_a_superseded_success_does_not_come_back_with_a_restart(void **state)
{
    const struct style_case *style = *state;

    begin(QUEUES("", ""));
    run_and_delete_first(style, 0);
    run_and_delete_first(style, 1);
    restart();
    submit_after_first(style, "last");
    run(2);
    assert_null(running_pod("last"));
}

static void test_a_success_and_a_deletion_in_one_batch_of_events(void **state)
{
    const struct style_case *style = &styles[1];

    (void)state;
    begin(QUEUES("", ""));
    submit(style, "first", NULL, NULL, NULL);
    run(1);
    store_change("jobs", store_get("jobs", "first"),
                 sample_json("{'status':{'conditions':[{'type':'Complete','status':'True'}]}}"));
    store_delete("jobs", store_get("jobs", "first"), true);
    run(1);
    submit_after_first(style, "last");
    run(1);
    assert_non_null(running_pod("last"));
}

static void test_a_newer_job_supersedes_a_deleted_success(void **state)
{
    const struct style_case *style = *state;

    begin(QUEUES("", ""));
    run_and_delete_first(style, 0);
    submit_after_first(style, "last");
    process_run(2 * SECOND_MS, 0);
    run_and_delete_first(style, 1);
    assert_null(running_pod("last"));
}

static void test_so_does_one_that_the_watch_has_yet_to_show(void **state)
{
    const struct style_case *style = *state;

    begin(QUEUES("", ""));
    run_and_delete_first(style, 0);
    strmap_put(store_all(style->kind->plural), "first",
               sample_json("{'metadata':{'name':'first','uid':'new'},'spec':{'suspend':true}}"));
    submit_after_first(style, "last");
    run(5);
    assert_null(running_pod("last"));
}

/* In a condition, or for a batch Job in an event. */
static bool is_said(const struct style_case *style, const char *name, const char *words)
{
    return strstr(style->kind == &batch_job_kind
                      ? store_last_event
                      : json_dump(store_get(style->kind->plural, name), NULL),
                  words) != NULL;
}

static void test_the_failure_of_a_dependency_is_said(void **state)
{
    const struct style_case *style = *state;
    char *after = xasprintf("%s/first", style->kind->name);

    begin(QUEUES("", ""));
    submit(style, "first", NULL, NULL, NULL);
    submit(style, "last", "annotations", "muster/after", after);
    free(after);
    run(1);
    assert_true(is_said(style, "last", "first, which has not succeeded yet"));
    pod_exit(running_pod("first"), 1, 0);
    run(2);
    assert_true(is_said(style, "last", "first, which has failed"));
    assert_null(running_pod("last"));
}

static void test_a_kind_without_a_deadline_is_suspended_for_good(void **state)
{
    static const struct style_case jobset = {
        "", &jobset_kind,
        "{'apiVersion':'jobset.x-k8s.io/"
        "v1alpha2','kind':'JobSet','metadata':{'annotations':{'muster/"
        "held':'true'}},'spec':{'suspend':true,"
        "'replicatedJobs':[{'name':'a','replicas':1,'template':{'spec':{'template':{'spec':{" GATED
        "}}}}}]}}"};

    (void)state;
    begin(QUEUES("", ""));
    submit(&jobset, "first", "labels", LIMIT_KEY, "30");
    submit(styles, "last", "annotations", "muster/after", "JobSet/first");
    process_run(20 * SECOND_MS, 0);
    assert_false(json_flag(store_get("jobsets", "first"), "spec.suspend", true));
    run(1);
    restart();
    run(30);
    assert_true(json_flag(store_get("jobsets", "first"), "spec.suspend", false));
    assert_contains(store_last_event, "used up its run-time limit of 30s");
    assert_true(is_said(styles, "last", "jobset/first, which has failed"));
}

static void test_a_job_waits_for_its_time(void **state)
{
    const struct style_case *style = *state;

    begin(QUEUES("", ""));
    submit(style, "job", "annotations", "muster/start-after", "2027-01-15T10:00:30+01:00");
    run(58);
    restart();
    assert_null(running_pod("job"));
    run(1);
    assert_non_null(running_pod("job"));
}

int main(void)
{
    log_set_level(getenv("MUSTER_TRACE") ? LOG_LEVEL_INFO : LOG_LEVEL_ERROR);

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_pods_that_a_finished_job_leaves_stop_at_its_limit),
        cmocka_unit_test(test_a_pause_during_an_outage_costs_no_time),
        cmocka_unit_test(test_a_limit_that_was_lifted_does_not_come_back_with_a_restart),
        cmocka_unit_test(test_a_limit_that_ends_just_before_a_window_cuts_the_grace_period),
        cmocka_unit_test(test_a_limit_ends_a_pod_that_is_routed_by_default),
        cmocka_unit_test(test_pods_that_a_job_stops_at_its_end_are_gone_before_a_window),
        cmocka_unit_test(test_a_success_and_a_deletion_in_one_batch_of_events),
        cmocka_unit_test(test_a_kind_without_a_deadline_is_suspended_for_good)};
    int failed =
        cmocka_run_group_tests(tests, NULL, NULL) +
        RUN_TABLE(test_an_outage_before_a_job_has_started_costs_it_no_time, styles) +
        RUN_TABLE(test_a_limit_fails_a_job_though_muster_is_killed_at_any_write, styles) +
        RUN_TABLE(test_a_label_that_was_an_estimate_at_admission_stays_one, styles) +
        RUN_TABLE(test_a_window_costs_neither_a_retry_nor_time, styles) +
        RUN_TABLE(test_a_deleted_success_counts_after_a_restart, styles) +
        RUN_TABLE(test_a_success_during_an_outage_stands_past_a_limit_and_a_window, styles) +
        RUN_TABLE(test_a_success_that_was_deleted_beforehand_counts_and_is_recorded, styles) +
        RUN_TABLE(test_so_does_one_that_was_deleted_before_a_restart, styles) +
        RUN_TABLE(test_or_while_muster_was_down, styles) +
        RUN_TABLE(test_a_superseded_success_does_not_come_back_with_a_restart, styles) +
        RUN_TABLE(test_also_one_that_has_waited, styles) +
        RUN_TABLE(test_a_newer_job_supersedes_a_deleted_success, styles) +
        RUN_TABLE(test_so_does_one_that_the_watch_has_yet_to_show, styles) +
        RUN_TABLE(test_the_failure_of_a_dependency_is_said, styles) +
        RUN_TABLE(test_a_job_waits_for_its_time, styles);

    process_kill(0);
    store_clear();
    return failed;
}
