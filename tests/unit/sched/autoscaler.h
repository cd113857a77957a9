/* autoscaler.h - the world's node autoscaler. It acts only when a test tells it to. */
#ifndef MUSTER_TESTS_SCHED_AUTOSCALER_H
#define MUSTER_TESTS_SCHED_AUTOSCALER_H

#include "tests/unit/sched/world.h"

/* Restarts the scheduler with the options for a cloud that queues requests. */
void autoscaler_use_queue(struct world *world);

/* One of 8 GPUs comes now. */
struct machine *autoscaler_add_node(struct world *world);

/* The same, for a queued request. */
void autoscaler_add_dedicated_node(struct world *world);

/* Those that are not deleted. */
int autoscaler_nodes(const struct world *world);

bool autoscaler_keeps(const struct world *world, const struct machine *machine);

/* Deletes the node unless a pod is on it, or the scheduler asks to keep it. */
void autoscaler_remove_if_idle(struct world *world, struct machine *machine);

/* Adds nodes, and confirms withdrawals, until no gang asks. It gives up on one that many nodes do
 * not help. No time passes. */
void autoscaler_serve(struct world *world);

#endif
