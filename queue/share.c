/* share.c - shares by dominant resource, and the rules of eviction between queues.
 * docs/scheduling.md states them for users. */
#include "queue/share.h"

#include "gpu/resource.h"
#include "queue/fair_share.h"

/* Advertised GPU units may be slices of any size, so shares count muster/gpu in their place. */
static bool counts_in_share(uint32_t id)
{
    if (id <= RESOURCE_PHYSICAL_GPU)
        return id != RESOURCE_GPU;
    return !resource_is_gpu(id) && !resource_is_physical_gpu(id);
}

static inline double cluster_fraction(const struct queue_tree *tree, uint32_t id, double amount)
{
    int64_t capacity = resources_get(&tree->capacity, id);

    return capacity > 0 && counts_in_share(id) ? amount / (double)capacity : 0;
}

double dominant_share(const struct queue_tree *tree, const struct resources *cost)
{
    double share = 0;

    VEC_EACH (entry, cost) {
        double fraction = cluster_fraction(tree, entry->id, (double)entry->amount);

        share = MAX(share, fraction);
    }
    return share;
}

/* Guarantees of GPU units cover this part of the physical GPUs in use. */
static double covered_by_units(const struct queue *queue, int64_t physical)
{
    double promised = 0;
    double units = 0;

    VEC_EACH (entry, &queue->settings.guaranteed) {
        if (resource_is_gpu(entry->id)) {
            promised += (double)entry->amount;
            units += (double)resources_get(&queue->meter.used, entry->id);
        }
    }
    return units > 0 ? (double)physical * promised / units : 0;
}

static double borrowed(const struct queue *queue, const struct resource *used)
{
    double covered = (double)resources_get(&queue->settings.guaranteed, used->id);

    if (used->id == RESOURCE_PHYSICAL_GPU && covered == 0)
        covered = covered_by_units(queue, used->amount);
    return (double)used->amount - covered;
}

double queue_share(const struct queue_tree *tree, const struct queue *queue)
{
    double filled = -1;
    double share = 0;

    VEC_EACH (entry, &queue->settings.guaranteed) {
        double used = (double)resources_get(&queue->meter.used, entry->id);

        if (entry->amount > 0)
            filled = MAX(filled, used / (double)entry->amount);
    }
    if (filled >= 0 && filled < 1)
        return filled - 1;
    VEC_EACH (entry, &queue->meter.used) {
        double fraction = cluster_fraction(tree, entry->id, borrowed(queue, entry));

        share = MAX(share, fraction);
    }
    return share / queue->settings.policy.weight;
}

int64_t queue_lift_priority(const struct queue *queue, int64_t priority)
{
    const struct queue_policy *policy = &queue->settings.policy;

    return (policy->priority_fence ? 0 : priority) + policy->priority_offset;
}

static int64_t priority_at(const struct queue_job *job, const struct queue *ancestor)
{
    int64_t priority = job->priority;

    for (const struct queue *queue = job->leaf; queue != ancestor; queue = queue->parent)
        priority = queue_lift_priority(queue, priority);
    return priority;
}

int queue_job_compare_priority(const struct queue_job *a, const struct queue_job *b)
{
    const struct queue *ancestor = queue_common_ancestor(a->leaf, b->leaf);
    int64_t first = priority_at(a, ancestor);
    int64_t second = priority_at(b, ancestor);

    return COMPARE(first, second);
}

static double share_at(const struct queue_tree *tree, const struct queue *queue,
                       const struct queue *ancestor)
{
    while (queue != ancestor && queue->parent != ancestor)
        queue = queue->parent;
    return queue_standing(tree, queue);
}

int queue_compare_claims(const struct queue_tree *tree, const struct queue *a,
                         const struct queue *b)
{
    const struct queue *ancestor = queue_common_ancestor(a, b);

    return (share_at(tree, a, ancestor) < 0) - (share_at(tree, b, ancestor) < 0);
}

bool queue_job_comes_first(const struct queue_tree *tree, const struct queue_job *a,
                           const struct queue_job *b)
{
    const struct queue *ancestor = queue_common_ancestor(a->leaf, b->leaf);
    int advantage = queue_job_compare_priority(a, b);

    if (advantage && ancestor->settings.policy.sort_by_priority &&
        !queue_compare_claims(tree, a->leaf, b->leaf))
        return advantage > 0;
    return share_at(tree, a->leaf, ancestor) < share_at(tree, b->leaf, ancestor);
}

enum standing {
    STANDING_NONE, /* the guarantee names nothing that the job uses */
    STANDING_WITHIN,
    STANDING_ABOVE,
};

/* How the queue stands with the job running. One test serves both sides, so a job that could
 * reclaim its room cannot be evicted from it in return: that is why preemption has no loops. */
static enum standing standing(const struct queue *queue, const struct resources *cost, bool charged)
{
    enum standing result = STANDING_NONE;

    VEC_EACH (entry, &queue->settings.guaranteed) {
        quantity asked = resources_get(cost, entry->id);
        quantity others = (quantity)resources_get(&queue->meter.used, entry->id) +
                          resources_get(&queue->meter.promised, entry->id);

        if (asked <= 0)
            continue;
        if (others + (charged ? 0 : asked) > entry->amount)
            return STANDING_ABOVE;
        result = STANDING_WITHIN;
    }
    return result;
}

bool queue_may_preempt(const struct queue *leaf)
{
    if (leaf->settings.policy.preempt_within_queue)
        return true;
    for (const struct queue *queue = leaf; queue; queue = queue->parent) {
        VEC_EACH (entry, &queue->settings.guaranteed) {
            if (resources_get(&queue->meter.used, entry->id) < entry->amount)
                return leaf->settings.policy.reclaim != QUEUE_RECLAIM_NEVER;
        }
    }
    return false;
}

bool queue_reclaims_gpus(const struct queue *leaf)
{
    for (const struct queue *queue = leaf; queue; queue = queue->parent) {
        VEC_EACH (entry, &queue->settings.guaranteed) {
            if (resource_is_physical_gpu(entry->id))
                return leaf->settings.policy.reclaim != QUEUE_RECLAIM_NEVER;
        }
    }
    return false;
}

bool queue_job_is_guaranteed(const struct queue_job *job, bool charged)
{
    for (const struct queue *queue = job->leaf; queue; queue = queue->parent) {
        enum standing found = standing(queue, job->cost, charged);

        if (found != STANDING_NONE)
            return found == STANDING_WITHIN;
    }
    return false;
}

bool queue_job_may_preempt(const struct queue_job *preemptor)
{
    const struct queue_policy *policy = &preemptor->leaf->settings.policy;

    if (policy->preempt_within_queue)
        return true;
    return policy->reclaim != QUEUE_RECLAIM_NEVER && queue_job_is_guaranteed(preemptor, false);
}

static bool may_reclaim_below(const struct queue_job *preemptor, const struct queue *ancestor)
{
    bool guaranteed = false;

    for (const struct queue *queue = preemptor->leaf; queue != ancestor; queue = queue->parent) {
        enum standing found = standing(queue, preemptor->cost, false);

        if (found == STANDING_ABOVE || queue->settings.policy.preemption == QUEUE_PREEMPTION_FENCE)
            return false;
        guaranteed |= found == STANDING_WITHIN;
    }
    return guaranteed && preemptor->leaf->settings.policy.reclaim != QUEUE_RECLAIM_NEVER;
}

static bool is_borrowing(const struct queue_job *victim, bool charged, const struct queue *ancestor)
{
    for (const struct queue *queue = victim->leaf; queue != ancestor; queue = queue->parent) {
        if (standing(queue, victim->cost, charged) == STANDING_WITHIN)
            return false;
    }
    return true;
}

static bool outranks(const struct queue_job *preemptor, const struct queue_job *victim,
                     bool charged)
{
    const struct queue_policy *policy = &preemptor->leaf->settings.policy;

    if (victim->leaf == preemptor->leaf)
        return policy->preempt_within_queue && queue_job_compare_priority(preemptor, victim) > 0;

    /* A search asks this of every running gang, and most are within their guarantees. */
    const struct queue *ancestor = queue_common_ancestor(preemptor->leaf, victim->leaf);

    if (!is_borrowing(victim, charged, ancestor) || !may_reclaim_below(preemptor, ancestor))
        return false;
    if (policy->reclaim == QUEUE_RECLAIM_NOT_HIGHER)
        return queue_job_compare_priority(preemptor, victim) >= 0;
    return policy->reclaim != QUEUE_RECLAIM_LOWER ||
           queue_job_compare_priority(preemptor, victim) > 0;
}

bool queue_job_may_evict(const struct queue_job *preemptor, const struct queue_job *victim)
{
    return victim->leaf->settings.policy.preemption != QUEUE_PREEMPTION_DISABLED &&
           outranks(preemptor, victim, true);
}

bool queue_job_outranks_waiting(const struct queue_job *preemptor, const struct queue_job *other)
{
    return outranks(preemptor, other, false);
}

/* What the queue uses, or its guarantee and those below it if they are more. */
static quantity claim_of(const struct queue *queue, const struct queue_job *newcomer, uint32_t id,
                         quantity added)
{
    quantity claim = queue == newcomer->leaf ? added : 0;

    if (queue->is_leaf)
        claim += resources_get(&queue->meter.used, id);
    VEC_EACH (child, &queue->children)
        claim += claim_of(*child, newcomer, id, added);
    return MAX(claim, resources_get(&queue->settings.guaranteed, id));
}

static bool encroaches(const struct queue_tree *tree, const struct queue *queue,
                       const struct queue_job *job, const struct resource *asked)
{
    const struct resource *limit =
        resources_find(queue->parent ? &queue->settings.max : &tree->capacity, asked->id);
    quantity with = 0;
    quantity without = 0;

    if (!limit)
        return false;
    VEC_EACH (child, &queue->children) {
        with += claim_of(*child, job, asked->id, asked->amount);
        without += claim_of(*child, job, asked->id, 0);
    }
    return with > without && with > limit->amount &&
           without > resources_get(&queue->meter.used, asked->id);
}

const struct resource *queue_job_encroaches(const struct queue_tree *tree,
                                            const struct queue_job *job)
{
    VEC_EACH (asked, job->cost) {
        for (const struct queue *queue = job->leaf->parent; queue; queue = queue->parent) {
            if (encroaches(tree, queue, job, asked))
                return asked;
        }
    }
    return NULL;
}
