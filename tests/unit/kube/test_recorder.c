/* Events: repeats, bursts, floods and failed writes. */
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "kube/recorder.h"
#include "tests/unit/kube/rig.h"

static void expect_event(const char *message)
{
    struct http_exchange *exchange = next_request();
    size_t len;
    const char *body = http_body(exchange, &len);

    assert_string_equal(http_path(exchange), "/api/v1/namespaces/team/events");
    assert_contains(body, message);
    reply(exchange, 201, "{}");
}

#define BURST_JOBS 5000

static void emit_for_job(struct recorder *recorder, int job, bool warning, const char *reason)
{
    char *name = xasprintf("job-%d", job);

    recorder_emit(recorder,
                  &(struct event){"v1", "Job", {"team", name, name, NULL}, warning, reason}, "<%d>",
                  job);
    free(name);
}

/* Sends two events that get no reply yet, so that later ones wait. */
static void hold_up(struct recorder *recorder, struct http_exchange *stuck[2])
{
    for (int i = 0; i < 2; i++) {
        emit_for_job(recorder, -1 - i, false, "Stuck");
        stuck[i] = next_request();
    }
}

/* What is logged from here until end_capture(). */
static FILE *begin_capture(int *saved)
{
    FILE *file = tmpfile();

    assert_non_null(file);
    *saved = dup(STDERR_FILENO);
    dup2(fileno(file), STDERR_FILENO);
    return file;
}

/* Returns how many of the logged lines have the text. */
static int end_capture(FILE *file, int saved, const char *text)
{
    char line[2048];
    int count = 0;

    dup2(saved, STDERR_FILENO);
    close(saved);
    assert_int_equal(fseek(file, 0, SEEK_SET), 0);
    while (fgets(line, sizeof(line), file))
        count += strstr(line, text) != NULL;
    (void)fclose(file);
    return count;
}

static void test_a_repeated_event_is_left_out_and_few_are_not_merged(void **state)
{
    struct recorder *recorder = recorder_create(rig.client);
    struct http_exchange *stuck[2];

    (void)state;
    hold_up(recorder, stuck);
    emit_for_job(recorder, 1, false, "Queued");
    emit_for_job(recorder, 1, false, "Queued");
    emit_for_job(recorder, 1, false, "Admitted");
    emit_for_job(recorder, 1, true, "Preempted");
    reply(stuck[0], 201, "{}");
    expect_event("\"Queued\",\"message\":\"<1>\"");
    expect_event("\"Admitted\",\"message\":\"<1>\"");
    expect_event("Preempted");
    recorder_destroy(recorder);
}

static void test_a_burst_is_merged_by_job_and_its_warning_goes_first(void **state)
{
    struct recorder *recorder = recorder_create(rig.client);
    struct http_exchange *stuck[2];

    (void)state;
    hold_up(recorder, stuck);
    for (int job = 0; job < BURST_JOBS; job++)
        emit_for_job(recorder, job, false, "Queued");
    emit_for_job(recorder, 7, true, "Preempted");
    for (int job = 0; job < BURST_JOBS; job++)
        emit_for_job(recorder, job, false, "Created");
    reply(stuck[0], 201, "{}");
    expect_event("Preempted");
    for (int job = 0; job < BURST_JOBS; job++) {
        char *text = xasprintf("\"Created\",\"message\":\"<%d> (Queued); <%d>\"", job, job);

        expect_event(text);
        free(text);
    }
    emit_for_job(recorder, 0, false, "Last");
    expect_event("Last");
    recorder_destroy(recorder);
}

static void test_merging_cuts_no_message_and_hides_no_warning_s_reason(void **state)
{
    struct recorder *recorder = recorder_create(rig.client);
    struct event event = {"v1", "Pod", {"team", "p", "u", NULL}, true, "Failed"};
    struct http_exchange *stuck[2];

    (void)state;
    hold_up(recorder, stuck);
    for (int job = 0; job < RECORDER_BURST; job++)
        emit_for_job(recorder, job, false, "Queued");
    recorder_emit(recorder, &event, "first");
    recorder_emit(recorder, &event, "second");
    recorder_emit(recorder, &event, "%1020s", "long");
    event.reason = "Evicted";
    recorder_emit(recorder, &event, "third");
    reply(stuck[0], 201, "{}");
    expect_event("\"first; second\"");
    expect_event(" long\"");
    expect_event("\"Evicted\",\"message\":\"third\"");
    expect_event("<0>");
    recorder_destroy(recorder);
}

static void test_a_flood_drops_its_oldest_events_and_no_warning(void **state)
{
    struct recorder *recorder = recorder_create(rig.client);
    struct http_exchange *stuck[2];

    (void)state;
    hold_up(recorder, stuck);
    emit_for_job(recorder, 0, true, "Preempted");
    for (int job = 0; job < RECORDER_WAITING_MAX + 3; job++)
        emit_for_job(recorder, job, false, "Queued");
    reply(stuck[0], 201, "{}");
    expect_event("Preempted");
    expect_event("<3>");
    recorder_destroy(recorder);
}

static void test_warnings_without_room_or_time_to_be_written_are_logged(void **state)
{
    struct recorder *recorder = recorder_create(rig.client);
    int count = RECORDER_WAITING_MAX + 5;
    int saved = -1;
    FILE *log = begin_capture(&saved);

    (void)state;
    for (int job = 0; job < count; job++)
        emit_for_job(recorder, job, true, "Preempted");
    assert_int_equal(end_capture(log, saved, "too many wait"), 3);
    log = begin_capture(&saved);
    recorder_destroy(recorder);
    assert_int_equal(end_capture(log, saved, "Preempted"), count - 3);
}

static void test_a_failed_warning_is_sent_again_and_a_refused_one_logged(void **state)
{
    struct recorder *recorder = recorder_create(rig.client);
    size_t len = 0;
    int saved = -1;

    (void)state;
    emit_for_job(recorder, 1, true, "Preempted");

    struct http_exchange *exchange = next_request();
    const char *body = http_body(exchange, &len);
    char *first = xstrndup(body, len);

    reply(exchange, 500, "{}");
    expect_event(first);
    free(first);

    FILE *log = begin_capture(&saved);

    emit_for_job(recorder, 2, true, "Preempted");
    reply(next_request(), 422, "{}");
    while (kube_client_stats(rig.client).unfinished > 0)
        loop_turn(rig.loop);
    assert_int_equal(end_capture(log, saved, "Job team/job-2: Preempted: <2>"), 1);
    recorder_destroy(recorder);
}

static void test_only_a_warning_does_not_wait_for_a_lull(void **state)
{
    struct recorder *recorder = recorder_create(rig.client);
    struct event event = {"v1", "Pod", {"team", "p", "u", NULL}, false, "Created"};

    (void)state;
    kube_send(rig.client, &(struct kube_request){.method = KUBE_POST}, "/pods");

    struct http_exchange *creation = next_request();

    recorder_emit(recorder, &event, "first");
    /* On a stalled machine the lull may have come already. */
    if (loop_now(rig.loop) < kube_client_busy_at(rig.client) + 200)
        assert_int_equal(kube_client_stats(rig.client).unfinished, 1);
    event.warning = true;
    recorder_emit(recorder, &event, "second");
    assert_int_equal(kube_client_stats(rig.client).unfinished, 3);
    expect_event("");
    expect_event("");

    assert_true(kube_client_busy_at(rig.client) > 0);
    reply(creation, 201, "{}");
    while (kube_client_stats(rig.client).unfinished > 0)
        loop_turn(rig.loop);
    event.warning = false;
    recorder_emit(recorder, &event, "third");
    expect_event("third");
    recorder_destroy(recorder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_RIG(test_a_repeated_event_is_left_out_and_few_are_not_merged),
        WITH_RIG(test_a_burst_is_merged_by_job_and_its_warning_goes_first),
        WITH_RIG(test_merging_cuts_no_message_and_hides_no_warning_s_reason),
        WITH_RIG(test_a_flood_drops_its_oldest_events_and_no_warning),
        WITH_RIG(test_warnings_without_room_or_time_to_be_written_are_logged),
        WITH_RIG(test_a_failed_warning_is_sent_again_and_a_refused_one_logged),
        WITH_RIG(test_only_a_warning_does_not_wait_for_a_lull),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
