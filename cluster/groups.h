/* groups.h - keeps nodes with the same allocatable, free room and GPUs in one group, so that the
 * planner ranks them once. */
#ifndef MUSTER_CLUSTER_GROUPS_H
#define MUSTER_CLUSTER_GROUPS_H

#include "cluster/cluster.h"

/* Takes the node out of its group, if it has one. */
void group_leave(struct cluster *cluster, struct node *node);

#endif
