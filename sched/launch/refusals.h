/* refusals.h - plans around a node on which kube-scheduler will not have a pod, for a reason that
 * muster did not foresee. */
#ifndef MUSTER_SCHED_LAUNCH_REFUSALS_H
#define MUSTER_SCHED_LAUNCH_REFUSALS_H

#include "sched/state.h"

/* Takes back the seats of pods that have been refused for long enough, so call it before a repair.
 */
void refusals_review(struct sched *sched, struct gang *gang);

/* While it is, the nodes that the gang avoids are closed to it, even if there are no others. */
static inline bool gang_is_barred(const struct sched *sched, const struct gang *gang)
{
    return gang->setbacks.barred_until > sched->now;
}

/* Sets the gang's timer for the end of its bar. Returns whether that has just come. */
bool refusals_watch_bar(struct sched *sched, struct gang *gang);

#endif
