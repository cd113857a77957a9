/* choose.h - decides which waiting gangs ask for nodes: only those that would start on them. */
#ifndef MUSTER_SCHED_SCALE_UP_CHOOSE_H
#define MUSTER_SCHED_SCALE_UP_CHOOSE_H

#include "sched/admission/ask.h"

/* Has the next gang ask, if one may. It looks at most once a second unless it finds one. Returns
 * whether anything has changed. */
bool scale_ups_review(struct sched *sched);

/* Whether there is an autoscaler, and the gang's queue uses it. The gang must have an account. */
bool gang_may_autoscale(const struct sched *sched, const struct gang *gang);

/* The failure that keeps the gang from asking for now, or NULL. It may be that of a gang that needs
 * the same, or each job of a sweep would try in turn. */
const struct scale_up_memory *gang_scale_up_pause(const struct sched *sched,
                                                  const struct gang *gang);

/* Whether the gang would start if it had nodes. */
bool new_nodes_would_do(struct sched *sched, const struct ask *ask);

/* What the gang would be charged there, as far as the cluster or its node selector tells. */
void price_on_new_nodes(const struct sched *sched, const struct ask *ask, struct resources *cost);

/* Whether some maximum limits the GPUs in the cost. */
bool cost_is_bounded(const struct account *account, const struct resources *cost);

#endif
