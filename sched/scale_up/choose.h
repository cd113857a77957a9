/* choose.h - decides which waiting gangs ask for nodes: in the order of admission, and only those
 * that have no other way to get room. */
#ifndef MUSTER_SCHED_SCALE_UP_CHOOSE_H
#define MUSTER_SCHED_SCALE_UP_CHOOSE_H

#include "sched/state.h"

/* Has the next gang ask, or ends a scale-up that may no longer stand. It looks at most once a
 * second unless it finds one. Returns whether anything has changed. */
bool scale_ups_review(struct sched *sched);

#endif
