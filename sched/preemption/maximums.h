/* maximums.h - quota preemption: brings a queue back under a maximum that has been lowered. */
#ifndef MUSTER_SCHED_PREEMPTION_MAXIMUMS_H
#define MUSTER_SCHED_PREEMPTION_MAXIMUMS_H

#include "sched/state.h"

/* Evicts one victim from a queue that has been above its maximum for too long. Returns whether it
 * did. */
bool maximums_enforce(struct sched *sched);

#endif
