/* blocking.h - protects an overdue gang that cannot have a reservation yet, by blocking the gangs
 * behind it in its leaf. That needs no planning, and other leaves go on using the room.
 *
 * A class stays blocked only while overdue_in_leaf() names a gang ahead of it. So when the first
 * gang starts, the next class is tried, and the rest wait behind that. */
#ifndef MUSTER_SCHED_RESERVATION_BLOCKING_H
#define MUSTER_SCHED_RESERVATION_BLOCKING_H

#include "sched/state.h"

/* Has the class wait behind `front`, together with later classes that wait for nodes. */
void blocking_park(struct sched *sched, const struct gang *front, struct gang_class *eqclass);

/* Unblocks the classes with no overdue gang ahead any more, in the leaves that have changed. */
void blocking_review(struct sched *sched);

/* Ends the oldest block if a reservation could now take its place. Returns whether it did. */
bool blocking_give_turn(struct sched *sched);

/* When time alone brings the next turn, or TIME_NEVER. */
int64_t blocking_next_turn(const struct sched *sched);

#endif
