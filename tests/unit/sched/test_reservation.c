/* Large gangs cannot starve, and who may pass them. */
#include "tests/unit/sched/world.h"

#define AT_ONCE "{name: a, properties: {reservation.delay: 0s}}"

static struct job *start(struct world *world, struct job job)
{
    job.queue = job.queue ? job.queue : "root.a";
    job.parts[0].count = job.parts[0].count ? job.parts[0].count : 1;
    job.parts[0].gpus = job.parts[0].gpus ? job.parts[0].gpus : 1;

    struct job *added = world_submit(world, job);

    world_settle(world);
    return added;
}

static struct job *start_small(struct world *world, int minutes)
{
    return start(world, (struct job){.runtime = minutes * MINUTE_MS});
}

/* Four jobs end after 10, 20, 30 and 40 minutes, and a gang of four waits. Returns at minute 10. */
static struct job *block_a_gang(struct world *world, bool declared)
{
    for (int i = 1; i <= 4; i++)
        start_small(world, declared ? 10 * i : 0);

    struct job *gang = start(world, (struct job){.parts = {{.count = 4}}});

    world_wait(world, 10 * MINUTE_MS);
    world_finish(world, world->jobs.items[0]);
    return gang;
}

static void finish_the_rest(struct world *world)
{
    for (int i = 1; i < 4; i++) {
        world_wait(world, 10 * MINUTE_MS);
        world_finish(world, world->jobs.items[i]);
    }
}

static void test_only_jobs_that_end_in_time_pass(void **state)
{
    struct world *world = *state;
    struct resources idle = {0};

    world_add_machines(world, 1, (struct machine){.gpus = 4});
    world_configure(world, AT_ONCE, NULL);

    struct job *gang = block_a_gang(world, true);
    struct job *undeclared = start_small(world, 0);
    struct job *too_long = start_small(world, 31);

    assert_waits(world, undeclared, REASON_RESERVED, "reserved for TFJob ns/job-4 in root.a");
    assert_waits(world, too_long, REASON_RESERVED, "a run time of up to 30m");
    sched_reserved_idle(world->sched, &idle);
    assert_int_equal(resources_get(&idle, RESOURCE_PHYSICAL_GPU), GPU_WHOLE);
    resources_clear(&idle);

    struct job *in_time = start_small(world, 30);

    assert_int_equal(job_bound(world, in_time), 1);
    finish_the_rest(world);
    world_finish(world, in_time);
    assert_int_equal(job_bound(world, gang), 4);
    assert_int_equal(world->evictions, 0);
}

static const struct starving_case {
    const char *name;
    const char *queues;
    int gpus;
    int quota;
    const char *small_queue;
    bool starts;
} starving_cases[] = {
    {"for nodes", "{name: a}", 4, 0, "root.a", true},
    {"for its queue's quota", "{name: a, resources: {max: {nvidia.com/gpu: 4}}}", 8, 0, "root.a",
     true},
    {"for a ResourceQuota", "{name: a}", 8, 4, "root.a", true},
    {"against another queue", "{name: a}, {name: b}", 4, 0, "root.b", true},
    {"but not with reservations off", "{name: a, properties: {reservation.delay: 'off'}}", 4, 0,
     "root.a", false},
};

/* Small jobs that declare nothing keep coming, and one ends every ten minutes. */
static void test_a_gang_does_not_starve(void **state)
{
    const struct starving_case *row = *state;
    const struct job small = {.queue = row->small_queue};
    struct world *world = NULL;

    world_setup((void **)&world);
    world_add_machines(world, 1, (struct machine){.gpus = row->gpus});
    world_configure(world, row->queues, NULL);
    world_set_quota(world, row->quota);
    for (int i = 0; i < 4; i++)
        start(world, small);

    struct job *gang = start(world, (struct job){.parts = {{.count = 4}}});

    for (size_t i = 0; i < 4; i++) {
        start(world, small);
        world_wait(world, 10 * MINUTE_MS);
        world_finish(world, world->jobs.items[i]);
    }
    assert_int_equal(job_bound(world, gang), row->starts ? 4 : 0);
    world_teardown((void **)&world);
}

static void test_small_jobs_pass_until_the_delay_is_over(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 4});
    start_small(world, 0);
    start(world, (struct job){.parts = {{.count = 4}}});
    world_wait(world, 4 * MINUTE_MS);
    assert_int_equal(job_bound(world, start_small(world, 0)), 1);
    world_wait(world, MINUTE_MS);
    assert_int_equal(job_bound(world, start_small(world, 0)), 0);
    assert_int_equal(job_bound(world, start(world, (struct job){.priority = 1})), 1);
}

static void test_an_overrun_is_requeued_when_the_gang_is_ready(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 4});
    world_configure(world, AT_ONCE, NULL);

    struct job *gang = block_a_gang(world, true);
    struct job *liar = start_small(world, 5);

    world_wait(world, 6 * MINUTE_MS);
    assert_int_equal(job_bound(world, liar), 1);
    finish_the_rest(world);
    world_wait(world, 2 * SECOND_MS);
    assert_int_equal(job_bound(world, gang), 4);
    assert_contains(job_status(world, liar).setback_text, "whose reserved room it was using");
}

static void test_evictable_jobs_fill_reserved_room(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 4});
    world_configure(world, AT_ONCE, NULL);

    struct job *gang = block_a_gang(world, false);

    assert_int_equal(job_bound(world, start_small(world, 1)), 0);

    struct job *filler = start(world, (struct job){.evictable = true});

    assert_int_equal(job_bound(world, filler), 1);
    finish_the_rest(world);
    world_wait(world, 2 * SECOND_MS);
    assert_int_equal(job_bound(world, gang), 4);
    assert_int_equal(filler->evictions, 1);
}

static void test_a_job_that_opts_out_is_not_evictable_backfill(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 4});
    world_configure(world, "{name: a, properties: {reservation.backfill: evictable}}", NULL);
    block_a_gang(world, false);
    assert_int_equal(job_bound(world, start(world, (struct job){.last_victim = true})), 0);
    assert_int_equal(job_bound(world, start_small(world, 0)), 1);
}

/* The job that never fits puts its queue first, for as long as it is there. */
static void test_small_jobs_do_not_pass_on_the_priority_of_another(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 4});
    start(world, (struct job){.queue = "root.b"});
    start(world, (struct job){.queue = "root.b", .parts = {{.gpus = 16}}, .priority = 1});
    start(world, (struct job){.parts = {{.count = 4}}});
    world_wait(world, 10 * MINUTE_MS);
    assert_waits(world, start(world, (struct job){.queue = "root.b"}), REASON_RESERVED, "job-2");
}

static void test_an_older_job_is_not_told_that_a_newer_has_waited_longer(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 2});
    world_configure(world, AT_ONCE, NULL);
    start_small(world, 0);
    start_small(world, 0);

    struct job *older = start_small(world, 0);

    world_wait(world, MINUTE_MS);
    start(world, (struct job){.parts = {{.count = 2}}, .priority = 1});
    world_finish(world, world->jobs.items[0]);
    assert_waits(world, older, REASON_RESERVED, "which is ahead of it");
}

static void finish_a_job_of(struct world *world, const char *queue)
{
    VEC_EACH (job, &world->jobs) {
        if ((*job)->queue == queue && job_bound(world, *job)) {
            world_finish(world, *job);
            return;
        }
    }
}

/* One queue runs on the GPUs and one on the CPUs. Whenever either has room, the other has a
 * reservation, and the gang needs the whole node. */
static void test_a_gang_is_not_starved_by_later_reservations(void **state)
{
    static const char *const queues[] = {"root.b", "root.c"};
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.cpu = 2, .gpus = 2});
    world_configure(world,
                    AT_ONCE ", {name: b, properties: {reservation.delay: 0s}}, "
                            "{name: c, properties: {reservation.delay: 0s}}",
                    NULL);
    for (int i = 0; i < 12; i++) {
        world_submit(world, (struct job){.queue = queues[0], .parts = {{1, .gpus = 1 + i % 2}}});
        world_submit(world, (struct job){.queue = queues[1], .parts = {{1, .cpu = 1 + i % 2}}});
    }
    world_settle(world);

    struct job *gang = start(world, (struct job){.parts = {{.cpu = 2, .gpus = 2}}});

    gang->queued_at -= HOUR_MS;
    world_report_job(world, gang);
    for (int i = 0; i < 16; i++)
        finish_a_job_of(world, queues[i / 2 % 2]);
    assert_int_equal(job_bound(world, gang), 1);
}

static void test_a_hopeless_gang_reserves_nothing(void **state)
{
    struct world *world = *state;

    world_configure(world, AT_ONCE, NULL);
    world_add_stranger(world, world_add_machines(world, 1, (struct machine){.gpus = 4}),
                       (struct part){.gpus = 1});
    start(world, (struct job){.parts = {{.count = 4}}});
    assert_int_equal(job_bound(world, start_small(world, 0)), 1);
}

static void test_a_gang_short_of_quota_leaves_the_nodes_to_others(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 8});
    world_configure(world,
                    "{name: a, resources: {max: {nvidia.com/gpu: 4}}, "
                    "properties: {reservation.delay: 0s}}, {name: b}",
                    NULL);
    block_a_gang(world, false);
    assert_waits(world, start_small(world, 0), REASON_RESERVED, "The quota that it would use");
    assert_int_equal(
        job_bound(world, start(world, (struct job){.queue = "root.b", .parts = {{.count = 5}}})),
        5);
}

static void test_the_room_that_frees_soonest_is_reserved(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 2, (struct machine){.gpus = 4});
    world_configure(world, AT_ONCE, NULL);

    struct job *slow = start(world, (struct job){.parts = {{.gpus = 3}}, .runtime = 9 * HOUR_MS});

    start(world, (struct job){.parts = {{.gpus = 3}}, .runtime = HOUR_MS});
    start(world, (struct job){.parts = {{.gpus = 4}}});

    struct job *small = start_small(world, 0);

    assert_ptr_equal(world_find_pod(world, small, 0, 0)->facts.node,
                     world_find_pod(world, slow, 0, 0)->facts.node);
    assert_int_equal(job_bound(world, start_small(world, 0)), 0);
}

static void test_a_reservation_moves_to_room_that_frees_first(void **state)
{
    for (size_t first_to_end = 0; first_to_end < 3; first_to_end++) {
        struct world *world = NULL;

        (void)state;
        world_setup((void **)&world);
        world_add_machines(world, 3, (struct machine){.gpus = 4});
        world_add_machines(world, 1, (struct machine){.gpus = 1});
        world_configure(world, AT_ONCE, NULL);
        for (int i = 0; i < 3; i++)
            start(world, (struct job){.parts = {{.gpus = 4}}});

        struct job *gang = start(world, (struct job){.parts = {{.count = 2, .gpus = 4}}});

        for (int i = 0; i < 3; i++)
            start_small(world, 0);
        world_finish(world, world->jobs.items[first_to_end]);
        world_finish(world, world->jobs.items[(first_to_end + 1) % 3]);
        assert_int_equal(job_bound(world, gang), 2);
        world_teardown((void **)&world);
    }
}

static int64_t estimated_minutes(struct world *world, const struct job *job)
{
    struct forecast forecast;

    assert_true(sched_forecast(world->sched, job->name, true, &forecast));
    return forecast.start ? (forecast.start - world->now) / MINUTE_MS : -1;
}

static void test_estimates_come_only_from_declared_times(void **state)
{
    struct world *world = *state;
    const struct part pair = {.count = 2};

    world_add_machines(world, 1, (struct machine){.gpus = 2});
    start_small(world, 10);
    start_small(world, 20);

    struct job *first = start(world, (struct job){.parts = {pair}, .runtime = 15 * MINUTE_MS});
    struct job *second = start(world, (struct job){.parts = {pair}});
    struct job *third = start(world, (struct job){.parts = {pair}, .runtime = MINUTE_MS});

    assert_int_equal(estimated_minutes(world, first), 20);
    assert_int_equal(estimated_minutes(world, second), 35);
    assert_int_equal(estimated_minutes(world, third), -1);
    world_wait(world, 21 * MINUTE_MS);
    assert_int_equal(estimated_minutes(world, first), -1);
}

static void expect_reserved(const struct gang_spec *spec, void *sched)
{
    struct what_if result;

    sched_what_if(sched, spec, &result);
    assert_int_equal(result.outlook, spec->runtime ? OUTLOOK_STARTS : OUTLOOK_WAITS);
    assert_int_equal(result.reason, spec->runtime ? REASON_NONE : REASON_RESERVED);
    what_if_clear(&result);
}

static void test_what_if_foresees_a_reservation(void **state)
{
    struct world *world = *state;
    struct job asked = {"asked", "root.a", .parts = {{.count = 1, .gpus = 1}}};

    world_add_machines(world, 1, (struct machine){.gpus = 4});
    block_a_gang(world, true);
    world_with_spec(&asked, expect_reserved, world->sched);
    asked.runtime = MINUTE_MS;
    world_with_spec(&asked, expect_reserved, world->sched);
}

static void expect_start(const struct gang_spec *spec, void *sched)
{
    struct what_if result;

    sched_what_if(sched, spec, &result);
    assert_string_equal(reason_name(result.reason), reason_name(REASON_NONE));
    what_if_clear(&result);
}

static void test_what_if_knows_that_a_guarantee_goes_first(void **state)
{
    struct world *world = *state;
    const struct job asked = {"asked", "root.b", .parts = {{.count = 1, .gpus = 1}}};

    world_add_machines(world, 1, (struct machine){.gpus = 4});
    world_configure(world, "{name: a}, {name: b, resources: {guaranteed: {nvidia.com/gpu: 1}}}",
                    NULL);
    block_a_gang(world, false);
    world_with_spec(&asked, expect_start, world->sched);
    assert_int_equal(job_bound(world, start(world, asked)), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_only_jobs_that_end_in_time_pass),
        WORLD_TEST(test_small_jobs_pass_until_the_delay_is_over),
        WORLD_TEST(test_an_overrun_is_requeued_when_the_gang_is_ready),
        WORLD_TEST(test_evictable_jobs_fill_reserved_room),
        WORLD_TEST(test_a_job_that_opts_out_is_not_evictable_backfill),
        WORLD_TEST(test_small_jobs_do_not_pass_on_the_priority_of_another),
        WORLD_TEST(test_an_older_job_is_not_told_that_a_newer_has_waited_longer),
        WORLD_TEST(test_what_if_knows_that_a_guarantee_goes_first),
        WORLD_TEST(test_a_gang_is_not_starved_by_later_reservations),
        WORLD_TEST(test_a_hopeless_gang_reserves_nothing),
        WORLD_TEST(test_a_gang_short_of_quota_leaves_the_nodes_to_others),
        WORLD_TEST(test_the_room_that_frees_soonest_is_reserved),
        cmocka_unit_test(test_a_reservation_moves_to_room_that_frees_first),
        WORLD_TEST(test_estimates_come_only_from_declared_times),
        WORLD_TEST(test_what_if_foresees_a_reservation),
    };

    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_TABLE(test_a_gang_does_not_starve, starving_cases);
}
