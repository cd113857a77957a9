/* job_stop.h - ends a job, or its pods, where suspending it is not enough. */
#ifndef MUSTER_LAUNCH_GATED_STYLES_JOB_STOP_H
#define MUSTER_LAUNCH_GATED_STYLES_JOB_STOP_H

#include "launch/gated/group.h"

/* Only its controller can fail a job, which it does once the job is past its deadline. Any other is
 * suspended, and not admitted again. Returns whether the job is to fail. */
bool group_meet_doom(struct group *group);

/* A submitter can keep some controllers from stopping a job, as by an edit that they find invalid.
 * So this evicts pods that still run a while after the job has lost its room, and GPU pods a while
 * after it has been deleted. `stop_by` is the caller's place for that time, and 0 at first. */
void group_see_pods_out(struct group *group, const struct gang_status *status, int64_t *stop_by);

#endif
