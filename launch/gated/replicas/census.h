/* census.h - a parent's totals over its replicas, so that no replica has to look at all the others.
 * They may lag behind the core until each group that has changed has been acted on. */
#ifndef MUSTER_LAUNCH_GATED_REPLICAS_CENSUS_H
#define MUSTER_LAUNCH_GATED_REPLICAS_CENSUS_H

#include "launch/gated/replicas/parent.h"

/* Brings the replica's part in the totals up to date. */
void census_count(struct replica *replica);

/* For one that is being destroyed. */
void census_forget(struct replica *replica);

/* How many other replicas of its ordinal have room, or a place in line that came with some. */
int64_t census_peers_with_room(const struct replica *replica);

#endif
