/* A gang's life: admission whole or not at all, the barrier, faults and restarts. */
#include "tests/unit/sched/world.h"

static struct job *submit(struct world *world, struct part part)
{
    struct job *job = world_submit(world, (struct job){.parts = {part}});

    world_settle(world);
    return job;
}

static void test_freed_room_starts_exactly_one_gang(void **state)
{
    struct world *world = *state;
    const struct part eight = {.count = 8, .gpus = 1};

    world_add_machines(world, 2, (struct machine){.gpus = 8});

    struct job *running[] = {submit(world, eight), submit(world, eight)};
    struct job *waiting[] = {submit(world, eight), submit(world, eight), submit(world, eight)};

    assert_waits(world, waiting[2], REASON_SHORTAGE, "with 0 free and 8 needed");
    world_finish(world, running[0]);
    assert_int_equal(job_bound(world, waiting[0]), 8);
    assert_int_equal(job_pods(world, waiting[1]) + job_pods(world, waiting[2]), 0);
    world_finish(world, running[1]);
    for (size_t i = 0; i < ARRAY_LEN(waiting); i++) {
        assert_int_equal(job_bound(world, waiting[i]), 8);
        world_finish(world, waiting[i]);
    }
    assert_int_equal(queue_used(world, "root", RESOURCE_GPU), 0);
}

static void test_a_gang_that_never_fits_holds_nobody_up(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 2, (struct machine){.gib = 8});

    struct job *large = submit(world, (struct part){.count = 1, .gib = 12});

    world_wait(world, HOUR_MS);
    assert_int_equal(job_bound(world, submit(world, (struct part){.count = 2, .gib = 8})), 2);
    assert_waits(world, large, REASON_NEVER_FITS, "no node can ever fit one: the largest has 8Gi");

    world_add_machines(world, 1, (struct machine){.gib = 16});
    world_settle(world);
    assert_int_equal(job_bound(world, large), 1);
}

static void test_a_resource_quota_is_never_split(void **state)
{
    struct world *world = *state;
    const struct job four = {.parts = {{.count = 4, .gpus = 1}}};

    world_add_machines(world, 2, (struct machine){.gpus = 8});
    world_set_quota(world, 4);
    world->quota_is_strict = true;

    struct job *first = world_submit(world, four);
    struct job *second = world_submit(world, four);
    struct job *third = submit(world, (struct part){.count = 5, .gpus = 1});

    assert_int_equal(job_bound(world, first), 4);
    assert_waits(world, second, REASON_RESOURCE_QUOTA, "with 4 in use, and the job needs 4");
    assert_waits(world, third, REASON_RESOURCE_QUOTA,
                 "ResourceQuota gpus in namespace ns limits requests.nvidia.com/gpu to 4");
    world_finish(world, first);
    assert_int_equal(job_bound(world, second), 4);
}

static void test_refused_bindings_make_way_for_the_next(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 1});

    struct job *refused =
        world_submit(world, (struct job){.parts = {{.count = 1, .gpus = 1}}, .binds_fail = true});
    struct job *next = submit(world, (struct part){.count = 1, .gpus = 1});

    assert_waits(world, refused, REASON_BACKOFF, "forbidden by policy");
    assert_int_equal(job_bound(world, next), 1);
}

static void test_back_off_doubles(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){0});

    struct job *job =
        world_submit(world, (struct job){.parts = {{.count = 1}}, .binds_fail = true});

    world_wait(world, 34 * SECOND_MS);
    assert_int_equal(job_status(world, job).attempt, 3);
    world_wait(world, SECOND_MS);
    assert_int_equal(job_status(world, job).attempt, 4);
}

/* Creates the job's pods, and has kube-scheduler offer the first `offered`. */
static struct job *launch_by_hand(struct world *world, int count, int offered)
{
    struct job *job = world_submit(world, (struct job){.parts = {{.count = count, .gpus = 1}}});

    world_run(world);
    world_reconcile(world, job);
    for (int i = 0; i < offered; i++)
        assert_true(world_offer(world, world_find_pod(world, job, 0, i)));
    world_run(world);
    return job;
}

static void test_one_refused_binding_does_not_end_a_gang_that_is_never_evicted(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){0});

    struct job *job =
        world_submit(world, (struct job){.parts = {{.count = 2}}, .never_victim = true});

    world_run(world);
    world_reconcile(world, job);
    for (int i = 0; i < 2; i++)
        world_offer(world, world_find_pod(world, job, 0, i));
    world_run(world);
    assert_true(world_bind(world, world_find_pod(world, job, 0, 0), BIND_REJECTED, false));
    world_settle(world);
    assert_int_equal(job_bound(world, job), 2);
    assert_int_equal(job_status(world, job).attempt, 1);
}

static void test_nobody_is_bound_until_all_have_arrived(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 4});

    struct job *job = launch_by_hand(world, 4, 3);

    assert_null(world_find_pod(world, job, 0, 0)->binding);
    assert_int_equal(job_status(world, job).arrived, 3);
    world_offer(world, world_find_pod(world, job, 0, 3));
    world_run(world);
    for (int i = 0; i < 4; i++)
        assert_non_null(world_find_pod(world, job, 0, i)->binding);
}

static void test_a_restart_completes_a_partly_bound_gang(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 4});

    struct job *finished = submit(world, (struct part){.count = 4, .gpus = 1});

    world_finish(world, finished);

    struct job *job = launch_by_hand(world, 4, 4);
    struct job *rival =
        world_submit(world, (struct job){.parts = {{.count = 2, .gpus = 1}}, .priority = 9});

    for (int i = 0; i < 2; i++)
        world_bind(world, world_find_pod(world, job, 0, i), BIND_SUCCEEDED, true);
    world_restart(world);
    world_settle(world);
    assert_int_equal(job_bound(world, job), 4);
    assert_int_equal(job_status(world, job).attempt, 1);
    assert_int_equal(job_pods(world, rival), 0);
    assert_int_equal(queue_used(world, "root.ns", RESOURCE_GPU), 4);
    assert_int_equal(job_status(world, finished).phase, GANG_FINISHED);
}

static void test_a_repeated_bind_counts_once(void **state)
{
    struct world *world = *state;
    const struct machine *machine = world_add_machines(world, 1, (struct machine){.gpus = 1});
    struct job *job = submit(world, (struct part){.count = 1, .gpus = 1});
    struct world_pod *pod = world_find_pod(world, job, 0, 0);
    const char *why = NULL;

    assert_int_equal(sched_bind_request(world->sched, pod->uid, machine->name, &why), BIND_WAIT);
    world_run(world);
    assert_true(world_bind(world, pod, BIND_SUCCEEDED, true));
    assert_int_equal(sched_bind_request(world->sched, pod->uid, "other", &why), BIND_REFUSE);
    assert_int_equal(sched_bind_request(world->sched, "unseen", "other", &why), BIND_UNKNOWN);
    assert_int_equal(queue_used(world, "root", RESOURCE_GPU), 1);
}

static void test_a_launch_that_misses_its_deadline_is_removed(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 4});

    struct job *job = launch_by_hand(world, 4, 3);

    world->scheduler_down = true;
    world_wait(world, MINUTE_MS);
    assert_int_equal(job_pods(world, job), 4);
    world_wait(world, SECOND_MS);
    assert_int_equal(job_pods(world, job), 0);
    assert_waits(world, job, REASON_BACKOFF, "pod-3 was not offered by kube-scheduler");
    world->scheduler_down = false;
    world_wait(world, 5 * SECOND_MS);
    assert_int_equal(job_bound(world, job), 4);
}

static void test_a_deferred_launch_gets_its_whole_time_afterwards(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 4});

    struct job *job = launch_by_hand(world, 4, 3);

    world->scheduler_down = true;
    sched_defer_launch(world->sched, job->name, true);
    world_wait(world, 3 * MINUTE_MS);
    sched_defer_launch(world->sched, job->name, false);
    world_wait(world, MINUTE_MS);
    assert_int_equal(job_status(world, job).setbacks, 0);
    world_wait(world, SECOND_MS);
    assert_waits(world, job, REASON_BACKOFF, "timed out after 1m:");
}

static void test_a_rival_on_planned_room_moves_the_member(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 3, (struct machine){.gpus = 1});

    struct job *job = launch_by_hand(world, 2, 1);
    struct machine *stolen = world_find_pod(world, job, 0, 1)->pinned;

    world_add_stranger(world, stolen, (struct part){.gpus = 1});
    world_settle(world);
    assert_int_equal(job_bound(world, job), 2);
    assert_int_equal(job_status(world, job).attempt, 1);
    assert_ptr_not_equal(world_find_pod(world, job, 0, 1)->facts.node, stolen);
}

static void test_a_pod_that_differs_from_its_dry_run_keeps_its_tolerations(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 2, .tainted = true});

    struct job *job = world_submit(world, (struct job){.parts = {{.count = 2, .gpus = 1}}});

    job->parts[0].cpu = 1;
    world_settle(world);
    assert_int_equal(job_bound(world, job), 2);
    assert_int_equal(world->pods_made, 2);
}

static void test_a_change_of_labels_wakes_a_constrained_gang(void **state)
{
    struct world *world = *state;
    struct world_pod *stranger = world_add_stranger(
        world, world_add_machines(world, 1, (struct machine){0}), (struct part){0});

    stranger->label = "job-0";
    stranger->reported = false;
    world_report_pod(world, stranger);

    struct job *job = world_submit(world, (struct job){.parts = {{.count = 1, .apart = true}}});

    world_wait(world, MINUTE_MS);
    assert_waits(world, job, REASON_CONSTRAINED, "anti-affinity");
    stranger->label = NULL;
    stranger->reported = false;
    world_settle(world);
    assert_int_equal(job_bound(world, job), 1);
}

static void test_a_stranger_is_kept_off_held_room_and_woken(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 2});

    struct job *job = launch_by_hand(world, 2, 1);
    struct world_pod *stranger = world_add_stranger(world, NULL, (struct part){.gpus = 1});

    assert_false(world_offer(world, stranger));
    assert_true(stranger->parked);
    job->deleted = true;
    world_report_job(world, job);
    world_settle(world);
    assert_non_null(stranger->facts.node);
}

static void test_a_failed_member_keeps_its_claim_and_moves(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 3, (struct machine){.gpus = 1});

    struct job *job = submit(world, (struct part){.count = 2, .gpus = 1});
    struct job *rival = submit(world, (struct part){.count = 2, .gpus = 1});
    struct world_pod *pod = world_find_pod(world, job, 0, 0);
    const struct machine *failed_on = pod->facts.node;

    pod->facts.state = POD_FAILED;
    world_settle(world);
    assert_int_equal(job_bound(world, job), 2);
    assert_int_equal(job_pods(world, rival), 0);
    assert_ptr_not_equal(world_find_pod(world, job, 0, 0)->facts.node, failed_on);
}

static void test_a_lost_member_that_fits_nowhere_requeues_the_gang(void **state)
{
    struct world *world = *state;
    struct machine *lost = world_add_machines(world, 2, (struct machine){.gpus = 1});
    struct job *job = submit(world, (struct part){.count = 2, .gpus = 1});

    lost->deleted = true;
    world_report_machine(world, lost);
    world_wait(world, 4 * MINUTE_MS);
    assert_int_equal(job_bound(world, job), 1);
    assert_int_equal(queue_used(world, "root", RESOURCE_GPU), 2);
    world_wait(world, 2 * MINUTE_MS);
    assert_waits(world, job, REASON_NEVER_FITS, "lost its node, and no other had room within 5m");
    assert_int_equal(queue_used(world, "root", RESOURCE_GPU), 0);
}

static void test_a_setback_is_not_blamed_for_a_later_wait(void **state)
{
    struct world *world = *state;
    struct buffer why = {0};

    world_add_machines(world, 1, (struct machine){.gpus = 1});

    struct job *job = submit(world, (struct part){.count = 1, .gpus = 1});

    sched_requeue(world->sched, job->name, "its image was missing", NULL, 0);
    world_wait(world, MINUTE_MS);
    job->intent = GANG_PAUSE;
    world_report_job(world, job);
    submit(world, (struct part){.count = 1, .gpus = 1});
    job->intent = GANG_RUN;
    world_report_job(world, job);
    world_settle(world);
    assert_int_equal(sched_explain(world->sched, job->name, &why), REASON_SHORTAGE);
    assert_null(strstr(buffer_text(&why), "its image was missing"));
    buffer_clear(&why);
}

static void test_resources_free_on_different_nodes_are_told_as_such(void **state)
{
    struct world *world = *state;
    const struct machine machine = {.cpu = 4, .gpus = 2};

    world_add_stranger(world, world_add_machines(world, 1, machine), (struct part){.cpu = 4});
    world_add_stranger(world, world_add_machines(world, 1, machine), (struct part){.gpus = 2});
    assert_waits(world, submit(world, (struct part){.count = 1, .cpu = 1, .gpus = 1}),
                 REASON_FRAGMENTED, "none has them all");
}

static void test_a_gang_restart_keeps_its_room(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 2});

    struct job *job = submit(world, (struct part){.count = 2, .gpus = 1});
    struct job *rival =
        world_submit(world, (struct job){.parts = {{.count = 1, .gpus = 1}}, .priority = 9});

    sched_restart(world->sched, job->name, "a member failed", NULL, 0);
    world_settle(world);
    assert_int_equal(job_bound(world, job), 2);
    assert_int_equal(world_find_pod(world, job, 0, 0)->attempt, 2);
    assert_int_equal(job_pods(world, rival), 0);
}

static void test_an_elastic_gang_grows_as_room_allows(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 3});

    struct job *job = submit(world, (struct part){.count = 4, .required = 2, .gpus = 1});

    assert_int_equal(job_bound(world, job), 3);
    world_add_machines(world, 1, (struct machine){.gpus = 3});
    world_settle(world);
    assert_int_equal(job_bound(world, job), 4);

    job->parts[0].count = 2;
    world_report_job(world, job);
    world_settle(world);
    assert_int_equal(job_pods(world, job), 2);
    assert_int_equal(queue_used(world, "root", RESOURCE_GPU), 2);
}

static void test_a_later_stage_has_room_and_no_deadline(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 2});

    struct job *job = world_submit(
        world,
        (struct job){.parts = {{.count = 1, .gpus = 1}, {.count = 1, .gpus = 1, .stage = 1}}});

    world_run(world);
    world_reconcile(world, job);
    world_offer(world, world_find_pod(world, job, 0, 0));
    world->scheduler_down = true;
    world_wait(world, HOUR_MS);
    assert_int_equal(job_status(world, job).phase, GANG_RUNNING);
    assert_int_equal(job_bound(world, job), 1);
    assert_int_equal(queue_used(world, "root", RESOURCE_GPU), 2);
}

static void test_pods_that_wait_are_woken_on_admission(void **state)
{
    struct world *world = *state;

    world_add_machines(world, 1, (struct machine){.gpus = 3});

    struct job *first = submit(world, (struct part){.count = 2, .gpus = 1});
    struct job *job =
        world_submit(world, (struct job){.parts = {{.count = 2, .gpus = 1}}, .pods_wait = true});

    world_settle(world);
    assert_int_equal(job_pods(world, job), 2);
    assert_int_equal(job_bound(world, job), 0);
    world_finish(world, first);
    assert_int_equal(job_bound(world, job), 2);
}

static void test_reasons_tell_fragmentation_from_constraints(void **state)
{
    struct world *world = *state;
    const int used[] = {7, 6, 7};

    for (size_t i = 0; i < ARRAY_LEN(used); i++)
        world_add_stranger(world, world_add_machines(world, 1, (struct machine){.gpus = 8}),
                           (struct part){.gpus = used[i]});
    world_add_machines(world, 1, (struct machine){.gpus = 8, .cordoned = true});

    assert_waits(world, submit(world, (struct part){.count = 1, .gpus = 4}), REASON_FRAGMENTED,
                 "4 nvidia.com/gpu free in all, and at most 2 on one node. Of 4 nodes: 1 cordoned, "
                 "3 too full.");
    assert_waits(world, submit(world, (struct part){.count = 4, .gpus = 1, .apart = true}),
                 REASON_CONSTRAINED, "only 3 can be placed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_freed_room_starts_exactly_one_gang),
        WORLD_TEST(test_a_gang_that_never_fits_holds_nobody_up),
        WORLD_TEST(test_a_resource_quota_is_never_split),
        WORLD_TEST(test_refused_bindings_make_way_for_the_next),
        WORLD_TEST(test_back_off_doubles),
        WORLD_TEST(test_one_refused_binding_does_not_end_a_gang_that_is_never_evicted),
        WORLD_TEST(test_nobody_is_bound_until_all_have_arrived),
        WORLD_TEST(test_a_restart_completes_a_partly_bound_gang),
        WORLD_TEST(test_a_repeated_bind_counts_once),
        WORLD_TEST(test_a_launch_that_misses_its_deadline_is_removed),
        WORLD_TEST(test_a_deferred_launch_gets_its_whole_time_afterwards),
        WORLD_TEST(test_a_rival_on_planned_room_moves_the_member),
        WORLD_TEST(test_a_pod_that_differs_from_its_dry_run_keeps_its_tolerations),
        WORLD_TEST(test_a_change_of_labels_wakes_a_constrained_gang),
        WORLD_TEST(test_a_stranger_is_kept_off_held_room_and_woken),
        WORLD_TEST(test_a_failed_member_keeps_its_claim_and_moves),
        WORLD_TEST(test_a_lost_member_that_fits_nowhere_requeues_the_gang),
        WORLD_TEST(test_a_setback_is_not_blamed_for_a_later_wait),
        WORLD_TEST(test_resources_free_on_different_nodes_are_told_as_such),
        WORLD_TEST(test_a_gang_restart_keeps_its_room),
        WORLD_TEST(test_an_elastic_gang_grows_as_room_allows),
        WORLD_TEST(test_a_later_stage_has_room_and_no_deadline),
        WORLD_TEST(test_pods_that_wait_are_woken_on_admission),
        WORLD_TEST(test_reasons_tell_fragmentation_from_constraints),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
