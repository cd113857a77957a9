/* launch.h - the barrier: no member of a stage is bound until all its required members have
 * arrived. A launch that misses its deadline goes back to the queue. */
#ifndef MUSTER_SCHED_LAUNCH_LAUNCH_H
#define MUSTER_SCHED_LAUNCH_LAUNCH_H

#include "sched/state.h"

/* Checks the gang's plan, repairs it, opens its barrier if all have arrived, and enforces its
 * deadlines. */
void launch_advance(struct sched *sched, struct gang *gang);

/* Binds the members whose barrier is open. It comes last in a run, which may yet evict them. */
void launch_bind_arrivals(struct sched *sched);

#endif
