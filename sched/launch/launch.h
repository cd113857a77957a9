/* launch.h - takes an admitted gang through the bind barrier, and keeps it whole afterwards. */
#ifndef MUSTER_SCHED_LAUNCH_LAUNCH_H
#define MUSTER_SCHED_LAUNCH_LAUNCH_H

#include "sched/state.h"

/* Checks the gang's plan, mends it, opens its barrier if all have arrived, and enforces its
 * deadlines. */
void launch_advance(struct sched *sched, struct gang *gang);

/* Binds the members whose barrier is open. It comes last in a run, which may yet evict them. */
void launch_bind_arrivals(struct sched *sched);

#endif
