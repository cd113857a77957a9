/* turns.h - lets admitted jobs create their pods a few at a time. */
#ifndef MUSTER_LAUNCH_OWN_TURNS_H
#define MUSTER_LAUNCH_OWN_TURNS_H

#include "launch/own/job.h"

void launch_lanes_start(struct job_controller *controller);
void launch_lanes_stop(struct job_controller *controller);
struct launch_lane *job_lane(const struct job *job);
void launch_lane_creation_ended(struct launch_lane *lane);
bool launch_lanes_are_busy(const struct job_controller *controller);

/* Whether the launch may begin. If not, the job is visited when it may, and its deadline waits. */
bool job_take_turn(struct job *job, struct launch_lane *lane);
void job_leave_lane(struct job *job);

#endif
