/* Who is evicted for whom. */
#include "tests/unit/sched/world.h"

#define GUARANTEE(gpus) "resources: {guaranteed: {nvidia.com/gpu: " #gpus "}}"

static struct job *start(struct world *world, struct job job)
{
    struct job *added = world_submit(world, job);

    world_wait(world, SECOND_MS);
    return added;
}

static struct job *submit(struct world *world, const char *queue, int pods)
{
    return start(world, (struct job){.queue = queue, .parts = {{.count = pods, .gpus = 1}}});
}

static void test_a_guarantee_reclaims_no_more_than_it_needs(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 6});
    world_configure(world, "{name: a, " GUARANTEE(2) "}, {name: b}", NULL);
    for (int i = 0; i < 12; i++)
        submit(world, "root.b", 1);

    struct job *claimant = submit(world, "root.a", 2);

    world_wait(world, 28 * SECOND_MS);
    assert_int_equal(world->evictions, 0);
    world->kubelets_stall = true;
    world_wait(world, 2 * SECOND_MS);
    assert_waits(world, claimant, REASON_PREEMPTING, "stopping");
    assert_waits(world, world->jobs.items[5], REASON_PREEMPTED,
                 "preempted by TFJob ns/job-12 in root.a");
    world->kubelets_stall = false;
    world_wait(world, HOUR_MS);
    assert_int_equal(world->evictions, 2);
    assert_int_equal(job_bound(world, claimant), 2);

    /* The victims have kept their places, ahead of the six that never ran. */
    world_finish(world, claimant);
    assert_int_equal(job_bound(world, world->jobs.items[4]), 1);
    assert_int_equal(job_bound(world, world->jobs.items[5]), 1);
}

static void test_a_victim_may_fall_below_its_guarantee(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.cpu = 8});
    world_configure(world,
                    "{name: a, resources: {guaranteed: {cpu: 3}}}, "
                    "{name: b, resources: {guaranteed: {cpu: 5}}}",
                    NULL);
    start(world, (struct job){.queue = "root.a", .parts = {{.count = 1, .cpu = 4}}});
    start(world, (struct job){.queue = "root.b", .parts = {{.count = 1, .cpu = 1}}});
    start(world, (struct job){.queue = "root.b", .parts = {{.count = 1, .cpu = 4}}});
    world_wait(world, HOUR_MS);
    assert_int_equal(world->evictions, 1);
    assert_int_equal(queue_used(world, "root.b", RESOURCE_CPU), 5000);
}

static void test_surplus_members_go_first(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 12});
    world_configure(world, "{name: a, " GUARANTEE(2) "}, {name: b}", NULL);

    struct job *elastic = start(
        world, (struct job){.queue = "root.b", .parts = {{.count = 11, .required = 1, .gpus = 1}}});
    struct job *small = submit(world, "root.b", 1);
    struct job *claimant = submit(world, "root.a", 1);

    world_wait(world, HOUR_MS);
    assert_int_equal(job_bound(world, claimant) + job_bound(world, small), 2);
    assert_int_equal(job_bound(world, elastic), 10);
    assert_int_equal(world->pods_made, 13);
    world_finish(world, claimant);
    assert_int_equal(job_bound(world, elastic), 11);
}

static const struct choice_case {
    const char *name;
    int running[4]; /* GPUs of each gang in the borrowing queue; together they fill the node */
    int priorities[4];
    int opted_out; /* counted from 1 */
    int asked;
    int evicted[4];
} choice_cases[] = {
    {"the smallest that is enough", {4, 1, 2, 1}, .asked = 2, .evicted = {0, 0, 1, 0}},
    {"one gang rather than three", {1, 5, 1, 1}, .asked = 3, .evicted = {0, 1, 0, 0}},
    {"the newest of equals", {2, 2, 2, 2}, .asked = 2, .evicted = {0, 0, 0, 1}},
    {"the lowest priority", {2, 2, 2, 2}, {-1, -2, -1, -1}, .asked = 2, .evicted = {0, 1, 0, 0}},
    {"not one that has opted out",
     {2, 2, 2, 2},
     .opted_out = 4,
     .asked = 2,
     .evicted = {0, 0, 1, 0}},
    {"even that one as a last choice",
     {1, 1, 1, 5},
     .opted_out = 4,
     .asked = 4,
     .evicted = {0, 0, 0, 1}},
    {"nobody if the plan would be incomplete", {2, 2, 2, 2}, {0, 1, 1, 1}, .asked = 4},
    {"nobody for a gang beyond its guarantee", {2, 2, 2, 2}, .asked = 5},
};

static void test_choice(void **state)
{
    const struct choice_case *row = *state;
    struct world *world = NULL;

    world_setup((void **)&world);
    world_add_machines(world, 1, (struct machine){.gpus = 8});
    world_configure(
        world,
        "{name: a, " GUARANTEE(4) ", properties: {preemption.reclaim: not-higher}}, {name: b}",
        NULL);
    for (int i = 0; i < 4; i++)
        start(world, (struct job){.queue = "root.b",
                                  .parts = {{.count = row->running[i], .gpus = 1}},
                                  .priority = row->priorities[i],
                                  .last_victim = row->opted_out == i + 1});
    submit(world, "root.a", row->asked);
    world_wait(world, HOUR_MS);
    for (int i = 0; i < 4; i++)
        assert_int_equal(world->jobs.items[i]->evictions, row->evicted[i]);
    world_teardown((void **)&world);
}

static void test_a_gang_that_is_only_charged_is_never_evicted(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 8});
    world_configure(world, "{name: a, " GUARANTEE(8) "}, {name: b}", NULL);
    for (int i = 0; i < 2; i++)
        start(world, (struct job){.queue = "root.b",
                                  .parts = {{.count = 4, .gpus = 1}},
                                  .never_victim = i == 1});
    submit(world, "root.a", 4);
    submit(world, "root.a", 4);
    world_wait(world, HOUR_MS);
    assert_int_equal(world->jobs.items[0]->evictions, 1);
    assert_int_equal(world->jobs.items[1]->evictions, 0);
}

static const struct rule_case {
    const char *name;
    const char *queues;
    const char *settings;
    const char *claimant;      /* it has priority 1, and the running job, in root.b, has 0 */
    int evicted_after_minutes; /* 0 for never */
} rule_cases[] = {
    {"a guarantee reclaims", "{name: a, " GUARANTEE(2) "}, {name: b}", NULL, "root.a", 1},
    {"so does a parent's", "{name: t, " GUARANTEE(2) ", queues: [{name: a}]}, {name: b}", NULL,
     "root.t.a", 1},
    {"not from within a guarantee", "{name: a, " GUARANTEE(2) "}, {name: b, " GUARANTEE(2) "}",
     NULL, "root.a", 0},
    {"not without one", "{name: a}, {name: b}", NULL, "root.a", 0},
    {"not while evictions are paused", "{name: a, " GUARANTEE(2) "}, {name: b}",
     "preemption: {enabled: false}", "root.a", 0},
    {"not past a fence",
     "{name: a, " GUARANTEE(2) ", properties: {preemption.policy: fence}}, {name: b}", NULL,
     "root.a", 0},
    {"but into one",
     "{name: a, " GUARANTEE(2) "}, {name: b, properties: {preemption.policy: fence}}", NULL,
     "root.a", 1},
    {"not from an immune queue",
     "{name: a, " GUARANTEE(2) "}, {name: b, properties: {preemption.policy: disabled}}", NULL,
     "root.a", 0},
    {"not by one that never reclaims",
     "{name: a, " GUARANTEE(2) ", properties: {preemption.reclaim: never}}, {name: b}", NULL,
     "root.a", 0},
    {"from a higher priority too",
     "{name: a, " GUARANTEE(2) "}, {name: b, properties: {priority.offset: 2}}", NULL, "root.a", 1},
    {"unless it follows YuniKorn's rule",
     "{name: a, " GUARANTEE(2) ", properties: {preemption.reclaim: not-higher}}, {name: b, "
                               "properties: {priority.offset: 2}}",
     NULL, "root.a", 0},
    {"not by a priority above the queue's most",
     "{name: b, properties: {preemption.within-queue: lower-priority, priority.max: 0}}", NULL,
     "root.b", 0},
    {"after the delay",
     "{name: a, " GUARANTEE(2) ", properties: {preemption.delay: 270s}}, {name: b}", NULL, "root.a",
     5},
    {"after the minimum run time",
     "{name: a, " GUARANTEE(2) "}, {name: b, properties: {preemption.min-runtime: 570s}}", NULL,
     "root.a", 10},
    {"not by priority within a leaf", "{name: b}", NULL, "root.b", 0},
    {"unless it opts in", "{name: b, properties: {preemption.within-queue: lower-priority}}", NULL,
     "root.b", 1},
};

static void test_rule(void **state)
{
    const struct rule_case *row = *state;
    struct world *world = NULL;
    int evicted_after = 0;

    world_setup((void **)&world);
    world_add_machines(world, 1, (struct machine){.gpus = 2});
    world_configure(world, row->queues, row->settings);
    assert_int_equal(job_bound(world, submit(world, "root.b", 2)), 2);
    start(world,
          (struct job){.queue = row->claimant, .parts = {{.count = 2, .gpus = 1}}, .priority = 1});
    for (int minute = 1; minute <= 30 && !evicted_after; minute++) {
        world_wait(world, MINUTE_MS);
        evicted_after = world->evictions ? minute : 0;
    }
    assert_int_equal(evicted_after, row->evicted_after_minutes);
    world_teardown((void **)&world);
}

static void test_guarantees_on_different_resources_do_not_loop(void **state)
{
    struct world *world = *state;
    const struct part all = {.count = 1, .cpu = 4, .gpus = 2};

    world_add_machines(world, 1, (struct machine){.cpu = 4, .gpus = 2});
    world_configure(
        world, "{name: a, " GUARANTEE(2) "}, {name: b, resources: {guaranteed: {cpu: 4}}}", NULL);
    start(world, (struct job){.queue = "root.a", .parts = {all}});
    start(world, (struct job){.queue = "root.b", .parts = {all}});
    world_wait(world, HOUR_MS);
    assert_int_equal(world->evictions, 0);
}

/* Each needs all the CPU, and grows beyond its guarantee as soon as it runs. */
static void test_elastic_gangs_do_not_evict_each_other_in_turn(void **state)
{
    struct world *world = *state;
    struct job job = {.parts = {{.count = 8, .required = 1, .gpus = 1}, {.count = 1, .cpu = 8}}};

    world_add_machines(world, 1, (struct machine){.cpu = 8, .gpus = 8});
    world_configure(world, "{name: a, " GUARANTEE(2) "}, {name: b, " GUARANTEE(2) "}", NULL);
    job.queue = "root.a";
    start(world, job);
    job.queue = "root.b";
    start(world, job);
    world_wait(world, 2 * MINUTE_MS);
    assert_int_equal(world->evictions, 0);
}

#define DEVICES(name, count) "resources: {guaranteed: {" name ": " #count "}}"

/* Two slices are within the guarantee, and two whole GPUs are not. */
static void test_a_claim_is_priced_where_it_would_land(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 2});
    world_add_stranger(world,
                       world_add_machines(world, 1, (struct machine){.gpus = 1, .slices = 8}),
                       (struct part){.gpus = 8});
    world_configure(world,
                    "{name: a, " DEVICES("muster/gpu", 1) "}, "
                                                          "{name: b, " DEVICES("muster/gpu", 1) "}",
                    NULL);
    submit(world, "root.a", 2);
    submit(world, "root.b", 2);
    world_wait(world, 2 * MINUTE_MS);
    assert_int_equal(world->evictions, 0);
}

static void test_a_claim_takes_the_gpus_that_its_guarantee_covers(void **state)
{
    struct world *world = *state;

    world_configure(world, "{name: a, " DEVICES("muster/gpu", 0.5) "}, {name: b}", NULL);
    world_add_machines(world, 1, (struct machine){.gpus = 2});
    start(world,
          (struct job){.queue = "root.b", .parts = {{.count = 2, .gpus = 1}}, .priority = -1});
    world_add_machines(world, 1, (struct machine){.gpus = 1, .slices = 4});
    submit(world, "root.b", 4);
    submit(world, "root.a", 1);
    world_wait(world, 2 * MINUTE_MS);
    assert_int_equal(queue_used(world, "root.a", RESOURCE_PHYSICAL_GPU), GPU_WHOLE / 4);
    assert_int_equal(world->evictions, 1);
}

static void test_a_guarantee_of_one_product_reclaims_that_product(void **state)
{
    static const char *const products[] = {"T4", "A100", "L4"};
    struct world *world = *state;

    world_configure(world, "{name: a, " DEVICES("muster/gpu.A100", 2) "}, {name: b}", NULL);
    for (size_t i = 0; i < ARRAY_LEN(products); i++) {
        world_add_machines(world, 1, (struct machine){.gpus = 2, .product = products[i]});
        submit(world, "root.b", 2);
    }
    submit(world, "root.a", 2);
    submit(world, "root.a", 2);
    world_wait(world, HOUR_MS);
    assert_int_equal(queue_used(world, "root.a", resource_id("muster/gpu.A100")), 2 * GPU_WHOLE);
    assert_int_equal(world->evictions, 1);
}

static void test_a_gang_that_cannot_launch_stops_evicting(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 2});
    world_configure(world, "{name: a, " GUARANTEE(2) "}, {name: b}", NULL);

    struct job *victim = submit(world, "root.b", 2);
    struct job *broken = start(
        world,
        (struct job){.queue = "root.a", .parts = {{.count = 2, .gpus = 1}}, .binds_fail = true});

    world_wait(world, 3 * HOUR_MS);
    assert_int_equal(victim->evictions, 3);
    assert_waits(world, broken, REASON_SHORTAGE, "evicts no more");
    assert_int_equal(job_bound(world, victim), 2);

    struct job *sound = submit(world, "root.a", 2);

    broken->binds_fail = false;
    world_wait(world, MINUTE_MS);
    assert_int_equal(job_bound(world, sound), 2);
}

static void test_the_victims_place_among_running_jobs_is_kept_too(void **state)
{
    struct world *world = *state;
    const struct part all = {.count = 1, .gpus = 2};

    world_add_machines(world, 1, (struct machine){.gpus = 2});
    world_configure(world,
                    "{name: a, maxapplications: 1, "
                    "properties: {preemption.within-queue: lower-priority}}",
                    NULL);
    start(world, (struct job){.queue = "root.a", .parts = {all}});

    struct job *next = start(world, (struct job){.queue = "root.a", .parts = {{.count = 1}}});
    struct job *urgent =
        start(world, (struct job){.queue = "root.a", .parts = {all}, .priority = 1});

    world->kubelets_stall = true;
    world_wait(world, MINUTE_MS);
    assert_int_equal(world->evictions, 1);
    assert_waits(world, next, REASON_RESERVED, "about to start");
    world->kubelets_stall = false;
    world_settle(world);
    assert_int_equal(job_bound(world, urgent), 1);
}

static void test_victims_are_on_the_node_that_is_needed(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 3, (struct machine){.gpus = 4});
    world_configure(world, "{name: a, " GUARANTEE(4) "}, {name: b, " GUARANTEE(8) "}",
                    "nodesortpolicy: {type: fair}");
    for (int i = 0; i < 12; i++)
        submit(world, "root.b", 1);

    struct job *claimant =
        start(world, (struct job){.queue = "root.a", .parts = {{.count = 1, .gpus = 4}}});

    world_wait(world, HOUR_MS);
    assert_int_equal(job_bound(world, claimant), 1);
    assert_int_equal(world->evictions, 4);
}

/* The small job is the first choice, and too small. The plan must then not use its node. */
static void test_nobody_is_evicted_whom_the_other_victims_make_needless(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 4, (struct machine){.gpus = 1});
    world_configure(world, "{name: a, " GUARANTEE(2) "}, {name: b}", NULL);

    struct job *small = submit(world, "root.b", 1);

    start(world,
          (struct job){.queue = "root.b", .parts = {{.count = 3, .gpus = 1}}, .last_victim = true});

    struct job *claimant = submit(world, "root.a", 2);

    world_wait(world, HOUR_MS);
    assert_int_equal(job_bound(world, claimant), 2);
    assert_int_equal(small->evictions, 0);
}

static void test_a_lowered_maximum_evicts_only_if_asked_to(void **state)
{
    struct world *world = *state;
    const char *lowered = "{name: a, resources: {max: {nvidia.com/gpu: 2}}, properties: "
                          "{quota.preemption.delay: 10m}}";

    world_add_machines(world, 1, (struct machine){.gpus = 4});
    for (int i = 0; i < 4; i++)
        submit(world, "root.a", 1);
    world_configure(world, lowered, NULL);
    world_wait(world, HOUR_MS);
    world_configure(world, lowered, "preemption: {quotapreemptionenabled: true}");
    world_wait(world, 9 * MINUTE_MS);
    assert_int_equal(world->evictions, 0);
    world_wait(world, 2 * MINUTE_MS);
    assert_int_equal(world->evictions, 2);
}

static void test_a_lowered_maximum_takes_surplus_members_first(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 6});

    struct job *elastic = start(
        world, (struct job){.queue = "root.a", .parts = {{.count = 5, .required = 1, .gpus = 1}}});
    struct job *newer = submit(world, "root.a", 1);

    world_configure(world,
                    "{name: a, resources: {max: {nvidia.com/gpu: 3}}, "
                    "properties: {quota.preemption.delay: 1m}}",
                    "preemption: {quotapreemptionenabled: true}");
    world_wait(world, HOUR_MS);
    assert_int_equal(job_bound(world, elastic), 2);
    assert_int_equal(job_bound(world, newer), 1);
    assert_int_equal(world->pods_made, 6);
}

static void test_a_lowered_maximum_spares_a_gang_that_is_only_charged(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 2});

    struct job *older = submit(world, "root.a", 1);
    struct job *charged = start(
        world,
        (struct job){.queue = "root.a", .parts = {{.count = 1, .gpus = 1}}, .never_victim = true});

    world_configure(world,
                    "{name: a, resources: {max: {nvidia.com/gpu: 1}}, "
                    "properties: {quota.preemption.delay: 1m}}",
                    "preemption: {quotapreemptionenabled: true}");
    world_wait(world, HOUR_MS);
    assert_int_equal(job_bound(world, charged), 1);
    assert_int_equal(job_bound(world, older), 0);
}

static void check_what_if(const struct gang_spec *spec, void *context)
{
    struct world *world = context;
    struct what_if result;

    sched_what_if(world->sched, spec, &result);
    assert_int_equal(result.outlook, OUTLOOK_PREEMPTS);
    assert_string_equal(result.queue, "root.a");
    assert_int_equal(result.placements.len, 2);
    assert_string_equal(result.placements.items[1].node, "node-0");
    assert_int_equal(result.victims.len, 1);
    assert_string_equal(result.victims.items[0].name, "job-1");
    what_if_clear(&result);
}

static void test_what_if_names_the_victims_and_evicts_nobody(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 4});
    world_configure(world, "{name: a, " GUARANTEE(2) "}, {name: b}", NULL);
    submit(world, "root.b", 2);
    submit(world, "root.b", 2);
    world_with_spec(&(struct job){"asked", "root.a", .parts = {{.count = 2, .gpus = 1}}},
                    check_what_if, world);
    world_wait(world, HOUR_MS);
    assert_int_equal(world->evictions, 0);
}

static const struct sampling_case {
    const char *name;
    struct job far;    /* on the last node, which the first sample leaves out */
    bool near_is_safe; /* the others are in a queue that cannot be preempted */
    bool far_loses;
} sampling_cases[] = {
    {"an equal victim is found nearby", {.parts = {{.count = 2}}}, false, false},
    {"the lowest priority goes first", {.parts = {{.count = 2}}, .priority = -1}, false, true},
    {"surplus members go first", {.parts = {{.count = 2, .required = 1}}}, false, true},
    {"a vain sample is followed by a full search", {.parts = {{.count = 2}}}, true, true},
};

static void test_a_large_cluster_is_sampled(void **state)
{
    const struct sampling_case *row = *state;
    struct world *world = NULL;
    struct job far = row->far;

    world_setup((void **)&world);
    world->options.sample_nodes = 1;
    world_restart(world);
    world_configure(
        world,
        "{name: a, " GUARANTEE(2) "}, {name: b}, "
                                  "{name: safe, properties: {preemption.policy: disabled}}",
        NULL);
    world_add_machines(world, 12, (struct machine){.gpus = 2});
    for (int i = 0; i < 12; i++)
        submit(world, row->near_is_safe ? "root.safe" : "root.b", 2);
    world_add_machines(world, 1, (struct machine){.gpus = 2});
    far.queue = "root.b";
    far.parts[0].gpus = 1;

    struct job *newest = start(world, far);
    struct job *claimant = submit(world, "root.a", 1);

    world_wait(world, MINUTE_MS);
    assert_int_equal(job_bound(world, claimant), 1);
    assert_int_equal(world->evictions, 1);
    assert_int_equal(newest->evictions, row->far_loses);
    world_teardown((void **)&world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_a_guarantee_reclaims_no_more_than_it_needs),
        WORLD_TEST(test_a_victim_may_fall_below_its_guarantee),
        WORLD_TEST(test_surplus_members_go_first),
        WORLD_TEST(test_a_gang_that_is_only_charged_is_never_evicted),
        WORLD_TEST(test_guarantees_on_different_resources_do_not_loop),
        WORLD_TEST(test_elastic_gangs_do_not_evict_each_other_in_turn),
        WORLD_TEST(test_a_claim_is_priced_where_it_would_land),
        WORLD_TEST(test_a_claim_takes_the_gpus_that_its_guarantee_covers),
        WORLD_TEST(test_a_guarantee_of_one_product_reclaims_that_product),
        WORLD_TEST(test_a_gang_that_cannot_launch_stops_evicting),
        WORLD_TEST(test_a_lowered_maximum_takes_surplus_members_first),
        WORLD_TEST(test_a_lowered_maximum_spares_a_gang_that_is_only_charged),
        WORLD_TEST(test_the_victims_place_among_running_jobs_is_kept_too),
        WORLD_TEST(test_victims_are_on_the_node_that_is_needed),
        WORLD_TEST(test_nobody_is_evicted_whom_the_other_victims_make_needless),
        WORLD_TEST(test_a_lowered_maximum_evicts_only_if_asked_to),
        WORLD_TEST(test_what_if_names_the_victims_and_evicts_nobody),
    };

    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_TABLE(test_a_large_cluster_is_sampled, sampling_cases) +
           RUN_TABLE(test_choice, choice_cases) + RUN_TABLE(test_rule, rule_cases);
}
