/* Movable gangs are restarted elsewhere for a larger one that waits as Fragmented. */
#include "sim/random.h"
#include "tests/unit/sched/world.h"

static struct job *start(struct world *world, int gpus, struct job job)
{
    job.queue = job.queue ? job.queue : "root.a";
    job.parts[0].count = MAX(job.parts[0].count, 1);
    job.parts[0].gpus = gpus;

    struct job *added = world_submit(world, job);

    world_wait(world, SECOND_MS);
    return added;
}

static const struct machine *place_of(const struct world *world, const struct job *job)
{
    return world_find_pod(world, job, 0, 0)->facts.node;
}

struct pair {
    struct job *old;
    struct job *young;
};

/* Two nodes of 8 GPUs, each with a job of `gpus`, started an hour apart. */
static struct pair fragment(struct world *world, int gpus, struct job old, struct job young)
{
    struct pair pair;

    world_add_machines(world, 2, (struct machine){.gpus = 8});
    if (!world->queues)
        world_configure(world, "{name: a}", NULL);
    pair.old = start(world, gpus, old);

    struct job *filler = start(world, 8 - gpus, (struct job){0});

    world_wait(world, HOUR_MS);
    pair.young = start(world, gpus, young);
    world_finish(world, filler);
    world_wait(world, 10 * MINUTE_MS);
    assert_ptr_not_equal(place_of(world, pair.old), place_of(world, pair.young));
    return pair;
}

static const struct job movable = {.movable = true};

static struct job *start_large(struct world *world)
{
    struct job *large = start(world, 8, (struct job){0});

    assert_waits(world, large, REASON_FRAGMENTED, "");
    world_wait(world, 30 * SECOND_MS);
    return large;
}

static void test_the_least_work_is_moved(void **state)
{
    struct world *world = *state;
    struct pair pair = fragment(world, 4, movable, (struct job){.movable = true, .priority = 5});
    struct job *large = start_large(world);

    assert_int_equal(job_bound(world, large), 1);
    assert_ptr_equal(place_of(world, pair.old), place_of(world, pair.young));
    assert_int_equal(pair.young->evictions, 1);
    assert_int_equal(world->evictions, 1);
    assert_contains(job_status(world, pair.young).setback_text, "moved to make room for TFJob");
}

static const struct refusal_case {
    const char *name;
    int gpus;
    struct job job;
    const char *queues;
    const char *settings;
    bool large_is_fragmented;
} refusals[] = {
    {"a job that has not offered to", 4, {.movable = false}, "{name: a}", NULL, true},
    {"nor with evictions paused",
     4,
     {.movable = true},
     "{name: a}",
     "preemption: {enabled: false}",
     true},
    {"nor in a queue that is never preempted",
     4,
     {.movable = true},
     "{name: a, properties: {preemption.policy: disabled}}",
     NULL,
     true},
    {"nor before its least run time",
     4,
     {.movable = true},
     "{name: a, properties: {preemption.min-runtime: 9h}}",
     NULL,
     true},
    {"nor if there is too little room in all", 5, {.movable = true}, "{name: a}", NULL, false},
};

static void test_nobody_moves(void **state)
{
    const struct refusal_case *c = *state;
    struct world *world = NULL;

    world_setup((void **)&world);
    world_configure(world, c->queues, c->settings);
    fragment(world, c->gpus, c->job, c->job);

    struct job *large = start(world, 8, (struct job){0});

    world_wait(world, HOUR_MS);
    assert_waits(world, large, c->large_is_fragmented ? REASON_FRAGMENTED : REASON_SHORTAGE, "");
    assert_int_equal(world->evictions, 0);
    world_teardown((void **)&world);
}

/* The newer job is cheaper, but only the older fits in what another node has left. */
static void test_a_job_with_nowhere_to_go_stays(void **state)
{
    struct world *world = *state;

    world_configure(world, "{name: a}", NULL);
    world_add_machines(world, 3, (struct machine){.gpus = 8});

    struct job *old = start(world, 3, movable);
    struct job *filler = start(world, 5, (struct job){0});

    world_wait(world, 9 * HOUR_MS);
    start(world, 6, movable);
    start(world, 5, (struct job){0});
    world_wait(world, 10 * MINUTE_MS);
    world_finish(world, filler);

    struct job *large = start_large(world);

    assert_int_equal(job_bound(world, large), 1);
    assert_int_equal(old->evictions, 1);
    assert_int_equal(world->evictions, 1);
}

static void test_its_new_room_is_kept_through_a_reload_and_a_restart(void **state)
{
    struct world *world = *state;
    struct pair pair = fragment(world, 4, movable, movable);

    world->kubelets_stall = true;

    struct job *large = start_large(world);
    struct job *rival = start(world, 4, (struct job){.priority = 9});

    assert_waits(world, pair.young, REASON_PREEMPTED, "moved");
    world_configure(world, "{name: a}", NULL);
    world_wait(world, 5 * SECOND_MS);
    world_restart(world);
    world_wait(world, 5 * SECOND_MS);
    world->kubelets_stall = false;
    world_wait(world, MINUTE_MS);
    assert_int_equal(job_bound(world, pair.young), 1);
    assert_int_equal(job_bound(world, large), 1);
    assert_int_equal(job_bound(world, rival), 0);
}

static void test_a_move_waits_for_notice(void **state)
{
    struct world *world = *state;
    struct pair pair =
        fragment(world, 4, (struct job){0}, (struct job){.movable = true, .notice = 5 * MINUTE_MS});
    struct job *large = start_large(world);

    assert_true(job_status(world, pair.young).evict_at);
    assert_waits(world, large, REASON_PREEMPTING, "to save their work");
    world_wait(world, 5 * MINUTE_MS);
    assert_int_equal(job_bound(world, large) + job_bound(world, pair.young), 2);
}

static void test_it_is_called_off_if_the_room_goes_meanwhile(void **state)
{
    struct world *world = *state;
    struct pair pair =
        fragment(world, 4, (struct job){0}, (struct job){.movable = true, .notice = 5 * MINUTE_MS});

    start_large(world);
    start(world, 4, (struct job){0});
    world_wait(world, HOUR_MS);
    assert_int_equal(world->evictions, 0);
    assert_int_equal(job_status(world, pair.young).evict_at, 0);
}

static void test_a_move_that_is_called_off_gains_no_second_deadline(void **state)
{
    struct world *world = *state;

    world_configure(world, "{name: a}, {name: b, resources: {guaranteed: {nvidia.com/gpu: 8}}}",
                    NULL);

    struct pair pair = fragment(world, 4, (struct job){0},
                                (struct job){.movable = true, .notice = 10 * MINUTE_MS});
    struct job *owed = start(world, 8, (struct job){.queue = "root.b"});

    world_wait(world, 30 * SECOND_MS);
    assert_true(job_status(world, pair.young).evict_at);
    pair.young->movable = false;
    world_report_job(world, pair.young);
    world_wait(world, 11 * MINUTE_MS);
    assert_int_equal(job_bound(world, owed), 1);
}

static void test_a_job_that_has_moved_rests_for_an_hour(void **state)
{
    struct world *world = *state;
    struct pair pair = fragment(world, 4, (struct job){0}, movable);
    struct job *first = start_large(world);

    world_finish(world, first);
    start(world, 4, (struct job){0});
    world_finish(world, pair.old);

    struct job *second = start_large(world);

    world_restart(world);
    world_wait(world, 55 * MINUTE_MS);
    assert_int_equal(pair.young->evictions, 1);
    world_wait(world, 5 * MINUTE_MS);
    assert_int_equal(job_bound(world, second), 1);
}

static void expect_one_victim(const struct gang_spec *spec, void *sched)
{
    struct what_if answer;

    sched_what_if(sched, spec, &answer);
    assert_int_equal(answer.outlook, OUTLOOK_PREEMPTS);
    assert_int_equal(answer.victims.len, 1);
    what_if_clear(&answer);
}

static void test_what_if_foresees_a_move(void **state)
{
    struct world *world = *state;
    const struct job large = {
        .name = "large", .queue = "root.a", .parts = {{.count = 1, .gpus = 8}}};

    fragment(world, 4, movable, movable);
    world_with_spec(&large, expect_one_victim, world->sched);
    world_wait(world, HOUR_MS);
    assert_int_equal(world->evictions, 0);
}

static struct job random_job(struct random *random)
{
    return (struct job){
        .queue = random_below(random, 2) ? "root.a" : "root.b",
        .parts = {{.count = 1 + !random_below(random, 4)}},
        .movable = random_below(random, 4) > 0,
        .notice = random_below(random, 3) ? 0 : 3 * MINUTE_MS,
        .checkpoint_every = random_below(random, 3) ? 0 : 20 * MINUTE_MS,
        .limit = random_below(random, 5) ? 0 : 999 * HOUR_MS,
    };
}

static void take_random_step(struct world *world, struct random *random)
{
    static const int sizes[] = {1, 2, 2, 3, 4, 8};
    size_t choice = random_below(random, 10);

    if (choice < 5 || !world->jobs.len) {
        start(world, sizes[random_below(random, ARRAY_LEN(sizes))], random_job(random));
    } else if (choice < 9) {
        for (int tries = 0; tries < 3; tries++) {
            struct job *job = world->jobs.items[random_below(random, world->jobs.len)];

            if (job_bound(world, job) && job_status(world, job).phase == GANG_RUNNING)
                world_finish(world, job);
        }
    } else {
        world_restart(world);
    }
    world->kubelets_stall = !random_below(random, 4);
    world_wait(world, (int64_t)random_below(random, 5 * MINUTE_MS));
    world->kubelets_stall = false;
}

/* The audit checks each step. With no guarantees, every eviction is a move. */
static void test_random_stories_come_to_rest_with_every_moved_job_running(void **state)
{
    int moves = 0;

    (void)state;
    for (uint64_t seed = 0; seed < check_setting("MUSTER_SEEDS", 40); seed++) {
        struct random random = {seed};
        struct world *world = NULL;

        world_setup((void **)&world);
        world_add_machines(world, 5, (struct machine){.gpus = 8});
        world_configure(world, "{name: a}, {name: b}", NULL);
        for (int step = 0; step < 50; step++)
            take_random_step(world, &random);
        world_wait(world, 3 * HOUR_MS);

        int evictions = world->evictions;

        world_wait(world, 9 * HOUR_MS);
        assert_int_equal(world->evictions, evictions);
        VEC_EACH (job, &world->jobs)
            assert_true(!(*job)->evictions || job_status(world, *job).phase != GANG_WAITING);
        moves += evictions;
        world_teardown((void **)&world);
    }
    print_message("%d moves\n", moves);
    assert_true(moves > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_the_least_work_is_moved),
        WORLD_TEST(test_a_job_with_nowhere_to_go_stays),
        WORLD_TEST(test_its_new_room_is_kept_through_a_reload_and_a_restart),
        WORLD_TEST(test_a_move_waits_for_notice),
        WORLD_TEST(test_it_is_called_off_if_the_room_goes_meanwhile),
        WORLD_TEST(test_a_move_that_is_called_off_gains_no_second_deadline),
        WORLD_TEST(test_a_job_that_has_moved_rests_for_an_hour),
        WORLD_TEST(test_what_if_foresees_a_move),
        cmocka_unit_test(test_random_stories_come_to_rest_with_every_moved_job_running),
    };

    return cmocka_run_group_tests(tests, NULL, NULL) + RUN_TABLE(test_nobody_moves, refusals);
}
