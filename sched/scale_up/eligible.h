/* eligible.h - whether a gang would start on nodes that do not exist yet, and at what cost. Each
 * function needs the gang to have its shapes and an account. */
#ifndef MUSTER_SCHED_SCALE_UP_ELIGIBLE_H
#define MUSTER_SCHED_SCALE_UP_ELIGIBLE_H

#include "sched/admission/ask.h"

/* Whether there is an autoscaler, and the gang's queue uses it. */
bool gang_may_autoscale(const struct sched *sched, const struct gang *gang);

/* What the gang would be charged there, as far as the cluster or its node selector tells. */
void price_on_new_nodes(const struct sched *sched, const struct ask *ask, struct resources *cost);

/* Whether some maximum limits the GPUs in the cost. */
bool cost_is_bounded(const struct account *account, const struct resources *cost);

/* As ask_has_quota(), at that cost. */
bool has_quota_for(const struct ask *ask, const struct resources *cost, bool with_reserved,
                   struct obstacle *obstacle);

/* Whether it would start on nodes that it asks for at that time, reservations aside. A time of 0
 * leaves windows aside too. */
bool may_use_new_nodes(struct sched *sched, const struct ask *ask, const struct resources *cost,
                       int64_t asked_at);

/* The same for now, with the quota that running gangs will give back. */
bool may_use_new_nodes_once_jobs_end(struct sched *sched, const struct ask *ask,
                                     const struct resources *cost);

#endif
