/* Quota, order and fair share, and changes to the queue file. */
#include "queue/share.h"
#include "tests/unit/sched/world.h"

static struct job *submit(struct world *world, const char *queue, int pods)
{
    return world_submit(world, (struct job){.queue = queue, .parts = {{.count = pods, .gpus = 1}}});
}

static void submit_many(struct world *world, const char *queue, int jobs)
{
    for (int i = 0; i < jobs; i++)
        submit(world, queue, 1);
}

static int64_t gpus(const struct world *world, const char *queue)
{
    return queue_used(world, queue, RESOURCE_GPU);
}

static void test_every_level_has_a_maximum(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 2, (struct machine){.gpus = 8});
    world_configure(world,
                    "{name: t, resources: {max: {nvidia.com/gpu: 6}}, queues: ["
                    "{name: a, resources: {max: {nvidia.com/gpu: 4}}}, {name: b}]}",
                    NULL);

    struct job *first = submit(world, "root.t.a", 3);

    world_settle(world);

    struct job *over_leaf = submit(world, "root.t.a", 2);
    struct job *over_parent = submit(world, "root.t.b", 4);
    struct job *too_large = submit(world, "root.t.b", 7);

    world_settle(world);
    assert_waits(world, over_leaf, REASON_QUEUE_FULL,
                 "Queue root.t.a has a maximum nvidia.com/gpu of 4, with 3 in use, and the job "
                 "needs 2: 1 more than is left.");
    assert_waits(world, over_parent, REASON_QUEUE_FULL, "Queue root.t has");
    assert_waits(world, too_large, REASON_EXCEEDS_QUEUE, "until the limit is raised");
    world_finish(world, first);
    assert_int_equal(gpus(world, "root.t"), 6);
}

static void test_jobs_and_users_are_limited(void **state)
{
    struct world *world = *state;
    const struct job by_ada = {
        .queue = "root.b", .user = "ada", .parts = {{.count = 2, .gpus = 1}}};
    struct job by_bo = by_ada;

    by_bo.user = "bo";
    world_add_machines(world, 1, (struct machine){.gpus = 8});
    world_configure(world,
                    "{name: a, maxapplications: 1}, "
                    "{name: b, limits: [{users: ['*'], maxresources: {nvidia.com/gpu: 3}}]}",
                    NULL);
    submit(world, "root.a", 1);
    world_submit(world, by_ada);

    struct job *second = submit(world, "root.a", 1);
    struct job *adas_second = world_submit(world, by_ada);
    struct job *bos = world_submit(world, by_bo);

    world_settle(world);
    assert_waits(world, second, REASON_TOO_MANY_JOBS, "may run 1 job at a time");
    assert_waits(world, adas_second, REASON_USER_LIMIT, "User ada in queue root.b");
    assert_int_equal(job_bound(world, bos), 2);
}

static void test_physical_gpus_are_counted_where_the_pod_lands(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 2, .slices = 8});
    world_configure(world, "{name: a, resources: {max: {muster/gpu: 1}}}", NULL);
    submit_many(world, "root.a", 6);

    struct job *three = submit(world, "root.a", 3);

    world_settle(world);
    assert_waits(world, three, REASON_QUEUE_FULL, "with 0.75 in use, and the job needs 0.375");
    submit_many(world, "root.a", 3);
    world_settle(world);
    assert_int_equal(gpus(world, "root.a"), 8);
    assert_int_equal(queue_used(world, "root.a", RESOURCE_PHYSICAL_GPU), GPU_WHOLE);
}

static void test_new_slices_wake_a_gang_that_whole_gpus_priced_out(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 4});
    world_configure(world, "{name: a, resources: {max: {muster/gpu: 1}}}", NULL);

    struct job *job = submit(world, "root.a", 2);

    world_settle(world);
    assert_waits(world, job, REASON_EXCEEDS_QUEUE, "the job needs 2");
    world_add_machines(world, 1, (struct machine){.gpus = 1, .slices = 4});
    world_settle(world);
    assert_int_equal(job_bound(world, job), 2);
}

static void test_priority_comes_before_age(void **state)
{
    struct world *world = *state;
    struct job *old = submit(world, NULL, 1);
    struct job *young = submit(world, NULL, 1);
    struct job *urgent = submit(world, NULL, 1);
    struct forecast forecast;

    urgent->priority = 1;
    world_report_job(world, urgent);
    world_settle(world);
    assert_true(sched_forecast(world->sched, young->name, true, &forecast));
    assert_int_equal(forecast.place, 3);
    world_add_machines(world, 1, (struct machine){.gpus = 2});
    world_settle(world);
    assert_int_equal(job_bound(world, urgent) + job_bound(world, old), 2);
}

static const struct share_case {
    const char *name;
    const char *queues;
    int a, b;
} share_cases[] = {
    {"siblings share equally", "{name: a}, {name: b}", 6, 6},
    {"a weight scales the share", "{name: a, properties: {weight: 3}}, {name: b}", 9, 3},
    {"guarantees are filled first, and the rest is shared",
     "{name: a, resources: {guaranteed: {nvidia.com/gpu: 8}}}, {name: b}", 10, 2},
    {"what one may not use goes to the other",
     "{name: a, resources: {max: {nvidia.com/gpu: 2}}}, {name: b}", 2, 10},
    {"an idle guarantee is borrowed",
     "{name: a}, {name: b}, {name: c, resources: {guaranteed: {nvidia.com/gpu: 12}}}", 6, 6},
    {"an offset puts a queue first", "{name: a}, {name: b, properties: {priority.offset: 1}}", 0,
     12},
    {"a held queue gets nothing", "{name: a, properties: {admission: hold}}, {name: b}", 0, 12},
};

/* Shares hold as jobs come and go, long after every job has become overdue. */
static void test_shares(void **state)
{
    const struct share_case *row = *state;
    struct world *world = NULL;

    world_setup((void **)&world);
    world_configure(world, row->queues, "preemption: {enabled: false}");
    submit_many(world, "root.a", 40);
    submit_many(world, "root.b", 40);
    world_add_machines(world, 3, (struct machine){.gpus = 4});
    for (size_t round = 0; round < 20; round++) {
        world_wait(world, 10 * MINUTE_MS);
        assert_int_equal(gpus(world, "root.a"), row->a);
        assert_int_equal(gpus(world, "root.b"), row->b);
        for (size_t i = round % 2 * 40; i < world->jobs.len; i++) {
            if (job_bound(world, world->jobs.items[i])) {
                world_finish(world, world->jobs.items[i]);
                break;
            }
        }
    }
    world_teardown((void **)&world);
}

static void test_shares_are_by_level(void **state)
{
    struct world *world = *state;

    world_configure(world, "{name: a}, {name: t, queues: [{name: b}, {name: c}]}", NULL);
    submit_many(world, "root.t.b", 8);
    submit_many(world, "root.t.c", 8);
    submit_many(world, "root.a", 8);
    world_add_machines(world, 1, (struct machine){.gpus = 8});
    world_settle(world);
    assert_int_equal(gpus(world, "root.a"), 4);
    assert_int_equal(gpus(world, "root.t.b"), 2);
}

static void test_shares_are_by_dominant_resource(void **state)
{
    struct world *world = *state;

    world_configure(world, "{name: a}, {name: b}", NULL);
    for (int i = 0; i < 8; i++) {
        world_submit(world,
                     (struct job){.queue = "root.a", .parts = {{.count = 1, .cpu = 1, .gib = 4}}});
        world_submit(world,
                     (struct job){.queue = "root.b", .parts = {{.count = 1, .cpu = 3, .gib = 1}}});
    }
    world_add_machines(world, 1, (struct machine){.cpu = 9, .gib = 18});
    world_settle(world);
    assert_int_equal(queue_used(world, "root.a", RESOURCE_PODS), 3);
    assert_int_equal(queue_used(world, "root.b", RESOURCE_PODS), 2);
}

static void test_elastic_gangs_grow_by_their_queues_shares(void **state)
{
    struct world *world = *state;
    static const char *const queues[] = {"root.a", "root.b", "root.b"};

    world_add_machines(world, 1, (struct machine){.gpus = 16});
    world_configure(world,
                    "{name: a}, {name: b, properties: {weight: 3, application.sort.policy: fair}}",
                    NULL);
    for (size_t i = 0; i < ARRAY_LEN(queues); i++)
        world_submit(world, (struct job){.queue = queues[i],
                                         .parts = {{.count = 16, .required = 1, .gpus = 1}}});
    world_settle(world);
    assert_int_equal(job_bound(world, world->jobs.items[0]), 4);
    assert_int_equal(job_bound(world, world->jobs.items[1]), 6);
    assert_int_equal(job_bound(world, world->jobs.items[2]), 6);
}

static void test_use_returns_to_zero(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 2, (struct machine){0});
    world_configure(world, "{name: a, resources: {max: {cpu: 4}}}", NULL);
    for (int i = 0; i < 200; i++)
        world_submit(world, (struct job){.queue = "root.a", .parts = {{.count = 2, .cpu = 1}}});
    for (size_t i = 0; i < 200; i++) {
        struct job *job = world->jobs.items[i];

        world_run(world);
        world_reconcile(world, job);
        world_offer(world, world_find_pod(world, job, 0, 0));
        world_offer(world, world_find_pod(world, job, 0, 1));
        world_run(world);
        job->deleted = i % 3 == 0;
        world_report_job(world, job);
        world_settle(world);
        assert_true(queue_used(world, "root.a", RESOURCE_CPU) <= 4000);
        world_finish(world, job);
    }
    assert_int_equal(queue_used(world, "root.a", RESOURCE_CPU), 0);
}

static void test_a_removed_queue_drains_across_a_restart(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 8});
    world_configure(world, "{name: a}, {name: b}", NULL);

    struct job *in_a = submit(world, "root.a", 2);
    struct job *in_b = submit(world, "root.b", 4);

    world_settle(world);
    world_configure(world, "{name: b, resources: {max: {nvidia.com/gpu: 1}}}", NULL);
    world_restart(world);

    struct job *late = submit(world, "root.a", 1);

    world_wait(world, HOUR_MS);
    assert_int_equal(job_bound(world, in_a) + job_bound(world, in_b), 6);
    assert_int_equal(gpus(world, "root.a"), 2);
    assert_int_equal(gpus(world, "root.b"), 4);
    assert_waits(world, late, REASON_NO_QUEUE, "root.a was removed");
    world_finish(world, in_a);
    assert_null(queue_tree_find(sched_tree(world->sched), "root.a"));

    world_configure(world, "{name: a}", NULL);
    world_settle(world);
    assert_int_equal(job_bound(world, late), 1);
}

static void test_a_waiting_job_can_be_moved(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 8});
    world_configure(world, "{name: a, properties: {admission: hold}}, {name: b}", NULL);

    struct job *job = submit(world, "root.a", 1);

    world_settle(world);
    assert_waits(world, job, REASON_QUEUE_HELD, "Queue root.a is on hold.");
    job->queue = "root.b";
    world_report_job(world, job);
    world_settle(world);
    assert_int_equal(gpus(world, "root.b"), 1);
}

static void test_a_namespace_limits_the_queue_that_it_creates(void **state)
{
    struct world *world = *state;
    struct resource two = {RESOURCE_GPU, 2};
    struct namespace_spec spec = {.name = "ns", .max = &(struct resources){&two, 1, 1}};

    world_add_machines(world, 1, (struct machine){.gpus = 8});
    sched_put_namespace(world->sched, &spec);
    submit_many(world, NULL, 4);
    world_settle(world);
    assert_int_equal(gpus(world, "root.ns"), 2);
    spec.max = NULL;
    sched_put_namespace(world->sched, &spec);
    world_settle(world);
    assert_int_equal(gpus(world, "root.ns"), 4);
}

static void test_a_waiting_job_follows_its_namespace_to_another_parent(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 8});
    world_configure(world,
                    "{name: a, queues: [{name: ns, properties: {admission: hold}}]}, "
                    "{name: b, queues: [{name: ns}]}",
                    "placementrules: [{name: tag, value: namespace, "
                    "parent: {name: tag, value: namespace.parentqueue}}]");
    sched_put_namespace(world->sched, &(struct namespace_spec){.name = "ns", .parent_queue = "a"});

    struct job *job = submit(world, NULL, 1);

    world_settle(world);
    assert_waits(world, job, REASON_QUEUE_HELD, "Queue root.a.ns is on hold.");
    sched_put_namespace(world->sched, &(struct namespace_spec){.name = "ns", .parent_queue = "b"});
    world_settle(world);
    assert_int_equal(gpus(world, "root.b.ns"), 1);
}

static void test_a_share_counts_gpus_as_devices_and_other_devices_as_themselves(void **state)
{
    struct queue_tree tree = {0};
    struct resources cost = {0};

    (void)state;
    resources_set(&tree.capacity, RESOURCE_PHYSICAL_GPU, 64 * GPU_WHOLE);
    resources_set(&tree.capacity, resource_id("amd.com/gpu"), 8);
    resources_set(&tree.capacity, resource_id("nvidia.com/hostdev"), 4);
    resources_set(&cost, RESOURCE_PHYSICAL_GPU, 8 * GPU_WHOLE);
    resources_set(&cost, resource_id("amd.com/gpu"), 8);
    assert_true(dominant_share(&tree, &cost) == 0.125);
    resources_set(&cost, resource_id("nvidia.com/hostdev"), 2);
    assert_true(dominant_share(&tree, &cost) == 0.5);
    resources_clear(&tree.capacity);
    resources_clear(&cost);
}

static void test_what_a_guarantee_of_tpus_covers_is_not_borrowed(void **state)
{
    struct queue_tree tree = {0};
    struct queue queue = {.settings.policy.weight = 1};

    (void)state;
    resources_set(&tree.capacity, RESOURCE_PHYSICAL_GPU, 16 * GPU_WHOLE);
    resources_set(&queue.settings.guaranteed, resource_id("google.com/tpu"), 4);
    resources_set(&queue.meter.used, resource_id("google.com/tpu"), 8);
    resources_set(&queue.meter.used, RESOURCE_PHYSICAL_GPU, 8 * GPU_WHOLE);
    assert_true(queue_share(&tree, &queue) == 0.25);
    resources_clear(&tree.capacity);
    resources_clear(&queue.settings.guaranteed);
    resources_clear(&queue.meter.used);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_share_counts_gpus_as_devices_and_other_devices_as_themselves),
        cmocka_unit_test(test_what_a_guarantee_of_tpus_covers_is_not_borrowed),
        WORLD_TEST(test_every_level_has_a_maximum),
        WORLD_TEST(test_jobs_and_users_are_limited),
        WORLD_TEST(test_physical_gpus_are_counted_where_the_pod_lands),
        WORLD_TEST(test_new_slices_wake_a_gang_that_whole_gpus_priced_out),
        WORLD_TEST(test_priority_comes_before_age),
        WORLD_TEST(test_shares_are_by_level),
        WORLD_TEST(test_shares_are_by_dominant_resource),
        WORLD_TEST(test_elastic_gangs_grow_by_their_queues_shares),
        WORLD_TEST(test_use_returns_to_zero),
        WORLD_TEST(test_a_removed_queue_drains_across_a_restart),
        WORLD_TEST(test_a_waiting_job_can_be_moved),
        WORLD_TEST(test_a_namespace_limits_the_queue_that_it_creates),
        WORLD_TEST(test_a_waiting_job_follows_its_namespace_to_another_parent),
    };

    return cmocka_run_group_tests(tests, NULL, NULL) + RUN_TABLE(test_shares, share_cases);
}
