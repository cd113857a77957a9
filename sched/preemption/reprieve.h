/* reprieve.h - calls off deferred evictions whose cause has gone, as when the preemptor has been
 * deleted or has started elsewhere. */
#ifndef MUSTER_SCHED_PREEMPTION_REPRIEVE_H
#define MUSTER_SCHED_PREEMPTION_REPRIEVE_H

#include "sched/state.h"

/* Returns whether it called off any. */
bool reprieve_needless(struct sched *sched);

#endif
