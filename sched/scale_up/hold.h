/* hold.h - the reservation of a gang that asks for nodes.
 *
 * It has seats on the nodes that have come since, and on those where the gang had or found room
 * when it asked. Room that frees up elsewhere is left to others, unless it lets the gang start: a
 * gang that no autoscaler can serve would otherwise drain the cluster. */
#ifndef MUSTER_SCHED_SCALE_UP_HOLD_H
#define MUSTER_SCHED_SCALE_UP_HOLD_H

#include "sched/admission/ask.h"

/* Replaces the gang's reservation with one for that quota, and no seats yet. */
void hold_create(struct sched *sched, const struct ask *ask, const struct resources *cost);

/* Adds the nodes of the gang's present reservation to those that its scale-up may hold. */
void hold_note_reserved_nodes(struct gang *gang);

/* Takes the room that is free now, on any node. */
void hold_begin(struct sched *sched, struct gang *gang);

/* Seats the members anew if room or nodes have come. Returns whether the hold is new,
 * or any seat has moved. */
bool hold_follow(struct sched *sched, struct gang *gang);

/* Has the next hold_follow() treat it as new. */
void hold_unsettle(struct gang *gang);

/* Moves its seats to the nodes on which the gang is about to start. */
void hold_take_plan(struct sched *sched, struct gang *gang, const struct plan *plan);

/* Whether the node is dedicated to some other gang, or to none that is known. */
bool node_is_anothers(const struct sched *sched, const struct gang *gang, const struct node *node);

/* The most GPU units that any required member asks for. */
int64_t gang_member_gpus(const struct gang *gang);

#endif
