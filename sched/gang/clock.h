/* clock.h - adds up each gang's GPU time. Events have no times, so costs change at the next run. */
#ifndef MUSTER_SCHED_GANG_CLOCK_H
#define MUSTER_SCHED_GANG_CLOCK_H

#include "sched/state.h"

/* Starts from a stored clock. The pods' own times make up for the time since. */
void clock_restore(struct sched *sched, struct gang *gang, const struct gpu_clock *stored);

/* Brings up to date the clocks of the gangs whose costs have changed. */
void clocks_advance(struct sched *sched);

#endif
