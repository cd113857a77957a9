/* audit_eviction.c - the rules of preemption in docs/scheduling.md, written a second time.
 *
 * The audit is not told whom a victim made way for. It looks for any job that has begun to preempt
 * or been admitted, and that had a ground to evict this one. */
#include "base/text.h"
#include "tests/unit/sched/audit.h"
#include "tests/unit/sched/recount.h"

struct side {
    const struct job *job;
    const struct queue_spec *leaf;
    int64_t admitted_at;
};

static int64_t priority_below(const struct side *side, const struct queue_spec *ancestor)
{
    int64_t priority = side->job->priority;

    for (const struct queue_spec *queue = side->leaf; queue != ancestor; queue = queue->parent) {
        const struct queue_policy *policy = &queue->settings.policy;

        priority = (policy->priority_fence ? 0 : priority) + policy->priority_offset;
    }
    return priority;
}

/* Whether the limit names something that the job uses, and whether `use` exceeds any such. */
struct comparison {
    bool applies;
    bool exceeded;
};

static struct comparison compare(const struct resources *limit, const struct use *job,
                                 const struct use *use)
{
    struct comparison result = {0};

    VEC_EACH (entry, limit) {
        bool applies = use_of(job, entry->id) > 0;

        result.applies |= applies;
        result.exceeded |= applies && use_of(use, entry->id) > entry->amount;
    }
    return result;
}

/* A guarantee of one product is not recounted, and is taken on trust. */
static bool guarantees_a_product(const struct queue_spec *queue)
{
    return queue->settings.guaranteed.len &&
           VEC_LAST(&queue->settings.guaranteed).id > RESOURCE_PHYSICAL_GPU;
}

static bool is_within_guarantee(const struct world *world, const struct side *preemptor,
                                const struct queue_spec *ancestor)
{
    const struct use need = recount_minimum(world, preemptor->job);
    bool guaranteed = false;

    for (const struct queue_spec *queue = preemptor->leaf; queue != ancestor;
         queue = queue->parent) {
        struct use use = {0};

        if (!is_admitted(&preemptor->job->before))
            use = recount_undisturbed(world, queue->path);
        for (size_t id = 0; id < ARRAY_LEN(use.amounts); id++)
            use.amounts[id] += need.amounts[id];

        struct comparison found = compare(&queue->settings.guaranteed, &need, &use);

        if (found.exceeded || queue->settings.policy.preemption == QUEUE_PREEMPTION_FENCE)
            return false;
        guaranteed |= found.applies || guarantees_a_product(queue);
    }
    return guaranteed;
}

static bool is_borrowing(const struct world *world, const struct side *victim,
                         const struct queue_spec *ancestor)
{
    const struct use own = recount_minimum(world, victim->job);

    for (const struct queue_spec *queue = victim->leaf; queue != ancestor; queue = queue->parent) {
        const struct use most = recount_most(world, queue->path);
        struct comparison found = compare(&queue->settings.guaranteed, &own, &most);

        if (found.applies && !found.exceeded && !guarantees_a_product(queue))
            return false;
    }
    return true;
}

static bool outranks(const struct world *world, const struct side *preemptor,
                     const struct side *victim)
{
    const struct queue_policy *policy = &preemptor->leaf->settings.policy;
    const struct queue_spec *ancestor = preemptor->leaf;

    while (!path_contains(ancestor->path, victim->leaf->path))
        ancestor = ancestor->parent;

    int64_t advantage = priority_below(preemptor, ancestor) - priority_below(victim, ancestor);

    if (preemptor->leaf == victim->leaf)
        return policy->preempt_within_queue && advantage > 0;
    if (policy->reclaim == QUEUE_RECLAIM_NEVER ||
        (policy->reclaim != QUEUE_RECLAIM_ANY &&
         advantage < (policy->reclaim == QUEUE_RECLAIM_LOWER)))
        return false;
    return is_within_guarantee(world, preemptor, ancestor) && is_borrowing(world, victim, ancestor);
}

static bool is_protected(const struct world *world, const struct side *victim)
{
    const struct queue_policy *policy = &victim->leaf->settings.policy;

    return policy->preemption == QUEUE_PREEMPTION_DISABLED ||
           victim->admitted_at + policy->min_runtime > world->now;
}

static bool must_leave_reserved_room(const struct world *world, const struct side *victim)
{
    const struct job *job = victim->job;

    return job->evictable ||
           (victim->leaf->settings.policy.evictable_backfill && !job->last_victim) ||
           (job->runtime && victim->admitted_at + job->runtime <= world->now);
}

static bool could_evict(const struct world *world, const struct job *job, const struct side *victim)
{
    if (job == victim->job ||
        (job->after.reason != REASON_PREEMPTING && job->after.attempt == job->before.attempt))
        return false;

    const struct side preemptor = {job, queue_config_find(world->config, job->after.queue), 0};

    if (!preemptor.leaf || must_leave_reserved_room(world, victim))
        return true;
    return !is_protected(world, victim) && outranks(world, &preemptor, victim) &&
           job->queued_at + preemptor.leaf->settings.policy.preemption_delay <= world->now;
}

static bool was_above_a_maximum(const struct world *world, const struct side *victim)
{
    const struct use own = recount_minimum(world, victim->job);

    for (const struct queue_spec *queue = victim->leaf; queue; queue = queue->parent) {
        const struct use most = recount_most(world, queue->path);

        if (queue->settings.policy.quota_preemption_delay != TIME_NEVER &&
            compare(&queue->settings.max, &own, &most).exceeded)
            return true;
    }
    return false;
}

void audit_eviction(const struct world *world, const struct job *job)
{
    bool ran = is_admitted(&job->before);
    const char *path = ran && job->memory_queue[0] ? job->memory_queue : job->after.queue;
    const struct side victim = {job, path ? queue_config_find(world->config, path) : NULL,
                                ran ? job->before.admitted_at : world->now};

    require(world->config->preemption_enabled, "%s was evicted with preemption off", job->name);
    require(!job->never_victim, "%s was evicted, and may never be a victim", job->name);
    /* The queue file does not say what holds in a queue that it lacks. */
    if (!victim.leaf)
        return;

    bool justified = world->config->quota_preemption_enabled && !is_protected(world, &victim) &&
                     was_above_a_maximum(world, &victim);

    justified |= audit_window_is_near(world, job) || job->movable;
    VEC_EACH (other, &world->jobs)
        justified = justified || could_evict(world, *other, &victim);
    require(justified, "%s was evicted from %s, and no job had a ground", job->name, path);
}

void audit_deferral(const struct world *world, const struct job *job)
{
    int64_t until = job->after.deferred_until;
    int64_t reviewed_by = world->restarted ? world->now + 32 * SECOND_MS : 0;

    if (until && !job->before.deferred_until)
        audit_eviction(world, job);
    require(!until || until > world->now, "%s runs past its time", job->name);
    require(!job->before.deferred_until || until <= MAX(job->before.deferred_until, reviewed_by),
            "%s has been given more time", job->name);
}
