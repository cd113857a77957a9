/* Run-time limits, windows and dependencies. The world's clock starts at 2027-01-15T08:00:00Z. */
#include "tests/unit/sched/world.h"

#include <stdio.h>

#include "config/queues.h"
#include "sched/preview.h"

#define GANG(pods) .parts = {{.count = (pods), .gpus = 8}}
#define IN_A(pods) .queue = "root.a", GANG(pods)
#define IN_B(pods) .queue = "root.b", GANG(pods)
#define TWO_QUEUES "{name: a}, {name: b}"
#define WINDOW(start, end, rest) \
    "{name: w, start: 2027-01-15T" start ":00Z, end: 2027-01-15T" end ":00Z, " rest "}"
#define WINDOWS(...) "windows: [" __VA_ARGS__ "]"
#define NODE_0 "nodeselector: {kubernetes.io/hostname: node-0}"
#define SUBMIT(...) world_submit(world, (struct job){__VA_ARGS__})

static struct world *begin(void **state, int nodes, const char *queues, const char *settings)
{
    struct world *world = *state;

    world_add_machines(world, nodes, (struct machine){.gpus = 8});
    world_configure(world, queues, settings);
    return world;
}

static void assert_runs_for(struct world *world, const struct job *job, int64_t ms)
{
    world_wait(world, ms - 1);
    assert_int_equal(job_status(world, job).phase, GANG_RUNNING);
    world_wait(world, 1);
    assert_int_equal(job->outcome, GANG_FAILED);
}

static const char *node_of(const struct world *world, const struct job *job)
{
    return world_find_pod(world, job, 0, 0)->facts.node->name;
}

static int64_t time_to_start(struct world *world, const struct job *job)
{
    struct forecast forecast;

    assert_true(sched_forecast(world->sched, job->name, true, &forecast));
    return forecast.start ? forecast.start - world->now : 0;
}

/* ---- Limits ---- */

#define LIMITED "{name: a, properties: {runtime.default: 1h, runtime.max: 4h}}, {name: b}"

static void test_a_job_gets_its_own_limit_or_the_default_and_at_most_the_maximum(void **state)
{
    struct world *world = begin(state, 6, LIMITED, NULL);
    const struct job *silent = SUBMIT(IN_A(1));
    const struct job *own = SUBMIT(IN_A(1), .runtime = 2 * HOUR_MS, .limit = 2 * HOUR_MS);
    const struct job *dodger = SUBMIT(IN_A(1), .runtime = MINUTE_MS, .limit = 99 * HOUR_MS);
    const struct job *estimate = SUBMIT(IN_A(1), .runtime = MINUTE_MS);
    const struct job *server = SUBMIT(IN_A(1), .is_endless = true);
    const struct job *routed = SUBMIT(IN_A(1), .never_victim = true);

    assert_runs_for(world, silent, HOUR_MS);
    assert_int_equal(routed->outcome, GANG_FAILED);
    assert_runs_for(world, own, HOUR_MS);
    assert_runs_for(world, dodger, 2 * HOUR_MS);
    assert_int_equal(estimate->outcome, GANG_FAILED);
    world_wait(world, 100 * HOUR_MS);
    assert_int_equal(job_bound(world, server), 1);
}

static void test_a_job_that_declares_more_than_the_maximum_waits(void **state)
{
    struct world *world = begin(state, 1, LIMITED, NULL);
    const struct job *job = SUBMIT(IN_A(1), .runtime = 5 * HOUR_MS);

    world_settle(world);
    assert_waits(world, job, REASON_EXCEEDS_QUEUE,
                 "run for 4h (runtime.max), and the job declares 5h");
    world_configure(world, "{name: a, properties: {runtime.max: 5h}}", NULL);
    assert_runs_for(world, job, 5 * HOUR_MS);
}

static void test_a_new_limit_spares_jobs_that_run(void **state)
{
    struct world *world = begin(state, 3, LIMITED, NULL);
    const struct job *limited = SUBMIT(IN_A(1));
    const struct job *unlimited = SUBMIT(IN_B(1));

    world_settle(world);
    world_configure(
        world, "{name: a, properties: {runtime.max: 1m}}, {name: b, properties: {runtime.max: 1m}}",
        NULL);
    world_restart(world);
    assert_runs_for(world, SUBMIT(IN_B(1)), MINUTE_MS);
    assert_runs_for(world, limited, 59 * MINUTE_MS);
    assert_int_equal(job_bound(world, unlimited), 1);
}

static void test_time_run_is_kept_through_a_pause_and_a_restart(void **state)
{
    struct world *world = begin(state, 1, LIMITED, NULL);
    struct job *job = SUBMIT(IN_A(1));

    world_settle(world);
    /* No run has seen this time pass. */
    world->now += 40 * MINUTE_MS;
    job->intent = GANG_PAUSE;
    world_report_job(world, job);
    world_wait(world, 9 * HOUR_MS);
    world_restart(world);
    job->intent = GANG_RUN;
    world_report_job(world, job);
    assert_runs_for(world, job, 20 * MINUTE_MS);
}

static void test_a_launch_that_fails_costs_no_time(void **state)
{
    struct world *world = begin(state, 1, LIMITED, NULL);
    const struct job *job = SUBMIT(IN_A(1));

    world->scheduler_down = true;
    while (job_status(world, job).setbacks < 3)
        world_wait(world, SECOND_MS);
    world->scheduler_down = false;
    while (!job_bound(world, job))
        world_wait(world, 100);
    assert_runs_for(world, job, job_status(world, job).admitted_at + HOUR_MS - world->now);
}

static void test_limits_give_estimates_and_backfill(void **state)
{
    struct world *world = begin(state, 2, LIMITED, NULL);

    SUBMIT(IN_A(1), .runtime = 3 * HOUR_MS);
    world_settle(world);

    const struct job *large = SUBMIT(IN_A(2));

    world_wait(world, 10 * MINUTE_MS);

    const struct job *unknown = SUBMIT(IN_B(1));
    const struct job *small = SUBMIT(IN_A(1));

    world_settle(world);
    assert_int_equal(job_bound(world, small), 1);
    assert_int_equal(job_bound(world, unknown), 0);
    assert_int_equal(time_to_start(world, large), 170 * MINUTE_MS);
}

/* ---- Windows ---- */

static void test_before_a_window_each_job_goes_by_what_it_declares(void **state)
{
    struct world *world = begin(state, 2, TWO_QUEUES, WINDOWS(WINDOW("10:00", "11:00", NODE_0)));
    const struct job *silent = SUBMIT(IN_A(1));
    const struct job *slow = SUBMIT(IN_A(1), .runtime = 2 * HOUR_MS + 1);
    struct job *quick = SUBMIT(IN_A(1), .runtime = 2 * HOUR_MS);

    world_settle(world);
    assert_string_equal(node_of(world, silent), "node-1");
    assert_string_equal(node_of(world, quick), "node-0");
    world_wait(world, HOUR_MS);
    world_finish(world, quick);
    world_wait(world, MINUTE_MS);
    assert_waits(world, slow, REASON_WINDOW,
                 "for maintenance from 2027-01-15T10:00:00Z until 2027-01-15T11:00:00Z. A job may "
                 "start there if it declares a run time of up to 59m");
    assert_int_equal(time_to_start(world, slow), 119 * MINUTE_MS);
    world_wait(world, 119 * MINUTE_MS);
    assert_int_equal(job_bound(world, slow), 1);
    assert_int_equal(world->evictions, 0);
}

static void test_a_job_with_no_end_is_requeued_in_time_whatever_it_asks(void **state)
{
    struct world *world = begin(state, 1, "{name: a, properties: {preemption.policy: disabled}}",
                                WINDOWS(WINDOW("10:00", "11:00", "")));
    const struct job *job = SUBMIT(IN_A(1), .last_victim = true);

    world_wait(world, 109 * MINUTE_MS);
    assert_int_equal(job_bound(world, job), 1);
    world_restart(world);
    world_wait(world, 11 * MINUTE_MS);
    assert_waits(world, job, REASON_WINDOW, "Last attempt: made way for the window w");
    assert_int_equal(job->memory.setbacks.failures, 0);
    assert_string_equal(world->window_notice,
                        "The window w keeps 1 node until 2027-01-15T11:00:00Z");
    assert_false(world->window_warned);
    world_wait(world, HOUR_MS);
    assert_int_equal(job_bound(world, job), 1);
}

static void test_a_job_that_overruns_into_a_window_is_requeued_once(void **state)
{
    struct world *world = begin(state, 2, TWO_QUEUES, WINDOWS(WINDOW("10:00", "11:00", "")));
    const struct job *liar = SUBMIT(IN_A(1), .runtime = SECOND_MS);
    const struct job *tight = SUBMIT(IN_A(1), .runtime = 119 * MINUTE_MS);

    world_wait(world, 119 * MINUTE_MS);
    assert_int_equal(job_bound(world, liar), 0);
    assert_int_equal(job_bound(world, tight), 1);
    world->kubelets_stall = true;
    world_wait(world, SECOND_MS);
    assert_int_equal(job_status(world, tight).evict_by, world->now + 54 * SECOND_MS);
    assert_int_equal(liar->evictions + tight->evictions, 2);
}

static void test_the_start_names_what_may_not_be_evicted(void **state)
{
    struct world *world = begin(state, 1, TWO_QUEUES, WINDOWS(WINDOW("10:00", "11:00", "")));

    world_add_stranger(world, world->machines.items[0], (struct part){.cpu = 1});

    const struct job *routed = SUBMIT(IN_A(1), .never_victim = true);

    world_wait(world, 2 * HOUR_MS - 1);
    assert_string_equal(world->window_notice, "");
    world_wait(world, 1);
    assert_int_equal(job_bound(world, routed), 1);
    assert_contains(world->window_notice, "still there: ns/pod-1 on node-0, ns/pod-0 on node-0");
    assert_true(world->window_warned);
}

static void test_a_repeating_window_keeps_its_nodes_for_its_queues(void **state)
{
    struct world *world =
        begin(state, 1, TWO_QUEUES, WINDOWS(WINDOW("10:00", "11:00", "every: 24h, queues: [b]")));
    const struct job *other = SUBMIT(IN_A(1));

    for (int day = 0; day < 3; day++) {
        world_wait(world, HOUR_MS);

        struct job *owner = SUBMIT(IN_B(1));

        world_settle(world);
        assert_int_equal(time_to_start(world, owner), HOUR_MS);
        world_wait(world, HOUR_MS);
        assert_int_equal(job_bound(world, owner), 1);
        world_finish(world, owner);
        world_wait(world, MINUTE_MS);
        assert_waits(world, other, REASON_WINDOW, "for root.b from");
        world_wait(world, 22 * HOUR_MS - MINUTE_MS);
        assert_int_equal(job_bound(world, other), 1);
    }
}

static void test_a_queue_uses_the_nodes_that_are_kept_for_it_first(void **state)
{
    struct world *world =
        begin(state, 3, TWO_QUEUES,
              WINDOWS(WINDOW("07:00", "11:00",
                             "queues: [b], nodeselector: kubernetes.io/hostname=node-1")));
    const struct job *owner = SUBMIT(IN_B(1));

    world_settle(world);
    assert_string_equal(node_of(world, owner), "node-1");
}

static void test_a_job_too_long_for_any_gap_starts_all_the_same(void **state)
{
    struct world *world = begin(
        state, 2, TWO_QUEUES,
        WINDOWS(WINDOW("10:00", "11:00", "every: 24h") ", {name: x, start: 2027-01-15T22:00Z, end: "
                                                       "2027-01-15T23:00Z, every: 24h}"));
    const struct job *fits_later = SUBMIT(IN_A(1), .runtime = 11 * HOUR_MS);
    const struct job *never_fits = SUBMIT(IN_A(1), .runtime = 12 * HOUR_MS);

    world_settle(world);
    assert_waits(world, fits_later, REASON_WINDOW, "The window w");
    assert_int_equal(job_bound(world, never_fits), 1);
}

static void test_an_elastic_job_loses_only_its_members_there(void **state)
{
    struct world *world = begin(state, 3, TWO_QUEUES, WINDOWS(WINDOW("10:00", "11:00", NODE_0)));
    const struct job *job =
        SUBMIT(.queue = "root.a", .parts = {{.count = 3, .required = 1, .gpus = 8}});

    world_wait(world, HOUR_MS);
    assert_int_equal(job_bound(world, job), 3);
    world_wait(world, HOUR_MS);
    assert_int_equal(job_bound(world, job), 2);
    world_wait(world, HOUR_MS);
    assert_int_equal(job_bound(world, job), 3);
    assert_int_equal(job_status(world, job).attempt, 1);
}

static void test_a_reservation_keeps_off_nodes_that_will_be_closed_when_they_are_free(void **state)
{
    struct world *world = begin(state, 3, TWO_QUEUES, WINDOWS(WINDOW("11:00", "23:00", NODE_0)));
    struct job *running[3];

    for (int i = 0; i < 3; i++) {
        running[i] = SUBMIT(IN_A(1), .runtime = (i + 2) * HOUR_MS);
        world_settle(world);
    }
    assert_string_equal(node_of(world, running[0]), "node-0");
    world_finish(world, running[1]);

    const struct job *large = SUBMIT(IN_A(2), .runtime = 2 * HOUR_MS);

    world_wait(world, 10 * MINUTE_MS);

    const struct job *small = SUBMIT(IN_A(1), .runtime = 3 * HOUR_MS);

    world_settle(world);
    assert_int_equal(large->memory.reservation.until, large->queued_at + 4 * HOUR_MS);
    assert_int_equal(time_to_start(world, large), 230 * MINUTE_MS);
    assert_int_equal(job_bound(world, small), 1);
}

/* Each small job outlasts a window, so the gang starts only if it keeps its room through one. */
static void test_a_gang_that_needs_a_windows_nodes_is_not_starved(void **state)
{
    struct world *world = begin(
        state, 3, TWO_QUEUES, WINDOWS(WINDOW("10:00", "11:00", "every: 4h, queues: [b], " NODE_0)));

    SUBMIT(IN_A(1), .runtime = 7 * HOUR_MS, .limit = 7 * HOUR_MS);
    world_settle(world);

    const struct job *large = SUBMIT(IN_A(3), .runtime = 2 * HOUR_MS);
    int hours = 0;

    for (; hours < 24 && !job_bound(world, large); hours++) {
        struct job *owner = hours == 2 ? SUBMIT(IN_B(1)) : NULL;

        world_wait(world, 30 * MINUTE_MS);
        if (owner) {
            assert_string_equal(node_of(world, owner), "node-0");
            world_finish(world, owner);
        }
        SUBMIT(IN_A(1), .runtime = 7 * HOUR_MS, .limit = 7 * HOUR_MS);
        world_wait(world, 30 * MINUTE_MS);
    }
    assert_int_equal(hours, 7);
}

static void test_no_room_stands_idle_for_a_gang_that_a_long_window_keeps_out(void **state)
{
    struct world *world = begin(state, 2, TWO_QUEUES, WINDOWS(WINDOW("07:00", "23:00", NODE_0)));
    const struct job *large = SUBMIT(IN_A(2));

    world_wait(world, HOUR_MS);

    const struct job *small = SUBMIT(IN_A(1));

    world_settle(world);
    assert_int_equal(job_bound(world, small), 1);
    assert_false(large->memory.reservation.stands);
}

#define PREEMPTING                                                                            \
    "{name: a, properties: {preemption.delay: 1s}, resources: {guaranteed: {nvidia.com/gpu: " \
    "8}}}, {name: b}"

static void test_nobody_is_evicted_for_room_that_closes_before_it_is_free(void **state)
{
    struct world *world =
        begin(state, 1, PREEMPTING, WINDOWS(WINDOW("10:00", "11:00", "queues: [b]")));
    const struct job *victim = SUBMIT(IN_B(1));

    world_wait(world, 55 * MINUTE_MS);
    world->kubelets_stall = true;

    const struct job *preemptor = SUBMIT(IN_A(1), .runtime = HOUR_MS);

    world_wait(world, 124 * MINUTE_MS);
    assert_int_equal(victim->evictions, 0);
    world->kubelets_stall = false;
    world_wait(world, 2 * MINUTE_MS);
    assert_int_equal(job_bound(world, preemptor), 1);
}

static void test_a_preemptor_then_takes_its_victims_elsewhere(void **state)
{
    struct world *world =
        begin(state, 2, PREEMPTING, WINDOWS(WINDOW("10:00", "11:00", "queues: [b], " NODE_0)));
    const struct job *easiest = SUBMIT(IN_B(1));

    world_settle(world);
    assert_string_equal(node_of(world, easiest), "node-0");
    SUBMIT(IN_B(1), .last_victim = true);
    world_wait(world, 55 * MINUTE_MS);

    const struct job *preemptor = SUBMIT(IN_A(1), .runtime = HOUR_MS);

    world_wait(world, MINUTE_MS);
    assert_int_equal(easiest->evictions, 0);
    assert_string_equal(node_of(world, preemptor), "node-1");
}

/* ---- Dependencies ---- */

static void test_a_success_counts_after_its_job_is_deleted_and_through_a_restart(void **state)
{
    struct world *world = begin(state, 2, TWO_QUEUES, NULL);
    struct job *first = SUBMIT(IN_A(1));
    const struct job *last = SUBMIT(IN_A(2), .after_jobs = "tfjob/job-0,tfjob/job-2");

    world_wait(world, HOUR_MS);

    struct job *second = SUBMIT(IN_A(1));

    world_settle(world);
    assert_int_equal(job_bound(world, second), 1);
    assert_waits(world, last, REASON_DEPENDENCY,
                 "tfjob/job-0, which has not succeeded yet. It also waits for 1 more job.");
    world_finish(world, first);
    first->deleted = true;
    world_report_job(world, first);
    world_settle(world);
    world_restart(world);
    assert_waits(world, last, REASON_DEPENDENCY, "tfjob/job-2, which has not succeeded yet.");
    world_finish(world, second);
    assert_int_equal(job_bound(world, last), 2);
}

static void test_failed_and_missing_dependencies_are_said(void **state)
{
    struct world *world = begin(state, 2, LIMITED, NULL);
    struct job *failing = SUBMIT(IN_A(1));
    const struct job *next = SUBMIT(IN_A(1), .after_jobs = "tfjob/job-0");
    const struct job *stranger = SUBMIT(IN_A(1), .namespace = "other", .after_jobs = "tfjob/job-0");

    world_wait(world, HOUR_MS);
    assert_waits(world, next, REASON_DEPENDENCY, "tfjob/job-0, which has failed");
    assert_waits(world, stranger, REASON_DEPENDENCY, "tfjob/job-0, which is missing");
    failing->deleted = true;
    world_report_job(world, failing);
    world_settle(world);
    assert_waits(world, next, REASON_DEPENDENCY, "tfjob/job-0, which is missing");
}

static void test_each_job_of_a_circle_says_so_until_it_is_broken(void **state)
{
    struct world *world = begin(state, 1, TWO_QUEUES, NULL);
    struct job *jobs[4];

    for (int i = 0; i < 4; i++) {
        struct job job = {IN_A(1)};

        snprintf(job.after_jobs, sizeof(job.after_jobs), "tfjob/job-%d", (i + 1) % 3);
        jobs[i] = world_submit(world, job);
        world_settle(world);
    }
    for (int i = 0; i < 4; i++)
        assert_waits(world, jobs[i], REASON_DEPENDENCY, i < 3 ? "circular" : "not succeeded yet");
    jobs[2]->after_jobs[0] = '\0';
    world_report_job(world, jobs[2]);
    world_settle(world);
    assert_int_equal(job_bound(world, jobs[2]), 1);
    assert_waits(world, jobs[0], REASON_DEPENDENCY, "not succeeded yet");
}

static void test_a_job_starts_at_its_time_and_not_before(void **state)
{
    struct world *world = begin(state, 1, TWO_QUEUES, NULL);
    const struct job *job = SUBMIT(IN_A(1), .not_before = world->now + HOUR_MS);

    world_wait(world, HOUR_MS - 1);
    assert_waits(world, job, REASON_NOT_BEFORE, "before 2027-01-15T09:00:00Z");
    world_wait(world, 1);
    assert_int_equal(job_bound(world, job), 1);
}

struct question {
    struct sched *sched;
    enum reason reason;
};

static void ask(const struct gang_spec *spec, void *context)
{
    struct question *question = context;
    struct what_if result;

    sched_what_if(question->sched, spec, &result);
    question->reason = result.reason;
    what_if_clear(&result);
}

static enum reason what_if(const struct world *world, struct job job)
{
    struct question question = {world->sched, REASON_NONE};

    world_with_spec(&job, ask, &question);
    return question.reason;
}

static void test_what_if_knows_all_of_it(void **state)
{
    struct world *world = begin(state, 1, LIMITED, WINDOWS(WINDOW("10:00", "11:00", "")));

    world_settle(world);
    assert_int_equal(what_if(world, (struct job){IN_A(1)}), REASON_NONE);
    assert_int_equal(what_if(world, (struct job){IN_A(1), .runtime = 3 * HOUR_MS}), REASON_WINDOW);
    assert_int_equal(what_if(world, (struct job){IN_A(1), .runtime = 5 * HOUR_MS}),
                     REASON_EXCEEDS_QUEUE);
    assert_int_equal(what_if(world, (struct job){IN_A(1), .after_jobs = "job/x"}),
                     REASON_DEPENDENCY);
    assert_int_equal(what_if(world, (struct job){IN_A(1), .not_before = world->now + 1}),
                     REASON_NOT_BEFORE);
}

static void put_and_drop(const struct gang_spec *spec, void *sched)
{
    sched_put_gang(sched, spec);
    sched_drop_gang(sched, spec->uid);
}

static void test_only_the_latest_deleted_successes_are_kept(void **state)
{
    struct world *world = begin(state, 1, TWO_QUEUES, NULL);
    struct job job = {IN_A(1), .intent = GANG_FINISH, .outcome = GANG_SUCCEEDED};

    for (int i = 0; i <= 10000; i++) {
        snprintf(job.name, sizeof(job.name), "old-%d", i);
        world_with_spec(&job, put_and_drop, world->sched);
    }
    world_settle(world);
    assert_int_equal(what_if(world, (struct job){IN_A(1), .after_jobs = "tfjob/old-0"}),
                     REASON_DEPENDENCY);
    assert_int_equal(what_if(world, (struct job){IN_A(1), .after_jobs = "tfjob/old-1"}),
                     REASON_NONE);
}

static void note_effect(void *context, const struct effect *effect)
{
    static const char *const names[] = {"admitted", "evicted", "over", "blocked"};

    buffer_printf(context, "%s %s: %s\n", effect->uid, names[effect->kind],
                  effect->why ? effect->why : "");
}

/* The preview spoils the scheduler, so another takes over. */
static void assert_previews(struct world *world, const char *settings, const char *properties,
                            const char *want)
{
    char *text = xasprintf("partitions: [{name: default, %s queues: [{name: root, submitacl: '*', "
                           "queues: [{name: a, properties: {%s}}]}]}]",
                           settings, properties);
    struct buffer effects = {0};

    sched_preview(world->sched,
                  &(struct preview_request){queues_parse(text, strlen(text), NULL, NULL),
                                            world->now, 9, note_effect, &effects});
    if (want)
        assert_contains(buffer_text(&effects), want);
    else
        assert_string_equal(buffer_text(&effects), "");
    world_restart(world);
    world_settle(world);
    buffer_clear(&effects);
    free(text);
}

static void test_the_preview_shows_whom_a_limit_would_block_or_admit(void **state)
{
    struct world *world = begin(state, 2, LIMITED, NULL);

    SUBMIT(IN_A(1));
    SUBMIT(IN_A(1), .runtime = 5 * HOUR_MS);
    world_wait(world, 30 * MINUTE_MS);
    assert_previews(world, "", "runtime.max: 1m", NULL);
    assert_previews(world, "", "runtime.max: 5h", "job-1 admitted");
    SUBMIT(IN_A(2), .runtime = 3 * HOUR_MS);
    world_settle(world);
    assert_previews(world, "", "runtime.max: 2h",
                    "job-2 blocked: Queue root.a lets a job run for 2h");
}

static void test_the_preview_shows_whom_a_window_would_evict_or_block(void **state)
{
    struct world *world = begin(state, 2, "{name: a, resources: {max: {nvidia.com/gpu: 8}}}", NULL);

    SUBMIT(IN_A(1));
    SUBMIT(IN_A(1), .runtime = 3 * HOUR_MS);
    world_settle(world);
    assert_previews(world, WINDOWS(WINDOW("10:00", "11:00", "")) ",", "",
                    "job-1 blocked: The window w");
    assert_previews(world, WINDOWS(WINDOW("08:05", "11:00", "")) ",", "",
                    "job-0 evicted: made way for the window w");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_a_job_gets_its_own_limit_or_the_default_and_at_most_the_maximum),
        WORLD_TEST(test_a_job_that_declares_more_than_the_maximum_waits),
        WORLD_TEST(test_a_new_limit_spares_jobs_that_run),
        WORLD_TEST(test_time_run_is_kept_through_a_pause_and_a_restart),
        WORLD_TEST(test_a_launch_that_fails_costs_no_time),
        WORLD_TEST(test_limits_give_estimates_and_backfill),
        WORLD_TEST(test_before_a_window_each_job_goes_by_what_it_declares),
        WORLD_TEST(test_a_job_with_no_end_is_requeued_in_time_whatever_it_asks),
        WORLD_TEST(test_a_job_that_overruns_into_a_window_is_requeued_once),
        WORLD_TEST(test_the_start_names_what_may_not_be_evicted),
        WORLD_TEST(test_a_repeating_window_keeps_its_nodes_for_its_queues),
        WORLD_TEST(test_a_queue_uses_the_nodes_that_are_kept_for_it_first),
        WORLD_TEST(test_a_job_too_long_for_any_gap_starts_all_the_same),
        WORLD_TEST(test_an_elastic_job_loses_only_its_members_there),
        WORLD_TEST(test_a_reservation_keeps_off_nodes_that_will_be_closed_when_they_are_free),
        WORLD_TEST(test_a_gang_that_needs_a_windows_nodes_is_not_starved),
        WORLD_TEST(test_no_room_stands_idle_for_a_gang_that_a_long_window_keeps_out),
        WORLD_TEST(test_nobody_is_evicted_for_room_that_closes_before_it_is_free),
        WORLD_TEST(test_a_preemptor_then_takes_its_victims_elsewhere),
        WORLD_TEST(test_a_success_counts_after_its_job_is_deleted_and_through_a_restart),
        WORLD_TEST(test_failed_and_missing_dependencies_are_said),
        WORLD_TEST(test_each_job_of_a_circle_says_so_until_it_is_broken),
        WORLD_TEST(test_a_job_starts_at_its_time_and_not_before),
        WORLD_TEST(test_what_if_knows_all_of_it),
        WORLD_TEST(test_only_the_latest_deleted_successes_are_kept),

        WORLD_TEST(test_the_preview_shows_whom_a_limit_would_block_or_admit),
        WORLD_TEST(test_the_preview_shows_whom_a_window_would_evict_or_block),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
