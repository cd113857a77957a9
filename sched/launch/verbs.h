/* verbs.h - remembers the foreign pods that the filter has kept off held room, so that they can be
 * woken. sched.h declares the verbs. */
#ifndef MUSTER_SCHED_LAUNCH_VERBS_H
#define MUSTER_SCHED_LAUNCH_VERBS_H

#include "sched/state.h"

/* Wakes those that fit on a node that has gained room. */
void wake_turned_away(struct sched *sched);

void forget_turned_away(struct sched *sched, const char *uid);

#endif
