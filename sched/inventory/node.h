/* node.h - follows the cluster's nodes. sched.h declares the events. */
#ifndef MUSTER_SCHED_INVENTORY_NODE_H
#define MUSTER_SCHED_INVENTORY_NODE_H

#include "sched/state.h"

/* As their namesakes in cluster.h. */
void node_close_stock(struct sched *sched, struct node *node);
void node_open_stock(struct sched *sched, struct node *node);

/* Does the work that is needed once after any number of changes to nodes. */
void nodes_settle(struct sched *sched);

#endif
