/* succession.h - passes a replica's room to the one that replaces it, so that no other job takes it
 * in the middle of a rolling update.
 *
 * When a running replica's pods have gone and its parent wants another, its gang stays admitted for
 * a while. A replica that waits then moves into that gang, if it is charged alike and asks for no
 * more. Any other takes only the gang's place in line. */
#ifndef MUSTER_LAUNCH_GATED_REPLICAS_SUCCESSION_H
#define MUSTER_LAUNCH_GATED_REPLICAS_SUCCESSION_H

#include "base/duration.h"
#include "launch/gated/replicas/parent.h"

/* How long room is kept for a pod that a controller has yet to make. */
#define SUCCESSOR_AWAITED_MS (30 * SECOND_MS)

/* Call it before the group is submitted, or dropped for being empty. */
void succession_advance(struct group *group);

/* Makes it vacant from now on. For a group that is recalled after a restart. */
void succession_keep_room(struct group *group);

/* Whether the group has no live pod, and keeps its room. Takes any group. */
bool group_is_vacant(const struct group *group);

/* Call it once the core has had its pass. */
void succession_watch(struct group *group, const struct gang_status *status);

/* Whether the group is a replica that leaves its parent no larger than it has been, as a
 * replacement or in a rollout. Takes any group, once its roles are planned. */
bool succession_replaces(struct group *group);

/* The replica had room before a restart. */
void succession_recall(struct replica *replica);

#endif
