/* moves.h - restarts movable gangs elsewhere, so that a larger one fits.
 *
 * A move is an eviction that comes with a reservation for the victim's next attempt. No gang is
 * moved unless all that are to move have somewhere to go. */
#ifndef MUSTER_SCHED_PREEMPTION_MOVES_H
#define MUSTER_SCHED_PREEMPTION_MOVES_H

#include "sched/preemption/victims.h"

/* Whether an admitted gang is willing, and its queue would admit it again as it is. */
bool gang_may_move(const struct gang *gang);

/* When it has run for long enough. */
int64_t gang_movable_from(const struct gang *gang);

/* As victims_find(), for victims that all fit elsewhere beside the plan. */
bool moves_find(struct sched *sched, struct ask *ask, struct eviction *eviction);

/* Moves the gangs whose deferred move is due. If the room for them has gone meanwhile, they stay.
 * Returns whether any was due. */
bool moves_carry_out(struct sched *sched);

#endif
