/* Fair share with a memory, and budgets. */
#include "sched/usage.h"
#include "tests/unit/sched/world.h"

#define TWO_QUEUES "{name: a}, {name: b}"
#define FAIR_LEAF "{name: a, properties: {application.sort.policy: fair}}"
#define DAILY(hours) "properties: {budget.period: day, budget.gpu-hours: " #hours "}"

static struct job *submit(struct world *world, struct job job, int gpus)
{
    job.queue = job.queue ? job.queue : "root.a";
    job.parts[0] = (struct part){.count = 1, .gpus = gpus};

    struct job *submitted = world_submit(world, job);

    world_settle(world);
    return submitted;
}

static struct job *start(struct world *world, const char *queue, int gpus)
{
    return submit(world, (struct job){.queue = queue}, gpus);
}

static struct job *start_as(struct world *world, const char *user, int gpus)
{
    return submit(world, (struct job){.user = user}, gpus);
}

/* One node of 8 GPUs, at the start of a day. */
static void begin(struct world *world, const char *queues)
{
    world_wait(world, period_end(PERIOD_DAY, world->now) - world->now);
    world_add_machines(world, 1, (struct machine){.gpus = 8, .product = "H100"});
    world_configure(world, queues, NULL);
}

static void run_for(struct world *world, const char *queue, int64_t ms)
{
    struct job *job = start(world, queue, 8);

    world_wait(world, ms);
    world_finish(world, job);
}

static const struct turn_case {
    const char *name;
    const char *queues;
    int64_t a_runs;
    int64_t b_runs; /* after that and a pause */
    int64_t pause;
    bool a_is_next;
} turn_cases[] = {
    {"the queue that has used less goes first", TWO_QUEUES, 2 * HOUR_MS, HOUR_MS, 0, false},
    {"seconds of use decide nothing", TWO_QUEUES, 60 * SECOND_MS, SECOND_MS, 0, true},
    {"past use is divided by weight", "{name: a, properties: {weight: 3}}, {name: b}", 2 * HOUR_MS,
     HOUR_MS, 0, true},
    {"old use has faded", TWO_QUEUES, 3 * HOUR_MS, HOUR_MS, 14 * DAY_MS, true},
    {"but not yet after one half-life", TWO_QUEUES, 3 * HOUR_MS, HOUR_MS, 7 * DAY_MS, false},
    {"a guarantee comes first",
     "{name: a, resources: {guaranteed: {nvidia.com/gpu: 8}}, properties: {preemption.reclaim: "
     "never}}, {name: b}",
     9 * HOUR_MS, HOUR_MS, 0, true},
};

/* Each has a job waiting when the node comes free, and a's is the older. */
static void test_turn(void **state)
{
    const struct turn_case *c = *state;
    void *made = NULL;

    world_setup(&made);

    struct world *world = made;

    begin(world, c->queues);
    run_for(world, "root.a", c->a_runs);
    world_wait(world, c->pause);

    struct job *running = start(world, "root.b", 8);
    struct job *of_a = start(world, "root.a", 8);
    struct job *of_b = start(world, "root.b", 8);

    world_wait(world, c->b_runs);
    world_finish(world, running);
    assert_int_equal(job_bound(world, of_a), c->a_is_next);
    assert_int_equal(job_bound(world, of_b), !c->a_is_next);
    world_teardown(&made);
}

static void test_the_memory_can_be_turned_off(void **state)
{
    struct world *world = *state;

    begin(world, "{name: p, properties: {fairshare.half-life: off}, queues: [" TWO_QUEUES "]}");

    struct job *running = start(world, "root.p.a", 8);
    struct job *older = start(world, "root.p.a", 8);

    start(world, "root.p.b", 8);
    world_wait(world, DAY_MS);
    world_finish(world, running);
    assert_int_equal(job_bound(world, older), 1);
}

static void test_room_that_frees_at_once_is_still_shared(void **state)
{
    struct world *world = *state;

    begin(world, TWO_QUEUES);

    struct job *running = start(world, "root.a", 8);

    for (int i = 0; i < 16; i++)
        start(world, i < 8 ? "root.a" : "root.b", 1);
    world_wait(world, HOUR_MS);
    world_finish(world, running);
    assert_int_equal(queue_used(world, "root.a", RESOURCE_GPU), 4);
}

static void test_one_job_passes_a_colleagues_many(void **state)
{
    struct world *world = *state;
    struct standing_view standing;
    struct forecast forecast;

    begin(world, FAIR_LEAF);

    struct job *running = start_as(world, "ada", 8);

    for (int i = 0; i < 20; i++)
        start_as(world, "ada", 8);

    struct job *single = start_as(world, "bo", 8);

    world_wait(world, 10 * SECOND_MS);
    assert_true(sched_forecast(world->sched, single->name, false, &forecast));
    assert_int_equal(forecast.place, 1);
    assert_true(sched_user_standing(world->sched, single->name, &standing));
    assert_true(standing.place == 1 && standing.rivals == 2);
    world_finish(world, running);
    assert_int_equal(job_bound(world, single), 1);
}

static void test_new_users_do_not_starve_a_heavy_ones_gang(void **state)
{
    static const char *const users[] = {"u0", "u1", "u2", "u3", "u4", "u5"};
    struct world *world = *state;

    begin(world, FAIR_LEAF);

    struct job *running = start_as(world, "ada", 4);
    struct job *large = start_as(world, "ada", 8);

    for (size_t i = 0; i < ARRAY_LEN(users) && !job_bound(world, large); i++) {
        world_wait(world, 3 * MINUTE_MS);

        struct job *next = start_as(world, users[i], 4);

        world_finish(world, running);
        running = next;
    }
    assert_int_equal(job_bound(world, large), 1);
}

static void test_a_spent_budget_stops_new_jobs_until_it_renews(void **state)
{
    struct world *world = *state;

    begin(world, "{name: p, " DAILY(8) ", queues: [" TWO_QUEUES "]}, {name: c}");

    struct job *running = start(world, "root.p.a", 4);

    world_wait(world, 3 * HOUR_MS);

    struct job *waiting = start(world, "root.p.b", 1);

    assert_waits(world, waiting, REASON_OVER_BUDGET,
                 "Queue root.p has used 12 of its 8 GPU-hours for this day. The budget renews at");
    assert_int_equal(job_bound(world, running), 1);
    assert_int_equal(job_bound(world, start(world, "root.c", 1)), 1);
    assert_int_equal(job_bound(world, start(world, "root.p.b", 0)), 1);
    world_wait(world, 21 * HOUR_MS - SECOND_MS);
    assert_int_equal(job_bound(world, waiting), 0);
    world_wait(world, SECOND_MS);
    assert_int_equal(job_bound(world, waiting), 1);
}

static void test_a_job_may_declare_only_what_is_left(void **state)
{
    struct world *world = *state;

    begin(world, "{name: a, " DAILY(10) "}");
    run_for(world, "root.a", HOUR_MS);
    assert_waits(world, submit(world, (struct job){.runtime = 3 * HOUR_MS}, 1), REASON_OVER_BUDGET,
                 "and the job declares 3. The budget renews");
    assert_waits(world, submit(world, (struct job){.runtime = 3 * HOUR_MS}, 4), REASON_OVER_BUDGET,
                 "declares 12, so it cannot start until the budget is raised.");
    assert_int_equal(job_bound(world, submit(world, (struct job){.runtime = HOUR_MS}, 2)), 1);
}

static void test_a_new_budget_counts_what_has_been_used(void **state)
{
    struct world *world = *state;

    begin(world, "{name: a}");
    run_for(world, "root.a", HOUR_MS);
    world_configure(world, "{name: a, " DAILY(8) "}", NULL);

    struct job *job = start(world, "root.a", 1);

    assert_waits(world, job, REASON_OVER_BUDGET, "has used 8 of its 8");
    world_configure(world, "{name: a, " DAILY(9) "}", NULL);
    world_settle(world);
    assert_int_equal(job_bound(world, job), 1);
}

static void test_a_reservation_ends_with_its_budget(void **state)
{
    struct world *world = *state;

    begin(world, "{name: a, " DAILY(8) "}, {name: b}");
    start(world, "root.a", 4);

    struct job *large = start(world, "root.a", 8);

    world_wait(world, HOUR_MS);

    struct job *other = start(world, "root.b", 4);

    assert_waits(world, other, REASON_RESERVED, "is reserved for");
    world_wait(world, HOUR_MS + MINUTE_MS);
    assert_waits(world, large, REASON_OVER_BUDGET, "of its 8 GPU-hours");
    assert_int_equal(job_bound(world, other), 1);
}

static void test_nobody_is_evicted_for_a_job_over_budget(void **state)
{
    struct world *world = *state;

    begin(world, "{name: a, resources: {guaranteed: {nvidia.com/gpu: 8}}, properties: "
                 "{budget.gpu-hours: 1, preemption.delay: 1h, reservation.delay: off}}, {name: b}");
    start(world, "root.a", 2);
    start(world, "root.b", 6);
    start(world, "root.a", 6);
    world_wait(world, 2 * HOUR_MS);
    assert_int_equal(world->evictions, 0);
}

static void test_a_queues_limit_is_no_declaration(void **state)
{
    struct world *world = *state;

    begin(world, "{name: a, properties: {budget.gpu-hours: 10, runtime.max: 72h}}");
    assert_waits(world, submit(world, (struct job){.limit = 72 * HOUR_MS}, 4), REASON_OVER_BUDGET,
                 "declares 288");
    assert_int_equal(job_bound(world, start(world, "root.a", 4)), 1);
}

static void test_gpus_beyond_a_jobs_minimum_need_a_budget_too(void **state)
{
    struct world *world = *state;

    begin(world, "{name: a, " DAILY(0) "}");

    struct job *job = world_submit(
        world,
        (struct job){.queue = "root.a",
                     .parts = {{.count = 1, .cpu = 1}, {.count = 4, .required = -1, .gpus = 1}}});

    world_settle(world);
    assert_waits(world, job, REASON_OVER_BUDGET, "root.a");
}

static void add_up(void *totals, const struct use_key *key, int64_t day, double gpu_ms,
                   double lost_ms)
{
    (void)day;
    assert_string_equal(key->product, "H100");
    if (strcmp(key->queue, "root.a") == 0) {
        ((double *)totals)[0] += gpu_ms / HOUR_MS;
        ((double *)totals)[1] += lost_ms / HOUR_MS;
    }
}

static void test_a_victim_restarts_on_a_spent_budget(void **state)
{
    struct world *world = *state;
    double hours[2] = {0};

    begin(world, "{name: a, " DAILY(8) "}, {name: b, resources: {guaranteed: {nvidia.com/gpu: 8}}, "
                                       "properties: {preemption.delay: 0s}}");
    sched_report_use(world->sched, add_up, hours);

    struct job *victim = start(world, "root.a", 8);

    world_wait(world, 2 * HOUR_MS);

    struct job *owner = start(world, "root.b", 8);
    struct job *fresh = start(world, "root.a", 8);

    world_wait(world, HOUR_MS);
    world_finish(world, owner);
    assert_int_equal(job_bound(world, victim), 1);
    assert_waits(world, fresh, REASON_OVER_BUDGET, "has used 16 of its 8");
    world_wait(world, HOUR_MS);
    sched_flush_use(world->sched, world->now);
    sched_report_use(world->sched, NULL, NULL);
    assert_float_equal(hours[0], 24, 0.01);
    assert_float_equal(hours[1], 16, 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_the_memory_can_be_turned_off),
        WORLD_TEST(test_room_that_frees_at_once_is_still_shared),
        WORLD_TEST(test_one_job_passes_a_colleagues_many),
        WORLD_TEST(test_new_users_do_not_starve_a_heavy_ones_gang),
        WORLD_TEST(test_a_spent_budget_stops_new_jobs_until_it_renews),
        WORLD_TEST(test_a_job_may_declare_only_what_is_left),
        WORLD_TEST(test_a_queues_limit_is_no_declaration),
        WORLD_TEST(test_gpus_beyond_a_jobs_minimum_need_a_budget_too),
        WORLD_TEST(test_a_new_budget_counts_what_has_been_used),
        WORLD_TEST(test_a_reservation_ends_with_its_budget),
        WORLD_TEST(test_nobody_is_evicted_for_a_job_over_budget),
        WORLD_TEST(test_a_victim_restarts_on_a_spent_budget),
    };

    return RUN_TABLE(test_turn, turn_cases) + cmocka_run_group_tests(tests, NULL, NULL);
}
