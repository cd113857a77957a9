/* deferral.h - evicts a whole gang, at once or when that wastes less.
 *
 * A gang whose eviction is put off runs on as before, but rehearsals count its room as on its way
 * back. Its deadline is fixed when the eviction is decided, and nothing that it says later moves
 * that. */
#ifndef MUSTER_SCHED_PREEMPTION_DEFERRAL_H
#define MUSTER_SCHED_PREEMPTION_DEFERRAL_H

#include "sched/state.h"

struct eviction_order {
    enum eviction_cause cause;
    const char *why;
    int64_t gone_by; /* for its pods; an earlier deadline that the gang already has stands */
    bool is_overdue; /* its room is already another's, so only its notice is waited for */
};

/* A move is always deferred, if only until now, and left to moves_carry_out(). */
void evict_gang(struct sched *sched, struct gang *gang, struct eviction_order order);

bool deferral_is_over(const struct sched *sched, const struct gang *gang);
void deferral_carry_out(struct sched *sched, struct gang *gang);

/* Evicts the gang if its wait is over, or for a move asks for a review. Otherwise has it settled
 * when it is. */
void deferral_watch(struct sched *sched, struct gang *gang);

/* Takes up the deferral that the gang's memory has. */
void deferral_restore(struct sched *sched, struct gang *gang);

/* The gang is no longer to be evicted, or has stopped. */
void deferral_forget(struct sched *sched, struct gang *gang);

#endif
