/* clock.h - adds up each gang's GPU time. Events have no times, so costs change at the next run. */
#ifndef MUSTER_SCHED_GANG_CLOCK_H
#define MUSTER_SCHED_GANG_CLOCK_H

#include "sched/state.h"

/* Starts from a stored clock. The pods' own times make up for the time since. */
void clock_restore(struct sched *sched, struct gang *gang, const struct gang_memory *memory);

/* Makes the gang's stored memory outdated. */
void clock_store_now(struct sched *sched, struct gang *gang);

/* Has it stored within a minute, unless its attempt is over by then. */
void clock_store_later(struct sched *sched, struct gang *gang);

/* Asks for the clock to be stored if that was put off until now, or sets the gang's timer for it.
 */
void clock_watch(struct sched *sched, struct gang *gang);

/* Brings up to date the clocks of the gangs whose costs have changed. */
void clocks_advance(struct sched *sched);

/* The pod has just been seen to end, so giving its GPUs back needs no record. */
void clock_note_end(const struct sched *sched, const struct pod *pod);

#endif
