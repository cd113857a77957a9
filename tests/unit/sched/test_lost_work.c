/* Victims are chosen by the work that they would lose, and waited for if that saves it. */
#include "tests/unit/sched/world.h"

#define QUEUES(gpus) "{name: a, resources: {guaranteed: {nvidia.com/gpu: " #gpus "}}}, {name: b}"
#define DELAY_MS (30 * SECOND_MS)

static struct job *borrow(struct world *world, int gpus, struct job job, int64_t then_ms)
{
    job.queue = "root.b";
    job.parts[0] = (struct part){.count = 1, .gpus = gpus};

    struct job *added = world_submit(world, job);

    world_wait(world, then_ms);
    return added;
}

/* Returns once its victims have been chosen. */
static struct job *reclaim(struct world *world, int gpus)
{
    struct job *added =
        world_submit(world, (struct job){.queue = "root.a", .parts = {{.count = 1, .gpus = gpus}}});

    world_wait(world, DELAY_MS + SECOND_MS);
    return added;
}

static void begin(struct world *world, int nodes, int gpus)
{
    world_add_machines(world, nodes, (struct machine){.gpus = gpus});
    world_configure(world, QUEUES(4), NULL);
}

static void report(struct world *world, struct job *job, int64_t time)
{
    job->checkpointed_at = time;
    world_report_job(world, job);
    world_settle(world);
}

static void test_a_large_new_job_goes_before_a_small_old_one(void **state)
{
    struct world *world = *state;

    begin(world, 1, 5);

    struct job *old = borrow(world, 1, (struct job){0}, 20 * HOUR_MS);
    struct job *large = borrow(world, 4, (struct job){0}, HOUR_MS);

    reclaim(world, 1);
    assert_int_equal(old->evictions, 0);
    assert_int_equal(large->evictions, 1);
}

static void test_priority_still_comes_first(void **state)
{
    struct world *world = *state;

    begin(world, 1, 2);

    struct job *old = borrow(world, 1, (struct job){0}, 20 * HOUR_MS);

    borrow(world, 1, (struct job){.priority = 1}, HOUR_MS);
    reclaim(world, 1);
    assert_int_equal(old->evictions, 1);
    assert_int_equal(world->evictions, 1);
}

/* Each of the four loses less than the one on the other node, but together they lose more. */
static void test_the_node_that_loses_least_in_all_is_cleared(void **state)
{
    struct world *world = *state;

    begin(world, 2, 4);

    struct job *dearest = borrow(world, 1, (struct job){0}, 4 * HOUR_MS);
    struct job *filler = borrow(world, 3, (struct job){0}, SECOND_MS);

    for (int i = 0; i < 4; i++)
        borrow(world, 1, (struct job){0}, SECOND_MS);
    world_wait(world, 6 * HOUR_MS);
    world_finish(world, filler);
    borrow(world, 3, (struct job){0}, 10 * MINUTE_MS);
    reclaim(world, 4);
    assert_int_equal(dearest->evictions, 1);
    assert_int_equal(world->evictions, 2);
}

static const struct report_case {
    const char *name;
    int64_t every;
    int64_t reported; /* from now; 0 for none */
    bool old_one_goes;
} reports[] = {
    {"a job that says nothing loses all", 0, 0, false},
    {"a declared checkpoint counts", 10 * HOUR_MS + 20 * MINUTE_MS, 0, true},
    {"a reported checkpoint counts", 0, -10 * MINUTE_MS, true},
    {"a report outweighs what is declared", HOUR_MS, -5 * HOUR_MS, false},
    {"a report from the future is ignored", 0, HOUR_MS, false},
    {"a clock that is a little ahead does no harm", 0, 50 * SECOND_MS, true},
};

static void test_report(void **state)
{
    const struct report_case *c = *state;
    void *made = NULL;

    world_setup(&made);

    struct world *world = made;

    begin(world, 1, 2);

    struct job *old = borrow(world, 1, (struct job){.checkpoint_every = c->every}, 10 * HOUR_MS);
    struct job *young = borrow(world, 1, (struct job){0}, 40 * MINUTE_MS);

    report(world, old, c->reported ? world->now + c->reported : 0);
    reclaim(world, 1);
    assert_int_equal(old->evictions, c->old_one_goes);
    assert_int_equal(young->evictions, !c->old_one_goes);
    world_teardown(&made);
}

static void test_no_report_makes_a_job_dearer_than_its_age(void **state)
{
    struct world *world = *state;

    begin(world, 1, 2);
    borrow(world, 1, (struct job){0}, 5 * HOUR_MS);

    struct job *liar = borrow(world, 1, (struct job){.checkpoint_every = 999 * HOUR_MS}, HOUR_MS);

    report(world, liar, world->now - 1000 * HOUR_MS);
    reclaim(world, 1);
    assert_int_equal(liar->evictions, 1);
}

static void test_a_near_checkpoint_is_waited_for(void **state)
{
    struct world *world = *state;

    begin(world, 1, 4);

    struct job *victim =
        borrow(world, 4, (struct job){.checkpoint_every = HOUR_MS}, 55 * MINUTE_MS);
    struct job *claimant = reclaim(world, 4);

    assert_waits(world, claimant, REASON_PREEMPTING, "to save their work");
    world_wait(world, 5 * MINUTE_MS);
    assert_int_equal(job_bound(world, victim), 1);
    world_wait(world, MINUTE_MS);
    assert_int_equal(job_bound(world, claimant), 1);
    assert_waits(world, victim, REASON_SHORTAGE, "");
}

static void test_not_one_that_leaves_no_time_for_the_grace_period(void **state)
{
    struct world *world = *state;

    begin(world, 1, 4);
    borrow(world, 4, (struct job){.checkpoint_every = HOUR_MS, .grace = 6 * MINUTE_MS},
           55 * MINUTE_MS);
    assert_int_equal(job_bound(world, reclaim(world, 4)), 1);
}

static void test_a_report_ends_the_wait_and_keeps_the_deadline(void **state)
{
    struct world *world = *state;

    begin(world, 1, 4);

    struct job *victim =
        borrow(world, 4, (struct job){.checkpoint_every = HOUR_MS}, 55 * MINUTE_MS);
    int64_t deadline = world->now + DELAY_MS + 10 * MINUTE_MS;

    reclaim(world, 4);
    world_wait(world, MINUTE_MS);
    world->kubelets_stall = true;
    report(world, victim, world->now);
    assert_int_equal(victim->evictions, 1);
    assert_int_equal(job_status(world, victim).evict_by, deadline);
}

static void test_a_declared_end_is_waited_for(void **state)
{
    struct world *world = *state;

    begin(world, 1, 8);

    struct job *ending = borrow(world, 4, (struct job){.runtime = 9 * HOUR_MS}, 8 * HOUR_MS);

    borrow(world, 4, (struct job){0}, 55 * MINUTE_MS);

    struct job *claimant = reclaim(world, 4);

    world_wait(world, 4 * MINUTE_MS);
    world_finish(world, ending);
    assert_int_equal(job_bound(world, claimant), 1);
    assert_int_equal(world->evictions, 0);
}

static void test_an_end_that_keeps_moving_gains_nothing(void **state)
{
    struct world *world = *state;

    begin(world, 1, 4);

    struct job *liar = borrow(world, 4, (struct job){.runtime = HOUR_MS}, 51 * MINUTE_MS);
    struct job *claimant = reclaim(world, 4);

    for (int i = 0; i < 10; i++) {
        liar->runtime += MINUTE_MS;
        world_report_job(world, liar);
        world_wait(world, MINUTE_MS);
    }
    assert_int_equal(job_bound(world, claimant), 1);
}

static void test_a_victim_is_spared_if_its_room_is_no_longer_needed(void **state)
{
    struct world *world = *state;

    begin(world, 1, 8);

    struct job *other = borrow(world, 4, (struct job){0}, HOUR_MS);
    struct job *victim =
        borrow(world, 4, (struct job){.checkpoint_every = HOUR_MS}, 55 * MINUTE_MS);
    struct job *claimant = reclaim(world, 4);

    assert_true(job_status(world, victim).deferred_until);
    world_finish(world, other);
    world_wait(world, HOUR_MS);
    assert_int_equal(job_bound(world, claimant), 1);
    assert_int_equal(world->evictions, 0);
}

static void test_two_preemptors_share_one_victim(void **state)
{
    struct world *world = *state;

    begin(world, 1, 8);
    borrow(world, 4, (struct job){0}, HOUR_MS);
    borrow(world, 4, (struct job){.checkpoint_every = HOUR_MS}, 55 * MINUTE_MS);

    struct job *first = reclaim(world, 2);
    struct job *second = reclaim(world, 2);

    world_wait(world, 10 * MINUTE_MS);
    assert_int_equal(job_bound(world, first) + job_bound(world, second), 2);
    assert_int_equal(world->evictions, 1);
}

static void test_a_reload_or_a_restart_does_not_move_the_wait(void **state)
{
    struct world *world = *state;

    begin(world, 1, 4);

    struct job *victim =
        borrow(world, 4, (struct job){.checkpoint_every = HOUR_MS}, 55 * MINUTE_MS);
    struct job *claimant = reclaim(world, 4);
    int64_t until = job_status(world, victim).deferred_until;

    world_configure(world, QUEUES(4), NULL);
    world_wait(world, MINUTE_MS);
    world_restart(world);
    world_wait(world, MINUTE_MS);
    assert_int_equal(job_status(world, victim).deferred_until, until);
    world_wait(world, until - world->now);
    assert_int_equal(job_bound(world, claimant), 1);
}

/* Leaves a victim whose wait has run out while muster was down. */
static struct job *warn_and_go_down(struct world *world, struct job **claimant)
{
    begin(world, 1, 4);

    struct job *victim =
        borrow(world, 4, (struct job){.notice = 5 * MINUTE_MS, .grace = 2 * MINUTE_MS}, HOUR_MS);

    *claimant = reclaim(world, 4);
    world->now += HOUR_MS;
    return victim;
}

static void test_an_eviction_that_became_needless_during_an_outage_is_called_off(void **state)
{
    struct world *world = *state;
    struct job *claimant = NULL;
    struct job *victim = warn_and_go_down(world, &claimant);

    claimant->deleted = true;
    world_restart(world);
    world_wait(world, HOUR_MS);
    assert_int_equal(victim->evictions, 0);
}

static void test_one_that_is_still_needed_leaves_the_whole_grace_period(void **state)
{
    struct world *world = *state;
    struct job *claimant = NULL;
    struct job *victim = warn_and_go_down(world, &claimant);

    world->kubelets_stall = true;
    world_restart(world);
    world_wait(world, 32 * SECOND_MS);
    assert_int_equal(victim->evictions, 1);
    assert_int_equal(job_status(world, victim).evict_by, world->now + victim->grace);
}

#define CAPPED(gpus)                                     \
    "{name: b, resources: {max: {nvidia.com/gpu: " #gpus \
    "}}, properties: {quota.preemption.delay: 1m}}"
#define CAPS_ENFORCED "preemption: {quotapreemptionenabled: true}"

static void test_a_lowered_maximum_waits_for_one_victim_and_may_be_raised_again(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 8});
    world_configure(world, CAPPED(8), CAPS_ENFORCED);
    borrow(world, 4, (struct job){0}, HOUR_MS);

    struct job *victim =
        borrow(world, 4, (struct job){.checkpoint_every = HOUR_MS}, 55 * MINUTE_MS);

    world_configure(world, CAPPED(4), CAPS_ENFORCED);
    world_wait(world, 3 * MINUTE_MS);
    assert_true(job_status(world, victim).deferred_until);
    world_configure(world, CAPPED(8), CAPS_ENFORCED);
    world_wait(world, HOUR_MS);
    assert_int_equal(world->evictions, 0);
}

static void test_borrowers_are_kept_together(void **state)
{
    struct world *world = *state;

    begin(world, 2, 4);

    struct job *owner = reclaim(world, 3);
    struct job *first = borrow(world, 2, (struct job){0}, SECOND_MS);
    struct job *second = borrow(world, 1, (struct job){0}, SECOND_MS);
    struct job *covered = reclaim(world, 1);

    assert_ptr_equal(world_find_pod(world, second, 0, 0)->facts.node,
                     world_find_pod(world, first, 0, 0)->facts.node);
    assert_int_equal(job_bound(world, owner) + job_bound(world, covered), 2);
}

static void test_but_not_at_the_price_of_an_idle_node(void **state)
{
    struct world *world = *state;

    begin(world, 2, 4);

    struct job *owner = reclaim(world, 3);
    struct job *borrower = borrow(world, 1, (struct job){0}, SECOND_MS);

    assert_ptr_equal(world_find_pod(world, borrower, 0, 0)->facts.node,
                     world_find_pod(world, owner, 0, 0)->facts.node);
}

int main(void)
{
    const struct CMUnitTest stories[] = {
        WORLD_TEST(test_a_large_new_job_goes_before_a_small_old_one),
        WORLD_TEST(test_priority_still_comes_first),
        WORLD_TEST(test_the_node_that_loses_least_in_all_is_cleared),
        WORLD_TEST(test_no_report_makes_a_job_dearer_than_its_age),
        WORLD_TEST(test_a_near_checkpoint_is_waited_for),
        WORLD_TEST(test_not_one_that_leaves_no_time_for_the_grace_period),
        WORLD_TEST(test_a_report_ends_the_wait_and_keeps_the_deadline),
        WORLD_TEST(test_a_declared_end_is_waited_for),
        WORLD_TEST(test_an_end_that_keeps_moving_gains_nothing),
        WORLD_TEST(test_a_victim_is_spared_if_its_room_is_no_longer_needed),
        WORLD_TEST(test_two_preemptors_share_one_victim),
        WORLD_TEST(test_a_reload_or_a_restart_does_not_move_the_wait),
        WORLD_TEST(test_an_eviction_that_became_needless_during_an_outage_is_called_off),
        WORLD_TEST(test_one_that_is_still_needed_leaves_the_whole_grace_period),
        WORLD_TEST(test_a_lowered_maximum_waits_for_one_victim_and_may_be_raised_again),
        WORLD_TEST(test_borrowers_are_kept_together),
        WORLD_TEST(test_but_not_at_the_price_of_an_idle_node),
    };

    return cmocka_run_group_tests(stories, NULL, NULL) + RUN_TABLE(test_report, reports);
}
