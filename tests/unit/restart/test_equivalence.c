/* Plays each seeded history twice on a simulated cluster: once straight through, and once with
 * muster killed before moves and in the middle of its writes. After every move both must be in the
 * same state, and report the use that the pods' own times give.
 * The second is then wound up, and must give back every GPU.
 *
 * MUSTER_SEEDS sets how many seeds run, and MUSTER_FIRST_SEED the first. MUSTER_TRACE prints each
 * move, and each change to an object. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/decode/decode.h"
#include "tests/unit/restart/history.h"
#include "tests/unit/restart/pod_times.h"
#include "tests/unit/restart/wire.h"
#include "workload/object.h"
#include "workload/record.h"

#define MOVES 24

/* Two hours before midnight. */
#define START_TIME INT64_C(1800050400000)

/* Long enough for all that follows from a move, and with no time-out of muster's near a multiple of
 * it. */
#define MOVE_MS (1000 * SECOND_MS)
#define DOWN_MOST_MS (10 * SECOND_MS)

enum kill {
    KILL_NONE,
    KILL_BEFORE, /* the move is made while muster is down */
    KILL_MIDWAY, /* after one of the writes that follow from it */
    KILL_AFTER,  /* once all is quiet: the only kind that delays nothing, and so the only one for a
                    history with ties */
};

struct state {
    char text[1024];
    double gpu_seconds[JOBS_MAX];
    bool has_finished[JOBS_MAX];
};

static struct {
    uint64_t seed;
    bool traces;
    struct history history;
    struct state straight[MOVES];
    int evictions[JOBS_MAX];
    bool is_evicted[JOBS_MAX];
    int all_evictions;
    double usage_errors[2];
} run;

static void trace(json_object *object)
{
    json_object *conditions = json_array(object, "status.conditions");
    json_object *last = json_item(conditions, json_len(conditions) - 1);

    print_message(
        "  %8.3f %s %s %s%s %s %s %s\n", (double)((wire.now - START_TIME) % MOVE_MS) / 1000,
        json_text(object, "metadata.name"), json_text_or_empty(object, "spec.nodeName"),
        json_text_or_empty(object, "status.phase"),
        json_at(object, "metadata.deletionTimestamp") ? " deleting" : "",
        json_text_or_empty(last, "type"), json_text_or_empty(last, "message"),
        json_text_or_empty(json_key(json_map(object, "metadata.annotations"), RECORD_KEY), ""));
}

/* Evictions are counted from the stored records, since a process takes its own counts with it. */
static void observe(json_object *object)
{
    const char *name = json_text(object, "metadata.name");
    struct job_record record = {0};

    if (run.traces && !json_at(object, "spec.clusterIP"))
        trace(object);
    pod_times_observe(object);
    if (name[0] != 'j' || name[2])
        return;
    job_record_read(&record, object, NULL);

    bool is_evicted = !record.gang.queue && record.gang.setbacks.sent_back &&
                      record.gang.setbacks.last == SETBACK_PREEMPTED;

    /* One that loses its room before it has a pod has lost nothing. */
    run.evictions[name[1] - '0'] +=
        is_evicted && !run.is_evicted[name[1] - '0'] && record.gang.clock.held;
    run.is_evicted[name[1] - '0'] = is_evicted;
    job_record_clear(&record);
}

/* Nothing but its own script may end a job. */
static const char *outcome_of(const struct scripted_job *job, json_object *object)
{
    json_object *status = json_map(object, "status");

    if (status_holding(status, "Succeeded") || status_holding(status, "Complete")) {
        assert_true(job->was_finished);
        return "succeeded";
    }
    if (!status_holding(status, "Failed"))
        return "unfinished";
    /* Kubernetes counts a pod that its kubelet refuses against a batch Job. */
    assert_true(job->was_failed || job->runs_once || !job->kind->recipe);
    return "failed";
}

static void describe_job(size_t index, struct buffer *out, struct state *state)
{
    static const char *const phases[] = {"waiting", "launching", "running", "paused", "finished"};
    const struct scripted_job *job = &run.history.jobs[index];
    json_object *object = store_get(job->kind->plural, job->name);
    struct job_record record = {0};
    struct gang_view gang;

    state->gpu_seconds[index] = 0;
    if ((!object && job->kind != &pod_kind) || !process_find_gang(job->name, &gang))
        return;
    job_record_read(&record, object, NULL);
    buffer_printf(out, "%s %s: %s, %s in %s, %zu run, %" PRId64 " retries, %d evictions\n",
                  job->kind->name, job->name, outcome_of(job, object), phases[gang.phase],
                  gang.phase < GANG_PAUSED ? gang.queue : "-", scripted_job_running(job),
                  record.retries + json_int(object, "status.failed", 0), run.evictions[index]);
    state->gpu_seconds[index] = gpu_clock_read(gang.clock, wire.now) / 1000;
    state->has_finished[index] = gang.phase == GANG_FINISHED;
    job_record_clear(&record);
}

static void describe(struct state *state)
{
    struct buffer out = {0};

    for (size_t i = 0; i < run.history.job_count; i++)
        describe_job(i, &out, state);
    buffer_printf(&out, "a uses %" PRId64 ", b uses %" PRId64 "\n", process_gpus_used("root.a"),
                  process_gpus_used("root.b"));
    snprintf(state->text, sizeof(state->text), "%s", out.data);
    buffer_clear(&out);
    if (run.traces)
        print_message("%s", state->text);
}

/* Each restart may put off a start or a stop, of up to 8 GPUs, by its length and a tick. */
static void compare(const struct state *state, const struct state *straight, int restarts)
{
    assert_string_equal(state->text, straight->text);
    for (size_t i = 0; i < run.history.job_count; i++) {
        const struct scripted_job *job = &run.history.jobs[i];
        double error = state->gpu_seconds[i] - straight->gpu_seconds[i];
        /* Bare pods that vanish while muster is down take their record with them. */
        bool is_explained =
            job->has_lost_times || (job->kind == &pod_kind && state->has_finished[i] && error < 0);

        if (!is_explained && fabs(error) > 8 * 50 * MIN(restarts, 4) + 8)
            fail_msg("j%zu has %.0f GPU-seconds, and %.0f with no restart", i,
                     state->gpu_seconds[i], straight->gpu_seconds[i]);
    }
}

static double usage_error(const char *queue)
{
    double error = process_usage(queue).used;

    assert_float_equal(past_sum_spent(process_past(queue), PERIOD_MONTH) / SECOND_MS, error, 1);
    for (size_t i = 0; i < run.history.job_count; i++) {
        if (text_equal(run.history.jobs[i].queue, queue))
            error -= pod_times_total(run.history.jobs[i].name);
    }
    return error;
}

/* Reported use follows the pods' own times exactly, unless one vanishes around a restart. It may
 * then be out by the time that muster was down, and lack the last minute. */
static void check_usage(bool has_restarted)
{
    static const char *const queues[] = {"root.a", "root.b"};
    int unsure_gpus = POD_GPUS * pod_times_take_departures() * has_restarted;

    for (size_t i = 0; i < ARRAY_LEN(queues); i++) {
        double error = usage_error(queues[i]) - run.usage_errors[i];

        if (error > unsure_gpus * (DOWN_MOST_MS + SECOND_MS) / 1000.0 + 0.5 ||
            error < -unsure_gpus * (DOWN_MOST_MS + 80 * SECOND_MS) / 1000.0 - 0.5)
            fail_msg("the use of %s has gone wrong by %.0f GPU-seconds", queues[i], error);
        run.usage_errors[i] += error;
    }
}

static enum kill choose_kill(struct random *kills)
{
    enum kill how = kills ? (enum kill)random_below(kills, KILL_AFTER + 1) : KILL_NONE;

    return how && run.history.has_ties ? KILL_AFTER : how;
}

/* `kills` is NULL for the run with none. */
static void take_move(int number, struct random *kills)
{
    const struct move *move = number < MOVES ? history_choose(&run.history) : NULL;
    int64_t down_ms = kills ? (int64_t)random_below(kills, DOWN_MOST_MS) : 0;
    enum kill how = choose_kill(kills);
    int64_t end = START_TIME + (number + 2) * MOVE_MS;
    int starts = process_starts();

    if (how == KILL_BEFORE)
        process_kill(down_ms);
    if (how == KILL_MIDWAY)
        wire.writes_left = 1 + (int)random_below(kills, 12);
    if (run.traces)
        print_message("move %d, kill %d: %s\n", number, how, move ? move->name : "wind up");
    if (move)
        history_make(&run.history, move);
    else
        history_wind_up(&run.history);
    process_run(MOVE_MS / 2, down_ms);
    wire.writes_left = -1;
    if (how == KILL_AFTER)
        process_kill(down_ms);
    process_run(end - wire.now, 0);
    check_usage(process_starts() != starts);
}

static void play(struct random *kills)
{
    bool has_ties = run.seed % 3 == 0;
    int starts = process_starts() + 1;
    struct state state = {0};

    wire = (struct wire){.now = START_TIME, .races = has_ties ? NULL : kills, .writes_left = -1};
    memset(run.evictions, 0, sizeof(run.evictions));
    memset(run.usage_errors, 0, sizeof(run.usage_errors));
    memset(run.is_evicted, 0, sizeof(run.is_evicted));
    store_clear();
    pod_times_clear();
    process_kill(0);
    history_begin(&run.history, run.seed, has_ties);
    process_run(MOVE_MS, 0);
    for (int number = 0; number < MOVES; number++) {
        take_move(number, kills);
        describe(kills ? &state : &run.straight[number]);
        if (kills)
            compare(&state, &run.straight[number], process_starts() - starts);
    }
    for (int number = MOVES; kills && (number < MOVES + NODES_MAX || process_gpus_used("root") > 0);
         number++) {
        assert_in_range(number, MOVES, 2 * MOVES);
        take_move(number, kills);
        describe(&state);
    }
    process_kill(0);
    for (size_t i = 0; !kills && i < JOBS_MAX; i++)
        run.all_evictions += run.evictions[i];
}

static void play_both_ways(uint64_t seed)
{
    run.seed = seed;
    play(NULL);
    play(&(struct random){~seed});
    store_clear();
    pod_times_clear();
}

static void test_restarts_change_nothing(void **state)
{
    uint64_t first = check_setting("MUSTER_FIRST_SEED", 1);
    uint64_t count = check_setting("MUSTER_SEEDS", 60);

    (void)state;
    for (uint64_t seed = first; seed < first + count; seed++)
        play_both_ways(seed);
    print_message("%d restarts, %d evictions\n", process_starts() - 2 * (int)count,
                  run.all_evictions);
    assert_true(count < 60 || run.all_evictions > 0);
}

static void test_histories_that_have_found_faults(void **state)
{
    static const uint64_t seeds[] = {
        1489, /* an outage in a launch, and a limit that ends just before a window */
        1678, /* a pod that vanishes at one restart, and a second restart */
        4657, /* an outage between two admissions, whose protection then ends at different times */
        4889, /* a kill between two evictions, of which the second frees enough for both */
        6307, /* a kill between the marks on an array's evicted pods */
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(seeds) && !getenv("MUSTER_FIRST_SEED"); i++)
        play_both_ways(seeds[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_restarts_change_nothing),
                                       cmocka_unit_test(test_histories_that_have_found_faults)};

    run.traces = getenv("MUSTER_TRACE");
    log_set_level(run.traces ? LOG_LEVEL_INFO : LOG_LEVEL_ERROR);
    store_observer = observe;

    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    if (failed)
        fprintf(stderr, "Replay with MUSTER_FIRST_SEED=%" PRIu64 " MUSTER_SEEDS=1 MUSTER_TRACE=1\n",
                run.seed);
    return failed;
}
