/* room.h - a record of the room that a parent's replicas have. A pod takes its own record with it,
 * so only this tells a restarted muster of a replica that is between two pods. docs/restarts.md
 * gives the format. */
#ifndef MUSTER_LAUNCH_GATED_REPLICAS_ROOM_H
#define MUSTER_LAUNCH_GATED_REPLICAS_ROOM_H

#include "launch/gated/replicas/parent.h"

/* NULL if no replica runs. The caller frees the result. */
json_object *room_describe(const struct parent *parent);

/* Adds a vacant group for each recorded replica that has no pod on a node. Call it once all pods
 * are in their groups, and before any group is submitted. The parent has its object. */
void room_recall(struct gated_controller *controller, struct parent *parent, json_object *record);

/* Gives such a group roles like the parent's next pods, on the nodes that it had. */
void room_plan_recalled(struct group *group);

#endif
