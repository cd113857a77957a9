/* Which gangs are named as in the way of one that waits. */
#include "tests/unit/sched/world.h"

#define PODS(count_, gpus_) .parts = {{.count = (count_), .gpus = (gpus_), .cpu = 1}}
#define MAX_GPUS(count) "resources: {max: {nvidia.com/gpu: " #count "}}"
#define PLAIN "{name: a}, {name: b}"

/* On a node of 4 GPUs, job-0 and job-1 have one each, and job-2 has none. */
static const struct blocker_case {
    const char *name;
    const char *queues;
    int quota_gpus;
    struct job waiting;
    enum reason reason;
    const char *blockers;
} cases[] = {
    {"a queue's maximum",
     "{name: a, " MAX_GPUS(2) "}, {name: b}",
     0,
     {.queue = "root.a", PODS(2, 1)},
     REASON_QUEUE_FULL,
     "job-0 "},
    {"a count of jobs",
     "{name: a, maxapplications: 2}, {name: b}",
     0,
     {.queue = "root.a", PODS(1, 1)},
     REASON_TOO_MANY_JOBS,
     "job-0 job-2 "},
    {"a user's limit",
     "{name: a, limits: [{limit: l, users: ['*'], maxapplications: 1}]}, {name: b}",
     0,
     {.queue = "root.a", .user = "ada", PODS(1, 1)},
     REASON_USER_LIMIT,
     "job-0 "},
    {"a ResourceQuota",
     PLAIN,
     3,
     {.queue = "root.a", PODS(2, 1)},
     REASON_RESOURCE_QUOTA,
     "job-0 job-1 "},
    {"room", PLAIN, 0, {.queue = "root.a", PODS(3, 1)}, REASON_SHORTAGE, "job-0 job-1 "},
    {"its own victim",
     "{name: a, resources: {guaranteed: {nvidia.com/gpu: 4}}}, {name: b}",
     0,
     {.queue = "root.a", PODS(3, 1)},
     REASON_PREEMPTING,
     "job-1 "},
    {"nobody, if it exceeds its queue",
     "{name: a, " MAX_GPUS(1) "}, {name: b}",
     0,
     {.queue = "root.a", PODS(2, 1)},
     REASON_EXCEEDS_QUEUE,
     ""},
    {"nobody, if it never fits", PLAIN, 0, {.queue = "root.a", PODS(1, 5)}, REASON_NEVER_FITS, ""},
};

static void note_blocker(void *names, const char *uid)
{
    if (!strstr(buffer_text(names), uid))
        buffer_printf(names, "%s ", uid);
}

static void assert_blockers(struct world *world, const struct job *job, enum reason reason,
                            const char *want)
{
    struct buffer names = {0};

    assert_int_equal(job_status(world, job).reason, reason);
    sched_each_blocker(world->sched, job->name, note_blocker, &names);
    assert_string_equal(buffer_text(&names), want);
    buffer_clear(&names);
}

static struct job *start(struct world *world, struct job job)
{
    struct job *added = world_submit(world, job);

    world_wait(world, SECOND_MS);
    return added;
}

static void test_blockers(void **state)
{
    const struct blocker_case *row = *state;
    void *made = NULL;

    world_setup(&made);

    struct world *world = made;

    world_add_machines(world, 1, (struct machine){.gpus = 4});
    world_configure(world, row->queues, NULL);
    if (row->quota_gpus)
        world_set_quota(world, row->quota_gpus);
    start(world, (struct job){.queue = "root.a", .user = "ada", PODS(1, 1)});
    start(world, (struct job){.queue = "root.b", .user = "ada", PODS(1, 1)});
    start(world, (struct job){.queue = "root.a", .user = "bob", PODS(1, 0)});
    world->kubelets_stall = true;

    const struct job *waiting = start(world, row->waiting);

    world_wait(world, MINUTE_MS);
    assert_blockers(world, waiting, row->reason, row->blockers);
    world_teardown(&made);
}

static void test_a_gang_that_has_reserved_is_in_the_way(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 4});
    world_configure(world, PLAIN, NULL);
    start(world, (struct job){.queue = "root.a", PODS(1, 1)});
    start(world, (struct job){.queue = "root.a", PODS(4, 1)});
    world_wait(world, HOUR_MS);
    assert_blockers(world, start(world, (struct job){.queue = "root.a", PODS(1, 1)}),
                    REASON_RESERVED, "job-1 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {WORLD_TEST(test_a_gang_that_has_reserved_is_in_the_way)};

    return RUN_TABLE(test_blockers, cases) + cmocka_run_group_tests(tests, NULL, NULL);
}
