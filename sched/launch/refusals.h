/* refusals.h - plans around a node on which kube-scheduler will not have a pod, for a reason that
 * muster did not foresee. */
#ifndef MUSTER_SCHED_LAUNCH_REFUSALS_H
#define MUSTER_SCHED_LAUNCH_REFUSALS_H

#include "sched/state.h"

/* Takes back the seats of pods that have been refused for long enough, so call it before a repair.
 */
void refusals_review(struct sched *sched, struct gang *gang);

/* Whether the node is closed to the gang, even if there is no other. NULL stands for any node. */
bool gang_is_barred_from(const struct sched *sched, const struct gang *gang, const char *node);

/* Sets the gang's timer for the end of its bars. Returns whether one has just ended. */
bool refusals_watch_bar(struct sched *sched, struct gang *gang);

#endif
