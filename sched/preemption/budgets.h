/* budgets.h - PodDisruptionBudgets, which make a gang a later choice of victim. */
#ifndef MUSTER_SCHED_PREEMPTION_BUDGETS_H
#define MUSTER_SCHED_PREEMPTION_BUDGETS_H

#include "sched/rehearsal/rehearsal.h"

/* Whether it would take more of some budget's pods than that has to spare. */
bool departure_breaks_budget(const struct departure *departure);

void budgets_clear(struct space *space);

#endif
