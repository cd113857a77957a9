/* What a queue can count on with default settings: its guarantee, whole GPUs, and its turn. */
#include "sched/state.h"
#include "tests/unit/sched/world.h"

#define GUARANTEED(name, gpus) \
    "{name: " name ", resources: {guaranteed: {nvidia.com/gpu: " #gpus "}}}"

static struct job *start(struct world *world, struct job job)
{
    job.parts[0].count = MAX(job.parts[0].count, 1);
    job.parts[0].gpus = MAX(job.parts[0].gpus, 1);

    struct job *added = world_submit(world, job);

    world_wait(world, SECOND_MS);
    return added;
}

static struct job *start_array(struct world *world, const char *queue, int pods)
{
    return start(
        world,
        (struct job){.queue = queue, .parts = {{.count = pods, .required = 1}}, .is_array = true});
}

static int64_t physical_gpus(const struct world *world)
{
    return queue_used(world, "root", RESOURCE_PHYSICAL_GPU);
}

static void test_a_queue_below_its_guarantee_goes_before_a_borrower_of_any_priority(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 1});
    world_configure(world, GUARANTEED("a", 1) ", {name: b}", "preemption: {enabled: false}");

    struct job *first = start(world, (struct job){.queue = "root.b"});
    struct job *borrower = start(world, (struct job){.queue = "root.b", .priority = 1000});
    struct job *owner = start(world, (struct job){.queue = "root.a"});

    world_finish(world, first);
    assert_int_equal(job_bound(world, owner), 1);
    assert_int_equal(job_bound(world, borrower), 0);
}

static void test_no_priority_passes_the_reservation_of_a_queue_below_its_guarantee(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 2});
    world_configure(world, GUARANTEED("a", 2) ", {name: b}", "preemption: {enabled: false}");
    start(world, (struct job){.queue = "root.b"});
    start(world, (struct job){.queue = "root.a", .parts = {{.count = 2}}});
    world_wait(world, HOUR_MS);
    assert_waits(world, start(world, (struct job){.queue = "root.b", .priority = 1000}),
                 REASON_RESERVED, "root.a");
}

static void test_a_priority_passes_a_reservation_once_its_queue_has_its_guarantee(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 3});
    world_add_machines(world, 1, (struct machine){.cpu = 8});
    world_configure(world, "{name: a, resources: {guaranteed: {cpu: 8}}}, {name: b}",
                    "preemption: {enabled: false}");
    start(world, (struct job){.queue = "root.b"});
    start(world, (struct job){.queue = "root.a", .parts = {{.count = 3}}});
    world_wait(world, HOUR_MS);

    struct job *urgent = start(world, (struct job){.queue = "root.b", .priority = 1000});

    assert_waits(world, urgent, REASON_RESERVED, "root.a");
    world_wait(world, HOUR_MS);
    world_submit(world, (struct job){.queue = "root.a", .parts = {{.count = 1, .cpu = 8}}});
    world_settle(world);
    assert_int_equal(job_bound(world, urgent), 1);
}

static void test_two_reservations_do_not_wait_for_each_other(void **state)
{
    struct world *world = *state;
    const struct job passer = {
        .queue = "root.c", .priority = -1, .parts = {{.count = 1, .cpu = 1}}};

    world_add_machines(world, 1, (struct machine){.gpus = 2});
    world_configure(world, GUARANTEED("a", 1) ", {name: b}, {name: c}",
                    "preemption: {enabled: false}");

    struct job *blocker = start(world, (struct job){.queue = "root.a"});
    struct job *owner = start(world, (struct job){.queue = "root.a", .parts = {{.count = 2}}});

    world_wait(world, HOUR_MS);
    world_submit(world, passer);
    world_settle(world);

    struct job *urgent =
        start(world, (struct job){.queue = "root.b", .priority = 1000, .parts = {{.count = 2}}});

    world_wait(world, HOUR_MS);
    world_submit(world, passer);
    world_settle(world);
    assert_int_equal(world->sched->reservations.len, 2);
    world_finish(world, blocker);
    assert_int_equal(job_bound(world, owner), 2);
    assert_int_equal(job_bound(world, urgent), 0);
}

static void test_a_pod_that_is_never_evicted_leaves_other_queues_their_guarantees(void **state)
{
    struct world *world = *state;
    const struct job pod = {.queue = "root.t.b", .never_victim = true, .never_borrows = true};

    world_add_machines(world, 1, (struct machine){.gpus = 6});
    world_configure(
        world,
        GUARANTEED("a", 2) ", {name: t, queues: [" GUARANTEED("b", 1) ", " GUARANTEED("c", 2) "]}",
        NULL);

    struct job *first = start(world, pod);

    assert_int_equal(job_bound(world, start(world, pod)), 1);

    struct job *third = start(world, pod);

    assert_waits(world, third, REASON_GUARANTEED, "nvidia.com/gpu is guaranteed to other queues");
    world_finish(world, first);
    assert_int_equal(job_bound(world, third), 1);
    assert_int_equal(job_bound(world, start(world, (struct job){.queue = "root.t.b"})), 1);
}

static void test_nor_does_such_a_gang_grow_into_them(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 6});
    world_configure(world, GUARANTEED("a", 2) ", {name: b}", NULL);

    struct job *gang = start(world, (struct job){.queue = "root.b",
                                                 .parts = {{.count = 6, .required = 1}},
                                                 .never_borrows = true});

    assert_int_equal(job_bound(world, gang), 4);
}

/* With its job gone, root.a would have CPUs guaranteed that it does not use. */
static void test_such_a_gang_evicts_only_for_room_that_it_may_take(void **state)
{
    struct world *world = *state;
    struct job owner = {.queue = "root.b", .parts = {{.cpu = 8}}, .never_borrows = true};

    world_add_machines(world, 1, (struct machine){.cpu = 16, .gpus = 2});
    world_configure(
        world,
        "{name: a, resources: {guaranteed: {nvidia.com/gpu: 1, cpu: 12}}}, " GUARANTEED("b", 1),
        NULL);

    struct job *borrower =
        start(world, (struct job){.queue = "root.a", .parts = {{.cpu = 12, .gpus = 2}}});
    struct job *too_large = start(world, owner);

    world_wait(world, 10 * MINUTE_MS);
    assert_int_equal(borrower->evictions, 0);
    world_finish(world, too_large);
    owner.parts[0].cpu = 4;

    struct job *small = start(world, owner);

    world_wait(world, 10 * MINUTE_MS);
    assert_int_equal(job_bound(world, small), 1);
}

static void test_a_lone_pod_takes_a_whole_gpu_and_else_a_slice(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 1, .slices = 4});
    world_add_machines(world, 1, (struct machine){.gpus = 1});
    world_configure(world, "{name: a}", NULL);
    start(world, (struct job){.queue = "root.a"});
    assert_int_equal(physical_gpus(world), GPU_WHOLE);
    start(world, (struct job){.queue = "root.a"});
    assert_int_equal(physical_gpus(world), GPU_WHOLE + GPU_WHOLE / 4);
}

static void test_a_gang_waits_for_whole_gpus_beside_idle_slices(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 1, .slices = 4});
    world_add_machines(world, 1, (struct machine){.gpus = 4});
    world_configure(world, "{name: a}", NULL);

    struct job *first = start(world, (struct job){.queue = "root.a"});
    struct job *gang = start(
        world, (struct job){.queue = "root.a", .parts = {{.count = 1}, {.count = 3, .gpus = 1}}});

    assert_int_equal(job_bound(world, gang), 0);
    world_finish(world, first);
    assert_int_equal(physical_gpus(world), 4 * GPU_WHOLE);
}

static void test_a_gang_that_cannot_afford_whole_gpus_is_spread_over_slices(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 2, (struct machine){.gpus = 1, .slices = 4});
    world_add_machines(world, 1, (struct machine){.gpus = 4});
    world_configure(world, "{name: a, resources: {max: {muster/gpu: 1}}}", NULL);

    struct job *gang = start(world, (struct job){.queue = "root.a", .parts = {{.count = 2}}});

    assert_int_equal(physical_gpus(world), GPU_WHOLE / 2);
    assert_ptr_not_equal(world_find_pod(world, gang, 0, 0)->facts.node,
                         world_find_pod(world, gang, 0, 1)->facts.node);
    assert_true(job_status(world, gang).shares_gpus);
}

static void test_a_gang_takes_slices_once_the_whole_gpus_have_gone(void **state)
{
    struct world *world = *state;
    struct machine *whole = world_add_machines(world, 1, (struct machine){.gpus = 2});

    world_add_machines(world, 1, (struct machine){.gpus = 1, .slices = 4});
    world_configure(world, "{name: a}", NULL);
    world_add_stranger(world, whole, (struct part){.gpus = 1});

    struct job *gang = start(world, (struct job){.queue = "root.a", .parts = {{.count = 2}}});

    assert_int_equal(job_bound(world, gang), 0);
    whole->deleted = true;
    world_report_machine(world, whole);
    world_wait(world, MINUTE_MS);
    assert_int_equal(job_bound(world, gang), 2);
}

static void test_an_array_grows_before_a_younger_job_of_its_queue(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 2});
    world_configure(world, "{name: a}", NULL);

    struct job *first = start(world, (struct job){.queue = "root.a"});
    struct job *array = start_array(world, "root.a", 4);
    struct job *younger = start(world, (struct job){.queue = "root.a"});

    world_finish(world, first);
    assert_int_equal(job_bound(world, array), 2);
    assert_int_equal(job_bound(world, younger), 0);
}

static void test_an_array_shares_freed_room_with_another_queue(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 7});
    world_configure(world, "{name: a}, {name: b}, {name: c}", NULL);

    struct job *first = start(world, (struct job){.queue = "root.c", .parts = {{.count = 6}}});
    struct job *array = start_array(world, "root.a", 7);

    for (int i = 0; i < 7; i++)
        start(world, (struct job){.queue = "root.b"});
    world_finish(world, first);
    assert_in_range(job_bound(world, array), 3, 4);
}

static void test_the_room_of_an_arrays_pod_goes_to_whoever_is_next(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 4});
    world_configure(world, "{name: a}, {name: b}", NULL);

    struct job *array = start_array(world, "root.a", 4);
    struct job *other = start(world, (struct job){.queue = "root.b"});

    world_find_pod(world, array, 0, 3)->facts.state = POD_FAILED;
    world_settle(world);
    assert_int_equal(job_bound(world, other), 1);
}

/* One budget covers every job of the namespace "ns". */
static void add_budget(struct world *world, int allowed)
{
    sched_put_budget(world->sched, "ns", "budget", &(struct selector){0}, allowed);
}

static void test_a_victim_that_breaks_no_budget_goes_first(void **state)
{
    struct world *world = *state;
    struct selector pods = {0};

    world_add_machines(world, 1, (struct machine){.gpus = 2});
    world_configure(world, GUARANTEED("a", 1) ", {name: b}", NULL);

    struct job *older = start(world, (struct job){.queue = "root.b"});
    const char *covered = start(world, (struct job){.queue = "root.b"})->name;

    selector_require(&pods, "job", SELECT_IN, &covered, 1);
    sched_put_budget(world->sched, "ns", "budget", &pods, 0);
    start(world, (struct job){.queue = "root.a"});
    world_wait(world, HOUR_MS);
    assert_int_equal(older->evictions, 1);
    assert_int_equal(world->evictions, 1);
}

static const struct budget_case {
    const char *name;
    int covered; /* jobs of one GPU, which would go first but for the budget */
    int allowed;
    int other_gpus; /* of one job that no budget covers */
    int want_covered;
    int want_other;
} budget_cases[] = {
    {"two that fit a budget together both go", 2, 2, 2, .want_covered = 2},
    {"two that fit it only singly are spared for a larger one", 2, 1, 2, .want_other = 1},
    {"what a budget can spare is still taken", 3, 1, 1, .want_covered = 1, .want_other = 1},
    {"with no other victim the budget is broken", 2, 1, 0, .want_covered = 2},
};

/* A guarantee needs two GPUs. */
static void test_victims_share_a_budget(void **state)
{
    const struct budget_case *row = *state;
    struct world *world = NULL;
    struct job *other = NULL;

    world_setup((void **)&world);
    world_add_machines(world, 1, (struct machine){.gpus = row->covered + row->other_gpus});
    world_configure(world, GUARANTEED("a", 2) ", {name: b}", NULL);
    for (int i = 0; i < row->covered; i++)
        start(world, (struct job){.queue = "root.b"});
    if (row->other_gpus)
        other = start(world, (struct job){.queue = "root.b",
                                          .namespace = "other",
                                          .priority = 1,
                                          .parts = {{.gpus = row->other_gpus}}});
    add_budget(world, row->allowed);

    struct job *owner = start(world, (struct job){.queue = "root.a", .parts = {{.count = 2}}});

    world_wait(world, HOUR_MS);
    assert_int_equal(job_bound(world, owner), 2);
    assert_int_equal(other ? other->evictions : 0, row->want_other);
    assert_int_equal(world->evictions, row->want_covered + row->want_other);
    world_teardown((void **)&world);
}

static void test_evictions_for_a_lowered_maximum_share_a_budget(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 3});

    struct job *other = start(world, (struct job){.queue = "root.a", .namespace = "other"});

    start(world, (struct job){.queue = "root.a"});
    start(world, (struct job){.queue = "root.a"});
    add_budget(world, 1);
    world_configure(world,
                    "{name: a, resources: {max: {nvidia.com/gpu: 1}}, "
                    "properties: {quota.preemption.delay: 1m}}",
                    "preemption: {quotapreemptionenabled: true}");
    world_wait(world, HOUR_MS);
    assert_int_equal(other->evictions, 1);
    assert_int_equal(world->evictions, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_a_queue_below_its_guarantee_goes_before_a_borrower_of_any_priority),
        WORLD_TEST(test_no_priority_passes_the_reservation_of_a_queue_below_its_guarantee),
        WORLD_TEST(test_a_pod_that_is_never_evicted_leaves_other_queues_their_guarantees),
        WORLD_TEST(test_a_priority_passes_a_reservation_once_its_queue_has_its_guarantee),
        WORLD_TEST(test_two_reservations_do_not_wait_for_each_other),
        WORLD_TEST(test_nor_does_such_a_gang_grow_into_them),
        WORLD_TEST(test_such_a_gang_evicts_only_for_room_that_it_may_take),
        WORLD_TEST(test_a_lone_pod_takes_a_whole_gpu_and_else_a_slice),
        WORLD_TEST(test_a_gang_waits_for_whole_gpus_beside_idle_slices),
        WORLD_TEST(test_a_gang_that_cannot_afford_whole_gpus_is_spread_over_slices),
        WORLD_TEST(test_a_gang_takes_slices_once_the_whole_gpus_have_gone),
        WORLD_TEST(test_an_array_grows_before_a_younger_job_of_its_queue),
        WORLD_TEST(test_an_array_shares_freed_room_with_another_queue),
        WORLD_TEST(test_the_room_of_an_arrays_pod_goes_to_whoever_is_next),
        WORLD_TEST(test_a_victim_that_breaks_no_budget_goes_first),
        WORLD_TEST(test_evictions_for_a_lowered_maximum_share_a_budget),
    };

    return RUN_TABLE(test_victims_share_a_budget, budget_cases) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
