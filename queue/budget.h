/* budget.h - how a queue stands with its GPU-hours for the period. */
#ifndef MUSTER_QUEUE_BUDGET_H
#define MUSTER_QUEUE_BUDGET_H

#include "queue/tree.h"

/* People are warned once this part is spent. */
#define BUDGET_WARNING 0.8

/* Amounts are GPU-milliseconds. */
struct gpu_budget {
    const struct queue *queue;
    double limit;
    double spent; /* may be above the limit, since running jobs go on */
    enum period period;
    int64_t renews_at;
};

/* False if the queue has none of its own. */
bool queue_budget(const struct queue *queue, struct gpu_budget *budget);

/* Whether the leaf or any queue above it has one. */
static inline bool queue_is_budgeted(const struct queue *leaf)
{
    while (leaf && !leaf->settings.policy.has_budget)
        leaf = leaf->parent;
    return leaf != NULL;
}

/* Whether a budget from the leaf up is spent, or has less left than `declared`. If so, gives the
 * one that is in the way for longest. */
bool queue_budget_refuses(const struct queue *leaf, double declared, struct gpu_budget *budget);

/* Whether it would refuse that even if nothing were spent. */
bool budget_never_allows(const struct gpu_budget *budget, double declared);

/* Appends, for example, "Queue root.a has used 85 of its 100 GPU-hours for this month". */
void budget_describe(struct buffer *out, const struct gpu_budget *budget);

/* Appends GPU-milliseconds as hours, to a precision that suits their size. */
void gpu_hours_format(struct buffer *out, double gpu_ms);

#endif
