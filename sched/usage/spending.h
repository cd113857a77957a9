/* spending.h - keeps new gangs out of queues whose GPU-hours are spent. */
#ifndef MUSTER_SCHED_USAGE_SPENDING_H
#define MUSTER_SCHED_USAGE_SPENDING_H

#include "queue/budget.h"
#include "sched/state.h"

/* Whether it has been admitted before, or stands in for a gang that has. */
static inline bool gang_ignores_budgets(const struct gang *gang)
{
    return gang->setbacks.sent_back || gang->terms.replaces;
}

/* A queue's limit is no declaration. A long one would keep short jobs out of any small budget. */
static inline bool gang_declares_time(const struct gang *gang)
{
    return gang->terms.asked_runtime || gang->terms.asked_limit;
}

/* The next, for a gang in a budgeted queue. */
int64_t budgeted_gang_waits_until(const struct sched *sched, const struct gang *gang);

/* When a budget that stops the waiting gang renews: 0 if none stops it, and TIME_NEVER if only
 * another queue file can help. */
static inline int64_t gang_over_budget_until(const struct sched *sched, const struct gang *gang)
{
    return queue_is_budgeted(gang_leaf(gang)) ? budgeted_gang_waits_until(sched, gang) : 0;
}

/* Appends why one does. */
void explain_budget(struct buffer *out, const struct sched *sched, const struct gang *gang);

/* Wakes those who wait for a budget that has renewed, and has those reserve no more whose budget
 * has run out. */
void spending_review(struct sched *sched);

/* When that is next due. */
int64_t spending_deadline(const struct sched *sched);

#endif
