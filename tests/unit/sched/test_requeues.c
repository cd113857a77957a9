/* A restart would give a requeued gang its room back until its record is stored. */
#include "tests/unit/sched/world.h"

/* Returns the gang that waits for the room which the other has just lost. */
static struct job *requeue_before_a_rival(struct world *world)
{
    const struct job wanted = {
        .queue = "root.a", .parts = {{.count = 1, .gpus = 4}}, .stores_requeues = true};

    world_add_machines(world, 1, (struct machine){.gpus = 4});
    world_configure(world, "{name: a}", NULL);

    struct job *first = world_submit(world, wanted);
    struct job *rival = world_submit(world, wanted);

    world_run(world);
    sched_requeue(world->sched, first->name, "its pods cannot be made", NULL, 0);
    sched_run(world->sched, world->now);
    assert_int_equal(job_status(world, rival).phase, GANG_WAITING);
    return rival;
}

static void test_lost_room_is_given_away_once_the_loss_is_stored(void **state)
{
    struct world *world = *state;
    const struct job *rival = requeue_before_a_rival(world);

    assert_true(sched_requeue_stored(world->sched, world->jobs.items[0]->name));
    sched_run(world->sched, world->now);
    assert_int_equal(job_status(world, rival).phase, GANG_LAUNCHING);
}

static void test_a_record_that_cannot_be_stored_holds_others_up_for_two_seconds(void **state)
{
    struct world *world = *state;
    const struct job *rival = requeue_before_a_rival(world);

    assert_true(sched_deadline(world->sched) <= world->now + 2 * SECOND_MS);
    sched_run(world->sched, world->now + 2 * SECOND_MS);
    assert_int_equal(job_status(world, rival).phase, GANG_LAUNCHING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_lost_room_is_given_away_once_the_loss_is_stored),
        WORLD_TEST(test_a_record_that_cannot_be_stored_holds_others_up_for_two_seconds),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
