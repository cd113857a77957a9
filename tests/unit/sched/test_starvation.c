/* Smaller jobs delay a large gang by little more than the running work must. Each seeded trace is
 * played twice: as it is, and with no job arriving once the gang may reserve. */
#include <inttypes.h>

#include "sim/random.h"
#include "tests/unit/sched/world.h"

#define STEP_MS (100 * SECOND_MS)
#define DELAY_MS (5 * MINUTE_MS)
#define GIVE_UP_MS (24 * HOUR_MS)
#define LONG_MS (60 * (24 * HOUR_MS))
#define SEEDS 60

struct trace {
    int nodes;
    int long_jobs; /* each fills a node */
    int members;   /* of the gang, a node each */
    int64_t gang_at;
    int64_t every;
    int64_t shortest;
    int64_t longest;
    bool small_jobs_declare;
    bool long_jobs_declare;
    bool in_another_queue;
    uint64_t seed;
};

struct small_job {
    struct job *job;
    int64_t lasts;
};

static void finish_if_due(struct world *world, struct small_job *small)
{
    if (small->job && job_bound(world, small->job) &&
        world->now >= job_status(world, small->job).admitted_at + small->lasts) {
        world_finish(world, small->job);
        small->job = NULL;
    }
}

static struct small_job submit_small(struct world *world, const struct trace *trace,
                                     struct random *random)
{
    int64_t lasts = trace->shortest +
                    (int64_t)random_below(random, (size_t)(trace->longest - trace->shortest) + 1);

    return (struct small_job){
        world_submit(world, (struct job){.queue = trace->in_another_queue ? "root.b" : "root.a",
                                         .parts = {{.count = 1, .gpus = 1}},
                                         .runtime = trace->small_jobs_declare ? lasts : 0}),
        lasts};
}

static struct job *submit_large(struct world *world, int members, int64_t runtime)
{
    return world_submit(world, (struct job){.queue = "root.a",
                                            .parts = {{.count = members, .gpus = 8}},
                                            .runtime = runtime});
}

/* How long the gang waits if small jobs come until `last_arrival`. */
static int64_t play(const struct trace *trace, int64_t last_arrival)
{
    VEC(struct small_job) small = {0};
    struct random random = {trace->seed};
    struct world *world = NULL;
    const struct job *gang = NULL;
    int64_t time = 0;

    world_setup((void **)&world);
    world_add_machines(world, trace->nodes, (struct machine){.gpus = 8});
    world_configure(world, "{name: a}, {name: b}", NULL);
    for (int i = 0; i < trace->long_jobs; i++)
        submit_large(world, 1, trace->long_jobs_declare ? LONG_MS : 0);
    for (; time < GIVE_UP_MS && !(gang && job_bound(world, gang)); time += STEP_MS) {
        VEC_EACH (each, &small)
            finish_if_due(world, each);
        if (time == trace->gang_at)
            gang = submit_large(world, trace->members, 0);
        if (time % trace->every == STEP_MS && time <= last_arrival)
            VEC_PUSH(&small, submit_small(world, trace, &random));
        world_wait(world, STEP_MS);
    }
    VEC_CLEAR(&small);
    world_teardown((void **)&world);
    return time - trace->gang_at;
}

/* The reservation may have to see the other room turn over, and then wait for it to drain. */
static void check(const struct trace *trace)
{
    int64_t least = play(trace, trace->gang_at + DELAY_MS);
    int64_t wait = play(trace, TIME_NEVER);

    if (wait > least + 3 * trace->longest)
        fail_msg("with seed %" PRIu64 " it waits %" PRId64 " s, where %" PRId64 " s would do",
                 trace->seed, wait / SECOND_MS, least / SECOND_MS);
}

static void test_a_gang_does_not_wait_for_a_long_job_beside_a_stream_of_short_ones(void **state)
{
    (void)state;
    for (int variant = 0; variant < 8; variant++) {
        check(&(struct trace){
            .nodes = 3,
            .long_jobs = 1,
            .members = 2,
            .gang_at = 5000 * SECOND_MS,
            .every = 800 * SECOND_MS,
            .shortest = 2500 * SECOND_MS,
            .longest = 2500 * SECOND_MS,
            .small_jobs_declare = variant & 1,
            .long_jobs_declare = variant & 2,
            .in_another_queue = variant & 4,
            .seed = (uint64_t)variant,
        });
    }
}

static int pick(struct random *random, int least, int most)
{
    return least + (int)random_below(random, (size_t)most - (size_t)least + 1);
}

static void test_no_gang_waits_much_longer_than_it_must(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct random random = {seed};
        struct trace trace = {.seed = seed, .long_jobs = pick(&random, 1, 3)};

        trace.members = pick(&random, 1, 3);
        trace.nodes = trace.long_jobs + trace.members + pick(&random, 0, 1);
        trace.gang_at = pick(&random, 20, 60) * STEP_MS;
        trace.every = pick(&random, 2, 6) * STEP_MS;
        trace.shortest = pick(&random, 3, 20) * STEP_MS;
        trace.longest = trace.shortest * pick(&random, 1, 4);
        trace.small_jobs_declare = pick(&random, 0, 2) == 0;
        trace.long_jobs_declare = pick(&random, 0, 2) == 0;
        trace.in_another_queue = pick(&random, 0, 1);
        /* Another queue that has a backlog and a lower share is owed its room. */
        while (trace.in_another_queue &&
               trace.longest / trace.every >= 8 * (trace.nodes - trace.long_jobs))
            trace.every += STEP_MS;
        check(&trace);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_gang_does_not_wait_for_a_long_job_beside_a_stream_of_short_ones),
        cmocka_unit_test(test_no_gang_waits_much_longer_than_it_must),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
