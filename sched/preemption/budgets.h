/* budgets.h - PodDisruptionBudgets, which make a gang a later choice of victim. */
#ifndef MUSTER_SCHED_PREEMPTION_BUDGETS_H
#define MUSTER_SCHED_PREEMPTION_BUDGETS_H

#include "sched/rehearsal/rehearsal.h"

struct budget_use {
    const struct budget *budget;
    int64_t pods;
};

/* Pods that are to be evicted together, and what they take from each budget. */
struct disruptions {
    struct strmap pods; /* by UID; only those that a budget covers */
    VEC(struct budget_use) uses;
};

/* Begins with the pods that are about to be stopped anyway, which no budget has counted yet. */
void disruptions_init(struct disruptions *disruptions, const struct sched *sched);
void disruptions_clear(struct disruptions *disruptions);

/* Whether every budget could spare the departure's pods as well. */
bool disruptions_allow(const struct disruptions *disruptions, const struct departure *departure);

/* Adds them if so, and returns whether it did. */
bool disruptions_try_add(struct disruptions *disruptions, const struct departure *departure);

void budgets_clear(struct space *space);

#endif
