/* victims.h - chooses whom to evict so that a waiting gang fits whole. It evicts nobody itself. */
#ifndef MUSTER_SCHED_PREEMPTION_VICTIMS_H
#define MUSTER_SCHED_PREEMPTION_VICTIMS_H

#include "sched/rehearsal/rehearsal.h"

enum ground {
    GROUND_ENTITLEMENT, /* its queue's guarantee, or its priority */
    GROUND_BACKFILL,    /* others have used its reserved room, and their time is up */
    GROUND_MOVE,        /* there is room in pieces, and smaller gangs are willing to move */
    GROUND_NONE,        /* it may only wait for pods that are stopping */
};

/* A zeroed struct is ready for use. */
struct eviction {
    VEC(struct departure) victims; /* may be none, if pods that are stopping will do */
    struct plan plan;
    int64_t retry_at;    /* when time alone may give another victim, or 0 */
    struct sample stuck; /* for GROUND_MOVE, from the caller: gangs that have nowhere to go */
};

/* Returns whether there is a complete plan. Changes nothing. */
bool victims_find(struct sched *sched, struct ask *ask, enum ground ground,
                  struct eviction *eviction);

void eviction_clear(struct eviction *eviction);

/* Whether the gang's queue could let it evict anybody, delay aside. */
bool gang_may_preempt(const struct sched *sched, const struct gang *gang,
                      const struct resources *need);

#endif
