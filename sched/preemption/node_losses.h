/* node_losses.h - what it would cost to clear each node for a preemptor.
 *
 * Taking the cheapest gangs first finds the node whose dearest victim is cheapest, which need not
 * be the node whose victims lose least together. */
#ifndef MUSTER_SCHED_PREEMPTION_NODE_LOSSES_H
#define MUSTER_SCHED_PREEMPTION_NODE_LOSSES_H

#include "sched/rehearsal/rehearsal.h"

/* For each candidate, sets `order[by_loss]` to the least loss for each member that clearing one of
 * its nodes makes room for, and `order[by_node]` to keep that node's together. The candidates must
 * be sorted with the cheapest first, and none lifted. */
void node_losses_rank(struct sched *sched, const struct ask *ask, struct rehearsal *candidates,
                      size_t by_loss, size_t by_node);

#endif
