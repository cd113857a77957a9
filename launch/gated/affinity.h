/* affinity.h - lifts a pod's gate only after those of the members that it must be near. */
#ifndef MUSTER_LAUNCH_GATED_AFFINITY_H
#define MUSTER_LAUNCH_GATED_AFFINITY_H

#include "launch/gated/group.h"

/* Sets each role's `awaits_peers`. */
void affinity_order(struct group *group);

/* If so, the group is looked at again soon. */
bool affinity_holds_back(const struct group_pod *pod);

#endif
