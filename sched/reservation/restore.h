/* restore.h - takes a reservation through a restart, on the very nodes that it has gathered. */
#ifndef MUSTER_SCHED_RESERVATION_RESTORE_H
#define MUSTER_SCHED_RESERVATION_RESTORE_H

#include "sched/state.h"

/* Fills a zeroed `memory`. */
void reservation_remember(const struct gang *gang, struct reservation_memory *memory);

/* Keeps a copy for a waiting gang, until one of the next two. */
void reservation_recall(struct gang *gang, const struct reservation_memory *memory);

/* The gang must be in a class, and every running gang charged. */
void reservation_restore(struct sched *sched, struct gang *gang);
void reservation_forget(struct gang *gang);

/* Before a new queue file ends every reservation. One that others have made way for comes back, as
 * it would after a restart. */
void reservation_set_aside(struct gang *gang);

/* Keeps the plan's room for a gang that has just been evicted in order to move. Until its old pods
 * have gone it is in no class, and the room is remembered as after a restart. */
void reservation_promise(struct sched *sched, struct gang *gang, const struct plan *plan);

/* Puts that room back on the ledger, if a restart or an edit has taken it off. */
void reservation_keep_promise(struct sched *sched, struct gang *gang);

#endif
