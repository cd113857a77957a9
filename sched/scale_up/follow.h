/* follow.h - keeps the standing scale-ups in step with the nodes, the queues and their gangs. */
#ifndef MUSTER_SCHED_SCALE_UP_FOLLOW_H
#define MUSTER_SCHED_SCALE_UP_FOLLOW_H

#include "sched/state.h"

/* Gives each its hold, if a restart or an edit has taken that, and the room that has come. Call it
 * before anything is admitted. Returns whether anything has changed. */
bool scale_ups_follow(struct sched *sched);

/* Ends the latest one whose gang could not ask as things stand. Returns whether there was one. */
bool scale_ups_end_unfounded(struct sched *sched);

/* Whether the other scale-ups leave the gang a turn to ask, at that cost. */
bool scale_up_has_a_turn(const struct sched *sched, const struct gang *gang,
                         const struct resources *cost);

#endif
