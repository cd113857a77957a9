/* turns.c - lets admitted jobs create their pods a few at a time, in the order of their admission.
 *
 * Gangs that are created side by side all start late, and meanwhile their bind calls time out. Each
 * order of size has a lane of its own, so that no gang waits for one that is many times larger. */
#include "launch/own/turns.h"

/* Twice the client's connections, which therefore never idle between two jobs. */
#define CREATIONS_PER_LANE 64

static void call_next(void *context)
{
    struct launch_lane *lane = context;

    while (lane->waiting.first && lane->creations < CREATIONS_PER_LANE) {
        struct job *job = LIST_ITEM(lane->waiting.first, struct job, in_lane);

        job_leave_lane(job);
        job->run->has_turn = true;
        job_visit(job);
    }
}

void launch_lanes_start(struct job_controller *controller)
{
    for (size_t i = 0; i < ARRAY_LEN(controller->lanes); i++)
        task_init(&controller->lanes[i].call, controller->loop, call_next, &controller->lanes[i]);
}

void launch_lanes_stop(struct job_controller *controller)
{
    for (size_t i = 0; i < ARRAY_LEN(controller->lanes); i++)
        task_cancel(&controller->lanes[i].call);
}

struct launch_lane *job_lane(const struct job *job)
{
    size_t lane = 0;

    for (int64_t rest = job_member_count(&job->spec); rest >= 10; rest /= 10)
        lane++;
    return &job->controller->lanes[MIN(lane, LAUNCH_LANES - 1)];
}

void launch_lane_creation_ended(struct launch_lane *lane)
{
    if (--lane->creations < CREATIONS_PER_LANE && lane->waiting.first)
        task_schedule(&lane->call);
}

bool launch_lanes_are_busy(const struct job_controller *controller)
{
    for (size_t i = 0; i < ARRAY_LEN(controller->lanes); i++) {
        if (controller->lanes[i].creations >= CREATIONS_PER_LANE)
            return true;
    }
    return false;
}

bool job_take_turn(struct job *job, struct launch_lane *lane)
{
    if (job->run->has_turn || job->in_lane.list)
        return job->run->has_turn;
    job->run->has_turn = !lane->waiting.first && lane->creations < CREATIONS_PER_LANE;
    if (!job->run->has_turn) {
        list_append(&lane->waiting, &job->in_lane);
        sched_defer_launch(driver_change(job->controller->link.driver), job->uid, true);
    }
    return job->run->has_turn;
}

void job_leave_lane(struct job *job)
{
    if (job->in_lane.list)
        sched_defer_launch(driver_change(job->controller->link.driver), job->uid, false);
    list_remove(&job->in_lane);
}
