/* verbs.h - the pods that the filter has turned away. sched.h has the verbs themselves. */
#ifndef MUSTER_SCHED_LAUNCH_VERBS_H
#define MUSTER_SCHED_LAUNCH_VERBS_H

#include "sched/state.h"

/* Wakes those that fit on a node that has gained room. */
void wake_turned_away(struct sched *sched);

void forget_turned_away(struct sched *sched, const char *uid);

#endif
