/* rivals.h - the scale-ups that must give way to a waiting gang. A guarantee or a priority that
 * could evict a running gang also ends a scale-up. */
#ifndef MUSTER_SCHED_SCALE_UP_RIVALS_H
#define MUSTER_SCHED_SCALE_UP_RIVALS_H

#include "sched/reservation/reserve.h"

/* Their holds, the latest first. */
struct rivals {
    struct reservation **items;
    size_t len;
    size_t cap;
};

/* Whether the gang, at that cost, has a right over what the other has reserved. */
bool gang_outranks(const struct gang *gang, const struct resources *cost,
                   struct reservation *reservation);

/* The gang must be one that may preempt. */
void rivals_find(struct sched *sched, const struct gang *gang, const struct resources *cost,
                 struct rivals *rivals);

/* Returns whether `succeeds` once the rivals are gone. If so, keeps only those that have to go. */
bool rivals_narrow(struct sched *sched, struct rivals *rivals, bool (*succeeds)(void *context),
                   void *context);

/* Ends their scale-ups. `what` is the noun for what the gang takes. */
void rivals_yield(struct sched *sched, struct rivals *rivals, const struct gang *gang,
                  const char *what);

#endif
