/* space.h - owns each namespace's struct, with its ResourceQuotas and what its annotations say of
 * queues. */
#ifndef MUSTER_SCHED_INVENTORY_SPACE_H
#define MUSTER_SCHED_INVENTORY_SPACE_H

#include "sched/state.h"

/* Finds or adds. Pair it with space_release(). */
struct space *space_get(struct sched *sched, const char *name);

/* Accepts NULL. */
void space_release(struct sched *sched, struct space *space);

/* Wakes whoever waits for one of its ResourceQuotas. */
void note_space_eased(struct sched *sched, struct space *space);

/* Every pod and gang must be gone. */
void spaces_clear(struct sched *sched);

#endif
