/* node.h - what follows from the events about nodes. sched.h has the events themselves. */
#ifndef MUSTER_SCHED_INVENTORY_NODE_H
#define MUSTER_SCHED_INVENTORY_NODE_H

#include "sched/state.h"

/* Does the work that is needed once after any number of changes to nodes. */
void nodes_settle(struct sched *sched);

#endif
