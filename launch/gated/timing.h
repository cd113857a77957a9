/* timing.h - ends a workload that has used up its run-time limit, and tells the core how one has
 * ended, for those that come after it. */
#ifndef MUSTER_LAUNCH_GATED_TIMING_H
#define MUSTER_LAUNCH_GATED_TIMING_H

#include "launch/gated/group.h"

/* Sets `is_endless`, and `outcome` unless a job's status has given that. */
void group_describe_timing(const struct group *group, struct gang_spec *gang);

/* A job is doomed. Pods that no controller would stop are given a deadline that has passed. */
void group_enforce_limit(struct group *group, const struct gang_status *status);

#endif
