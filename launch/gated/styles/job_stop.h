/* job_stop.h - removes the pods that a job's controller should have. A submitter can keep some
 * controllers from stopping a job, for one by an edit that they find invalid. */
#ifndef MUSTER_LAUNCH_GATED_STYLES_JOB_STOP_H
#define MUSTER_LAUNCH_GATED_STYLES_JOB_STOP_H

#include "launch/gated/group.h"

/* Evicts pods that still run a while after the job has lost its room, and GPU pods a while after it
 * has been deleted. `stop_by` is the caller's place for that time, and 0 at first. */
void group_see_pods_out(struct group *group, const struct gang_status *status, int64_t *stop_by);

#endif
