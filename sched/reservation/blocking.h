/* leaf_hold.h - what an overdue gang gets while it cannot have a reservation: the gangs behind it
 * in its leaf wait. That costs nothing to plan, and other leaves go on using the room.
 *
 * A line stays held only while overdue_in_leaf() names a gang for it, which need not be the same
 * one. So when the first gang starts, the next line is freed, and the rest wait behind that. */
#ifndef MUSTER_SCHED_RESERVATION_BLOCKING_H
#define MUSTER_SCHED_RESERVATION_BLOCKING_H

#include "sched/state.h"

/* Has the line wait behind `front`, together with later lines that wait for nodes. */
void leaf_hold_park(struct sched *sched, const struct gang *front, struct wait_line *line);

/* Frees the lines that nobody holds up any more, in the leaves that have changed. */
void leaf_holds_review(struct sched *sched);

/* Ends the oldest hold if a reservation could now take its place. Returns whether it did. */
bool leaf_hold_give_turn(struct sched *sched);

/* When time alone brings the next turn, or TIME_NEVER. */
int64_t leaf_hold_next_turn(const struct sched *sched);

#endif
