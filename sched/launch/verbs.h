/* verbs.h - remembers the foreign pods that the filter has kept off held room, so that they can be
 * woken. sched.h declares the verbs. */
#ifndef MUSTER_SCHED_LAUNCH_VERBS_H
#define MUSTER_SCHED_LAUNCH_VERBS_H

#include "sched/state.h"

/* What the extender says of a node, and kube-scheduler repeats on the pod. */
#define REFUSAL_NOT_PLANNED "muster has planned this pod for another node"
#define REFUSAL_NOT_ADMITTED "muster has not admitted this pod's gang"
#define REFUSAL_NOT_ITS_TURN "muster lets another pod choose its devices first"

/* Wakes those that fit on a node that has gained room. */
void wake_turned_away(struct sched *sched);

void forget_turned_away(struct sched *sched, const char *uid);

#endif
