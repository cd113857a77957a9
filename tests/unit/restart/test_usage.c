/* Stored use through outages, late writes and damage. One job of 2 GPUs runs in root.a. */
#include "base/log.h"
#include "base/text.h"
#include "kube/decode/decode.h"
#include "net/timestamp.h"
#include "tests/unit/restart/process.h"
#include "tests/unit/restart/wire.h"
#include "usage/format.h"

#define KEY "usage.json"

#define QUEUES(properties)                                                         \
    "partitions: [{name: default, queues: [{name: root, submitacl: '*', queues: [" \
    "{name: a, properties: {" properties "}}]}]}]"

static int64_t started_at;
static int checkpoints;

static void submit(const char *name)
{
    store_create(
        "tfjobs",
        sample_json(
            "{'apiVersion':'kubeflow.org/v1','kind':'TFJob','metadata':{'name':'%s','labels':{"
            "'muster/queue':'root.a'}},'spec':{'runPolicy':{'cleanPodPolicy':'All'},"
            "'tfReplicaSpecs':{'Worker':{'template':{'spec':{'containers':[{'name':'tensorflow',"
            "'image':'i','resources':{'limits':{'nvidia.com/gpu':'2'}}}]}}}}}}",
            name));
}

static void count_checkpoints(json_object *object)
{
    checkpoints += json_text_is(object, "metadata.name", USAGE_CONFIGMAP);
}

static int begin(void **state)
{
    (void)state;
    wire = (struct wire){.now = date_parse("2027-01-10") + 23 * HOUR_MS, .writes_left = -1};
    store_observer = count_checkpoints;
    store_refusal = NULL;
    store_clear();
    store_create(
        "nodes",
        sample_json(
            "{'metadata':{'name':'n'},'status':{'allocatable':{'nvidia.com/gpu':'8','pods':'9'},"
            "'conditions':[{'type':'Ready','status':'True'}]}}"));
    process_kill(0);
    process_configure(QUEUES(""));
    process_run(10 * SECOND_MS, 0);
    started_at = wire.now;
    submit("first");
    process_run(10 * MINUTE_MS, 0);
    return 0;
}

static int end(void **state)
{
    (void)state;
    process_kill(0);
    store_clear();
    return 0;
}

static void restart_after(int64_t ms)
{
    process_kill(ms);
    process_run(ms + 5 * SECOND_MS, 0);
}

static void assert_ran_until(int64_t time)
{
    assert_float_equal(process_usage("root").used, (double)(2 * (time - started_at)) / SECOND_MS,
                       2);
}

static json_object *configmap(const char *name)
{
    return store_get("configmaps", name);
}

static const char *text_of(json_object *object)
{
    return json_key_text(json_map(object, "data"), KEY);
}

static void replace_text(const char *name, const char *text)
{
    store_change("configmaps", configmap(name), sample_json("{'data':{}}"));
    json_set_key_text(json_map(configmap(name), "data"), KEY, text);
}

static size_t copies_with(const char *text)
{
    size_t count = 0;

    STORE_EACH (object, "configmaps")
        count += strstr(json_text(object, "metadata.name"), "-damaged-") &&
                 text_equal(text_of(object), text);
    return count;
}

static int fail_everything(const char *method, const struct store_target *target)
{
    (void)method;
    return text_equal(target->plural, "configmaps") ? 500 : 0;
}

static int refuse_writes(const char *method, const struct store_target *target)
{
    return text_equal(target->plural, "configmaps") && !text_equal(method, "GET") ? 403 : 0;
}

static int refuse_creation(const char *method, const struct store_target *target)
{
    return text_equal(method, "POST") ? refuse_writes(method, target) : 0;
}

static void test_it_writes_once_a_minute_and_not_when_idle(void **state)
{
    (void)state;
    checkpoints = 0;
    process_run(30 * MINUTE_MS, 0);
    assert_in_range(checkpoints, 27, 30);
    pod_exit(store_get("pods", "first-worker-0"), 0, 0);
    process_run(2 * MINUTE_MS, 0);
    checkpoints = 0;
    process_run(10 * MINUTE_MS, 0);
    assert_int_equal(checkpoints, 0);
}

static void test_a_pod_that_has_gone_counts_through_its_record(void **state)
{
    (void)state;
    for (checkpoints = 0; !checkpoints;)
        process_run(SECOND_MS, 0);
    process_run(30 * SECOND_MS, 0);

    int64_t ended_at = wire.now;

    pod_exit(store_get("pods", "first-worker-0"), 0, 0);
    process_run(5 * SECOND_MS, 0);
    assert_null(store_get("pods", "first-worker-0"));
    assert_int_equal(checkpoints, 1);
    for (int i = 0; i < 3; i++) {
        restart_after(i * MINUTE_MS);
        assert_ran_until(ended_at);
    }
}

static void test_a_pod_that_vanishes_in_an_outage_counts_for_half_of_it(void **state)
{
    (void)state;

    int64_t killed_at = wire.now;

    process_kill(HOUR_MS);
    store_delete("pods", store_get("pods", "first-worker-0"), true);
    process_run(HOUR_MS + SECOND_MS, 0);

    /* The gap begins at the last checkpoint, within a minute before the kill. */
    double half = (double)(2 * (killed_at + 30 * MINUTE_MS - started_at)) / SECOND_MS;

    assert_float_equal(process_usage("root").used, half, 70);
}

static void test_an_end_that_the_record_has_missed_counts_by_its_own_time(void **state)
{
    (void)state;
    for (checkpoints = 0; !checkpoints;)
        process_run(SECOND_MS, 0);
    process_run(30 * SECOND_MS, 0);
    process_kill(MINUTE_MS);

    int64_t ended_at = wire.now - wire.now % SECOND_MS - 8 * SECOND_MS;
    json_object *annotations = json_map(store_get("tfjobs", "first"), "metadata.annotations");
    const char *text = json_key_text(annotations, "muster/state");
    json_object *record = json_parse(text, strlen(text), NULL);

    json_set_int(record, "usedUntil", ended_at + 8 * SECOND_MS);
    json_set_key_text(annotations, "muster/state", json_dump(record, NULL));
    json_free(record);
    store_change("pods", store_get("pods", "first-worker-0"),
                 sample_json("{'status':{'phase':'Succeeded','containerStatuses':[{'state':{"
                             "'terminated':{'exitCode':0,'finishedAt':'%s'}}}]}}",
                             timestamp_format(ended_at).text));
    process_run(2 * MINUTE_MS, 0);
    assert_ran_until(ended_at);
}

static void test_a_pod_that_starts_and_gets_stuck_unseen_counts_once(void **state)
{
    (void)state;
    pod_exit(store_get("pods", "first-worker-0"), 0, 0);
    process_run(2 * MINUTE_MS, 0);

    double before = process_usage("root").used;
    json_object *pod = NULL;

    submit("second");
    while (!pod || !json_text(pod, "spec.nodeName")) {
        process_run(1, 0);
        pod = store_get("pods", "second-worker-0");
    }
    process_kill(10 * MINUTE_MS);
    process_run(2 * MINUTE_MS, 0);
    node_die("n");
    process_run(3 * MINUTE_MS, 0);
    pod = store_get("pods", "second-worker-0");

    int64_t ran = pod_deleted_at(pod) - timestamp_parse(json_text(pod, "status.startTime"), 0);

    process_run(6 * MINUTE_MS, 0);
    for (int i = 0; i < 3; i++) {
        assert_float_equal(process_usage("root").used, before + (double)(2 * ran) / SECOND_MS, 2);
        restart_after(i * MINUTE_MS);
    }
}

static void test_days_of_an_outage_survive_a_kill_at_each_write(void **state)
{
    (void)state;
    process_kill(3 * DAY_MS);
    process_run(3 * DAY_MS - SECOND_MS, 0);
    for (int writes = 1; writes <= 10; writes++) {
        process_kill(0);
        wire.writes_left = writes;
        process_run(3 * SECOND_MS, 3 * SECOND_MS);
    }
    wire.writes_left = -1;
    restart_after(0);
    assert_ran_until(wire.now);
    assert_contains(text_of(configmap("muster-usage-2027-01-12")), ",172800000,0]");
    assert_null(strstr(text_of(configmap(USAGE_CONFIGMAP)), "2027-01-12"));
}

static void test_fair_share_and_budgets_outlast_a_restart(void **state)
{
    (void)state;
    process_run(2 * HOUR_MS, 0);

    double recent = past_sum_recent(process_past("root.a"), wire.now + HOUR_MS);
    int64_t then = wire.now + HOUR_MS;
    struct gang_view second;

    process_kill(MINUTE_MS);
    process_configure(QUEUES("budget.gpu-hours: 4.35"));
    submit("second");
    process_run(2 * MINUTE_MS, 0);
    assert_float_equal(past_sum_recent(process_past("root.a"), then), recent, 1e-6);
    assert_true(process_find_gang("second", &second));
    assert_int_equal(second.reason, REASON_OVER_BUDGET);
}

static void test_a_late_write_of_the_last_leader_changes_nothing(void **state)
{
    (void)state;

    char *older = xstrdup(text_of(configmap(USAGE_CONFIGMAP)));

    process_run(70 * SECOND_MS, 0);

    char *late = xstrdup(text_of(configmap(USAGE_CONFIGMAP)));

    process_kill(0);
    replace_text(USAGE_CONFIGMAP, older);
    store_refusal = refuse_writes;
    process_run(5 * SECOND_MS, 0);
    replace_text(USAGE_CONFIGMAP, late);
    store_refusal = NULL;
    process_run(3 * MINUTE_MS, 0);
    assert_null(process_usage_status()->problem);
    assert_int_equal(process_usage_status()->damaged.len, 0);
    assert_in_range(wire.now - process_usage_status()->stored_to, 0, 70 * SECOND_MS);
    restart_after(0);
    assert_ran_until(wire.now);
    free(older);
    free(late);
}

static void test_refused_writes_lose_nothing(void **state)
{
    (void)state;
    store_refusal = refuse_writes;
    process_run(2 * HOUR_MS, 0);
    assert_contains(process_usage_status()->problem, "cannot write past use");
    restart_after(MINUTE_MS);
    store_refusal = NULL;
    process_run(2 * MINUTE_MS, 0);
    assert_null(process_usage_status()->problem);
    restart_after(0);
    assert_ran_until(wire.now);
}

static void test_a_pod_that_gets_stuck_in_an_outage_counts_until_its_deletion(void **state)
{
    (void)state;
    process_kill(60 * MINUTE_MS);
    process_run(2 * MINUTE_MS, 0);
    node_die("n");
    process_run(3 * MINUTE_MS, 0);

    int64_t deleted_at = pod_deleted_at(store_get("pods", "first-worker-0"));

    process_run(56 * MINUTE_MS, 0);
    assert_ran_until(deleted_at);
    restart_after(MINUTE_MS);
    assert_ran_until(deleted_at);
}

/* The API server marks a pod, and then removes it, unless its caller has gone meanwhile. */
static void test_a_deletion_that_a_kill_cut_short_is_completed(void **state)
{
    json_object *pod = store_get("pods", "first-worker-0");

    (void)state;
    process_kill(0);
    json_set_text(pod, "status.phase", "Failed");
    json_set_text(pod, "status.reason", "Terminated");
    json_set_text(pod, "metadata.deletionTimestamp", timestamp_format(wire.now).text);
    json_set_int(pod, "metadata.deletionGracePeriodSeconds", 0);
    process_run(MINUTE_MS, 0);
    assert_true(pod_runs(store_get("pods", "first-worker-0")));
}

static void test_admission_waits_for_unread_use_but_not_for_ever(void **state)
{
    (void)state;
    store_refusal = fail_everything;
    process_kill(MINUTE_MS);
    submit("second");
    process_run(80 * SECOND_MS, 0);
    assert_null(store_get("pods", "second-worker-0"));
    process_run(20 * SECOND_MS, 0);
    assert_non_null(store_get("pods", "second-worker-0"));
    assert_contains(process_usage_status()->problem, "cannot read past use");

    int64_t second_from =
        timestamp_parse(json_text(store_get("pods", "second-worker-0"), "status.startTime"), 0);

    store_refusal = NULL;
    process_run(3 * MINUTE_MS, 0);
    restart_after(0);
    assert_float_equal(process_usage("root").used,
                       (double)(2 * (2 * wire.now - started_at - second_from)) / SECOND_MS, 4);
}

static void test_a_damaged_checkpoint_is_set_aside(void **state)
{
    (void)state;
    process_run(2 * HOUR_MS, 0);
    process_kill(0);
    replace_text(USAGE_CONFIGMAP, "{half");
    store_refusal = refuse_creation;
    process_run(5 * MINUTE_MS, 0);
    assert_string_equal(text_of(configmap(USAGE_CONFIGMAP)), "{half");
    store_refusal = NULL;
    process_run(2 * MINUTE_MS, 0);
    assert_int_equal(copies_with("{half"), 1);
    assert_int_equal(process_usage_status()->damaged.len, 1);
    assert_ran_until(wire.now);
    assert_true(past_sum_recent(process_past("root.a"), wire.now) > 0.017);

    replace_text(USAGE_CONFIGMAP, "while running");
    process_run(2 * MINUTE_MS, 0);
    assert_int_equal(copies_with("while running"), 1);
    restart_after(0);
    assert_ran_until(wire.now);
}

static void test_a_damaged_day_costs_only_that_day(void **state)
{
    (void)state;
    process_run(2 * HOUR_MS, 0);
    replace_text("muster-usage-2027-01-10", "[]");
    restart_after(0);
    assert_int_equal(copies_with("[]"), 1);
    assert_contains(process_usage_status()->damaged.items[0], "muster-usage-2027-01-10");
    started_at = date_parse("2027-01-11");
    assert_ran_until(wire.now);
}

static void test_a_checkpoint_from_a_backup_changes_no_stored_day(void **state)
{
    char *backup = xstrdup(text_of(configmap(USAGE_CONFIGMAP)));

    (void)state;
    process_run(2 * HOUR_MS, 0);

    int64_t ended_at = wire.now;

    pod_exit(store_get("pods", "first-worker-0"), 0, 0);
    process_run(DAY_MS, 0);
    process_kill(0);
    store_delete("tfjobs", store_get("tfjobs", "first"), true);
    replace_text(USAGE_CONFIGMAP, backup);
    free(backup);
    for (int i = 0; i < 2; i++) {
        restart_after(0);
        assert_ran_until(ended_at);
    }
}

static void test_days_are_kept_for_so_long(void **state)
{
    (void)state;
    process_run(2 * HOUR_MS, 0);
    pod_exit(store_get("pods", "first-worker-0"), 0, 0);
    process_run(2 * MINUTE_MS, 0);
    restart_after(PAST_DAYS_MAX * DAY_MS);
    assert_null(configmap("muster-usage-2027-01-10"));
    assert_non_null(configmap("muster-usage-2027-01-11"));
}

#define USAGE_TEST(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        USAGE_TEST(test_it_writes_once_a_minute_and_not_when_idle),
        USAGE_TEST(test_a_pod_that_has_gone_counts_through_its_record),
        USAGE_TEST(test_a_pod_that_vanishes_in_an_outage_counts_for_half_of_it),
        USAGE_TEST(test_an_end_that_the_record_has_missed_counts_by_its_own_time),
        USAGE_TEST(test_a_pod_that_starts_and_gets_stuck_unseen_counts_once),
        USAGE_TEST(test_days_of_an_outage_survive_a_kill_at_each_write),
        USAGE_TEST(test_fair_share_and_budgets_outlast_a_restart),
        USAGE_TEST(test_a_late_write_of_the_last_leader_changes_nothing),
        USAGE_TEST(test_refused_writes_lose_nothing),
        USAGE_TEST(test_a_pod_that_gets_stuck_in_an_outage_counts_until_its_deletion),
        USAGE_TEST(test_a_deletion_that_a_kill_cut_short_is_completed),
        USAGE_TEST(test_admission_waits_for_unread_use_but_not_for_ever),
        USAGE_TEST(test_a_damaged_checkpoint_is_set_aside),
        USAGE_TEST(test_a_damaged_day_costs_only_that_day),
        USAGE_TEST(test_a_checkpoint_from_a_backup_changes_no_stored_day),
        USAGE_TEST(test_days_are_kept_for_so_long),
    };

    log_set_level(LOG_LEVEL_ERROR);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
