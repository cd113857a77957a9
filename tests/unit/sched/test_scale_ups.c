/* Scale-ups against the rest of the core: guarantees, reservations, budgets, windows and records.
 * tests/unit/restart/test_scale_up.c follows them from end to end. */
#include "base/atom.h"
#include "base/instant.h"
#include "base/text.h"
#include "tests/unit/sched/autoscaler.h"

#define MAX_GPUS(count) "resources: {max: {nvidia.com/gpu: " #count "}}"
#define OWED(count) "resources: {guaranteed: {nvidia.com/gpu: " #count "}}"
#define BUYS_NOTHING "properties: {autoscale.delay: 'off'}"
#define BOUNDED "{name: a, " MAX_GPUS(32) "}"
#define BOUNDED_AND_FIXED BOUNDED ", {name: b, " BUYS_NOTHING "}"

static struct world *begin(void **state, int nodes, const char *queues)
{
    struct world *world = *state;

    for (int i = 0; i < nodes; i++)
        autoscaler_add_node(world);
    world_set_autoscaling(world, true);
    world_configure(world, queues, NULL);
    world_wait(world, MINUTE_MS);
    return world;
}

/* Each member needs a whole node. Lets a minute pass, in which it may begin to ask. */
static struct job *submit_job(struct world *world, struct job job, int members)
{
    job.parts[0] = (struct part){.count = members, .gpus = 8};

    struct job *submitted = world_submit(world, job);

    world_wait(world, MINUTE_MS);
    return submitted;
}

static struct job *submit(struct world *world, const char *queue, int members)
{
    return submit_job(world, (struct job){.queue = queue}, members);
}

static void add_nodes(struct world *world, int count)
{
    for (int i = 0; i < count; i++)
        autoscaler_add_node(world);
    world_wait(world, MINUTE_MS);
}

#define assert_asks(world, job) assert_int_equal(job_scale_up(world, job), SCALE_UP_ASKING)
#define assert_does_not_ask(world, job) assert_int_equal(job_scale_up(world, job), SCALE_UP_NONE)

/* ---- Guarantees ---- */

static void test_a_guarantee_takes_back_room_that_a_borrower_holds(void **state)
{
    struct world *world = begin(state, 1, BOUNDED ", {name: b, " OWED(8) "}");
    struct job *borrower = submit(world, "root.a", 4);
    struct job *owner = submit(world, "root.b", 1);

    assert_int_equal(job_bound(world, owner), 1);
    assert_waits(world, borrower, REASON_NEVER_FITS, "its room went to");
}

static void test_a_guarantee_takes_quota_from_a_scale_up_and_a_running_job_together(void **state)
{
    struct world *world = begin(
        state, 1, "{name: t, " MAX_GPUS(16) ", queues: [{name: a}, {name: b, " OWED(16) "}]}");

    submit(world, "root.t.a", 1);
    assert_asks(world, submit(world, "root.t.a", 1));
    world_add_machines(world, 2, (struct machine){.gpus = 4});

    struct job *owner =
        world_submit(world, (struct job){.queue = "root.t.b", .parts = {{4, .gpus = 4}}});

    world_wait(world, MINUTE_MS);
    assert_int_equal(job_bound(world, owner), 4);
}

static void test_a_gang_asks_at_once_with_the_quota_of_its_like(void **state)
{
    struct world *world =
        begin(state, 0, "{name: t, " MAX_GPUS(8) ", queues: [{name: a}, {name: b, " OWED(8) "}]}");
    struct job *borrower = submit(world, "root.t.a", 1);

    assert_asks(world, submit(world, "root.t.b", 1));
    assert_does_not_ask(world, borrower);
}

static void test_no_scale_up_ends_for_a_gang_that_could_not_use_its_quota(void **state)
{
    struct world *world =
        begin(state, 0,
              "{name: t, " MAX_GPUS(8) ", queues: [{name: a}, {name: b, " OWED(8) ", " BUYS_NOTHING
                                                                                  "}]}");
    struct job *borrower = submit(world, "root.t.a", 1);

    /* Its members fit one by one, and not together. */
    world_add_machines(world, 1, (struct machine){.cpu = 4, .gpus = 4});
    world_submit(world, (struct job){.queue = "root.t.b",
                                     .parts = {{1, .cpu = 3, .gpus = 4}, {1, .cpu = 2}}});
    world_wait(world, MINUTE_MS);
    assert_asks(world, borrower);
}

static void test_asking_does_not_make_a_running_job_a_borrower(void **state)
{
    struct world *world =
        begin(state, 1, "{name: a, " OWED(8) "}, {name: b, " OWED(8) ", " BUYS_NOTHING "}");
    struct job *running =
        world_submit(world, (struct job){.queue = "root.a", .parts = {{1, .gpus = 8}}});

    world_settle(world);
    world_submit(world, (struct job){.queue = "root.a", .parts = {{1, .cpu = 64, .gpus = 8}}});
    world_wait(world, MINUTE_MS);
    submit(world, "root.b", 1);
    assert_int_equal(running->evictions, 0);
}

static void test_a_borrowers_reservation_does_not_keep_an_owner_from_asking(void **state)
{
    struct world *world =
        begin(state, 1,
              "{name: t, " MAX_GPUS(24) ", queues: [{name: a, properties: {reservation.delay: "
                                        "0s}}, {name: b, " OWED(16) "}]}");

    submit(world, "root.t.a", 1);
    submit(world, "root.t.a", 3);
    assert_does_not_ask(world, submit(world, "root.t.a", 1));
    assert_asks(world, submit(world, "root.t.b", 2));
}

static void test_a_gang_with_a_queued_request_still_reclaims_its_guarantee(void **state)
{
    autoscaler_use_queue(*state);

    struct world *world = begin(
        state, 1, "{name: a, properties: {preemption.min-runtime: 1h}}, {name: b, " OWED(8) "}");

    submit(world, "root.a", 1);

    struct job *owner = submit(world, "root.b", 1);

    sched_scale_up_queued(world->sched, owner->name, NULL);
    world_wait(world, 50 * MINUTE_MS);
    assert_asks(world, owner);
    world_wait(world, 10 * MINUTE_MS);
    assert_int_equal(job_bound(world, owner), 1);
}

static void test_judging_a_gang_that_may_not_borrow_leaves_no_trace(void **state)
{
    struct world *world = begin(state, 0, BOUNDED ", {name: b, " OWED(8) "}");

    submit_job(world, (struct job){.queue = "root.a", .never_borrows = true}, 1);
    assert_int_equal(sched_tree(world->sched)->capacity.len, 0);
}

/* ---- Reservations ---- */

static void test_a_reservation_does_not_take_the_new_nodes(void **state)
{
    struct world *world =
        begin(state, 3,
              BOUNDED ", {name: b, properties: {autoscale.delay: 'off', reservation.delay: 0s}}");

    submit_job(world, (struct job){.queue = "root.b", .runtime = DAY_MS}, 1);
    submit_job(world, (struct job){.queue = "root.b", .runtime = 2 * DAY_MS}, 1);
    submit(world, "root.b", 3);
    submit(world, "root.b", 1);

    struct job *asker = submit(world, "root.a", 2);

    /* The first node is seen in a run in which reservations are planned anew. */
    world_add_machines(world, 1, (struct machine){0});
    world_run(world);
    world->now += MINUTE_MS;
    add_nodes(world, 1);
    add_nodes(world, 1);
    assert_int_equal(job_bound(world, asker), 2);
}

static void test_a_gang_that_reserved_quota_asks_before_one_that_was_paused(void **state)
{
    struct world *world =
        begin(state, 1, "{name: a, " MAX_GPUS(32) ", properties: {reservation.delay: 0s}}");
    struct job *paused = submit(world, "root.a", 3);

    sched_scale_up_failed(world->sched, paused->name, "out of stock");

    struct job *running = submit(world, "root.a", 1);
    struct job *reserver =
        world_submit(world, (struct job){.queue = "root.a", .parts = {{4, .gpus = 8}}});

    world_submit(world, (struct job){.queue = "root.a", .parts = {{1, .gpus = 8}}});
    world_wait(world, 5 * MINUTE_MS);
    world_finish(world, running);
    world_wait(world, MINUTE_MS);
    assert_true(job_scale_up(world, reserver) || job_scale_up(world, paused));
}

static void test_no_quota_is_reserved_for_a_gang_that_could_never_ask(void **state)
{
    struct world *world =
        begin(state, 2, "{name: a, " MAX_GPUS(32) ", properties: {reservation.delay: 0s}}");

    world_set_quota(world, 16);
    submit(world, "root.a", 1);
    submit(world, "root.a", 4);
    assert_int_equal(job_bound(world, submit(world, "root.a", 1)), 1);
}

static void test_reserved_quota_is_let_go_with_the_autoscaler(void **state)
{
    struct world *world =
        begin(state, 2, "{name: a, " MAX_GPUS(32) ", properties: {reservation.delay: 0s}}");

    submit(world, "root.a", 1);
    submit(world, "root.a", 4);

    struct job *small = submit(world, "root.a", 1);

    assert_int_equal(job_bound(world, small), 0);
    world_set_autoscaling(world, false);
    world_wait(world, MINUTE_MS);
    assert_int_equal(job_bound(world, small), 1);
}

/* ---- What changes while it asks ---- */

static void test_a_spent_budget_ends_a_scale_up(void **state)
{
    struct world *world =
        begin(state, 1, "{name: a, " MAX_GPUS(32) ", properties: {budget.gpu-hours: 1}}");

    submit(world, "root.a", 1);

    struct job *job = submit(world, "root.a", 1);

    assert_asks(world, job);
    world_wait(world, 8 * MINUTE_MS);
    assert_does_not_ask(world, job);
    assert_int_equal(job_status(world, job).reason, REASON_OVER_BUDGET);
}

static void test_one_gang_goes_on_asking_when_the_maximum_is_lifted(void **state)
{
    struct world *world = begin(state, 0, BOUNDED);
    struct job *first = submit(world, "root.a", 1);
    struct job *second = submit(world, "root.a", 1);

    world_configure(world, "{name: a}", NULL);
    world_settle(world);
    assert_asks(world, first);
    assert_does_not_ask(world, second);
}

static void test_a_lowered_resource_quota_ends_the_latest_scale_up(void **state)
{
    struct world *world = begin(state, 0, BOUNDED);
    struct job *first = submit(world, "root.a", 1);
    struct job *second = submit(world, "root.a", 1);

    world_set_quota(world, 8);
    world_wait(world, MINUTE_MS);
    assert_asks(world, first);
    assert_does_not_ask(world, second);
}

/* For all nodes, for an hour. */
static void plan_maintenance(struct world *world, int64_t after_ms, const char *more)
{
    struct buffer text = {0};

    buffer_printf(&text, "windows: [{name: w, %s start: ", more);
    instant_format(&text, world->now + after_ms);
    buffer_puts(&text, ", end: ");
    instant_format(&text, world->now + after_ms + HOUR_MS);
    buffer_puts(&text, "}]");
    world_configure(world, BOUNDED, buffer_text(&text));
    buffer_clear(&text);
    world_settle(world);
}

static void test_a_new_window_ends_a_scale_up(void **state)
{
    struct world *world = begin(state, 0, BOUNDED);
    struct job *job = submit(world, "root.a", 1);

    plan_maintenance(world, 0, "");
    assert_does_not_ask(world, job);
}

static void test_a_gang_that_would_wait_out_a_daily_window_asks_after_it(void **state)
{
    struct world *world = begin(state, 0, BOUNDED);

    plan_maintenance(world, 2 * HOUR_MS, "every: 24h,");

    struct job *waits =
        submit_job(world, (struct job){.queue = "root.a", .runtime = 4 * HOUR_MS}, 1);
    struct job *too_long =
        submit_job(world, (struct job){.queue = "root.a", .runtime = 2 * DAY_MS}, 2);

    assert_does_not_ask(world, waits);
    assert_asks(world, too_long);
    world_wait(world, 3 * HOUR_MS);
    assert_asks(world, waits);
}

static void test_a_pod_that_never_stops_does_not_keep_a_gang_from_asking(void **state)
{
    struct world *world = begin(state, 1, BOUNDED);
    struct job *stuck = submit(world, "root.a", 1);

    world->kubelets_stall = true;
    stuck->deleted = true;
    world_report_job(world, stuck);

    struct job *job = submit(world, "root.a", 1);

    assert_does_not_ask(world, job);
    world_wait(world, 16 * MINUTE_MS);
    assert_asks(world, job);
}

/* ---- Once the nodes have come ---- */

static void test_nodes_that_came_while_it_was_down_go_to_the_gang(void **state)
{
    struct world *world = begin(state, 0, BOUNDED_AND_FIXED);
    struct job *small = submit_job(world, (struct job){.queue = "root.b", .priority = 1}, 1);
    struct job *job = submit(world, "root.a", 2);

    autoscaler_add_node(world);
    autoscaler_add_node(world);
    world->now += HOUR_MS;
    world_restart(world);
    world_wait(world, MINUTE_MS);
    assert_int_equal(job_bound(world, job), 2);
    assert_int_equal(job_bound(world, small), 0);
}

static void test_a_node_lost_at_the_last_moment_costs_the_gang_no_others(void **state)
{
    struct world *world = begin(state, 0, BOUNDED_AND_FIXED);
    struct job *job = submit(world, "root.a", 2);
    struct job *small = submit(world, "root.b", 1);
    struct machine *lost = autoscaler_add_node(world);

    autoscaler_add_node(world);
    world_settle(world);
    assert_int_equal(job_scale_up(world, job), SCALE_UP_CLOSING);
    lost->deleted = true;
    world_report_machine(world, lost);
    world_wait(world, MINUTE_MS);
    assert_asks(world, job);
    assert_int_equal(job_bound(world, small), 0);
}

static void test_a_launch_that_fails_on_new_nodes_is_followed_by_a_pause(void **state)
{
    struct world *world = begin(state, 0, BOUNDED);
    struct job *job = submit_job(world, (struct job){.queue = "root.a", .binds_fail = true}, 1);

    for (int minute = 0; minute < 4 * 60; minute++) {
        autoscaler_serve(world);
        world_wait(world, MINUTE_MS);
        VEC_EACH (machine, &world->machines)
            autoscaler_remove_if_idle(world, *machine);
    }
    assert_true(job->memory.attempt > 1);
    assert_in_range(world->scale_ups, 2, 8);
}

/* ---- Records ---- */

static void test_a_record_gives_no_more_time(void **state)
{
    struct world *world = begin(state, 0, BOUNDED);
    struct job *future = submit(world, "root.a", 1);
    struct job *queued = submit(world, "root.a", 2);

    future->memory.scale_up.since += 365 * DAY_MS;
    queued->memory.scale_up.is_queued = true;
    world_restart(world);
    world_wait(world, 16 * MINUTE_MS);
    assert_does_not_ask(world, future);
    assert_does_not_ask(world, queued);
}

static void test_one_jobs_record_does_not_put_off_anothers_deadline(void **state)
{
    struct world *world = begin(state, 0, BOUNDED_AND_FIXED);

    submit(world, "root.b", 1)->memory.reservation.since = world->now + 365 * DAY_MS;
    world_restart(world);

    struct job *job = submit(world, "root.a", 1);

    assert_asks(world, job);
    world_wait(world, 16 * MINUTE_MS);
    assert_does_not_ask(world, job);
}

static void test_a_record_pauses_other_gangs_for_hours_at_most(void **state)
{
    struct world *world = begin(state, 0, BOUNDED_AND_FIXED);

    submit(world, "root.b", 1)->memory.scale_up = (struct scale_up_memory){
        .failure = atom_get("forged"), .paused_until = world->now + 365 * DAY_MS};
    world_restart(world);

    struct job *job = submit(world, "root.a", 1);

    world_wait(world, 4 * HOUR_MS);
    assert_asks(world, job);
}

static void test_a_record_with_a_reservation_too_gets_only_a_hold(void **state)
{
    struct world *world = begin(state, 1, BOUNDED);

    submit(world, "root.a", 1);

    struct job *job = submit(world, "root.a", 2);

    job->memory.reservation.stands = true;
    world_restart(world);
    add_nodes(world, 2);
    assert_int_equal(job_bound(world, job), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_a_guarantee_takes_back_room_that_a_borrower_holds),
        WORLD_TEST(test_a_guarantee_takes_quota_from_a_scale_up_and_a_running_job_together),
        WORLD_TEST(test_a_gang_asks_at_once_with_the_quota_of_its_like),
        WORLD_TEST(test_no_scale_up_ends_for_a_gang_that_could_not_use_its_quota),
        WORLD_TEST(test_asking_does_not_make_a_running_job_a_borrower),
        WORLD_TEST(test_a_borrowers_reservation_does_not_keep_an_owner_from_asking),
        WORLD_TEST(test_a_gang_with_a_queued_request_still_reclaims_its_guarantee),
        WORLD_TEST(test_judging_a_gang_that_may_not_borrow_leaves_no_trace),
        WORLD_TEST(test_a_reservation_does_not_take_the_new_nodes),
        WORLD_TEST(test_a_gang_that_reserved_quota_asks_before_one_that_was_paused),
        WORLD_TEST(test_no_quota_is_reserved_for_a_gang_that_could_never_ask),
        WORLD_TEST(test_reserved_quota_is_let_go_with_the_autoscaler),
        WORLD_TEST(test_a_spent_budget_ends_a_scale_up),
        WORLD_TEST(test_one_gang_goes_on_asking_when_the_maximum_is_lifted),
        WORLD_TEST(test_a_lowered_resource_quota_ends_the_latest_scale_up),
        WORLD_TEST(test_a_new_window_ends_a_scale_up),
        WORLD_TEST(test_a_gang_that_would_wait_out_a_daily_window_asks_after_it),
        WORLD_TEST(test_a_pod_that_never_stops_does_not_keep_a_gang_from_asking),
        WORLD_TEST(test_nodes_that_came_while_it_was_down_go_to_the_gang),
        WORLD_TEST(test_a_node_lost_at_the_last_moment_costs_the_gang_no_others),
        WORLD_TEST(test_a_launch_that_fails_on_new_nodes_is_followed_by_a_pause),
        WORLD_TEST(test_a_record_gives_no_more_time),
        WORLD_TEST(test_one_jobs_record_does_not_put_off_anothers_deadline),
        WORLD_TEST(test_a_record_pauses_other_gangs_for_hours_at_most),
        WORLD_TEST(test_a_record_with_a_reservation_too_gets_only_a_hold),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
