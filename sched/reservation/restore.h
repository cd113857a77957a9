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

#endif
