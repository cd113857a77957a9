#include "sched/preemption/maximums.h"

#include "gpu/claimed.h"
#include "sched/preemption/budgets.h"
#include "sched/preemption/lost_work.h"
#include "sched/preemption/preempt.h"
#include "sched/preemption/victims.h"

static const struct resource *over_max(const struct queue *queue)
{
    VEC_EACH (limit, &queue->settings.max) {
        if (meter_headroom(&queue->meter, limit->id, false) < 0)
            return limit;
    }
    return NULL;
}

static bool may_lose(struct sched *sched, const struct gang *gang)
{
    const struct queue_policy *policy = gang_policy(gang);

    if (gang->terms.never_victim || gang->links.deferred.list)
        return false;
    if (gang->attempt.admitted_at + policy->min_runtime <= sched->now)
        return policy->preemption != QUEUE_PREEMPTION_DISABLED;
    preempt_review_at(sched, gang->attempt.admitted_at + policy->min_runtime);
    return false;
}

static void sort_by_ease(const struct sched *sched, struct rehearsal *rehearsal)
{
    struct disruptions under_way;
    struct resources scratch = {0};

    disruptions_init(&under_way, sched);
    VEC_EACH (departure, &rehearsal->departures) {
        departure->order[0] = !disruptions_allow(&under_way, departure);
        departure->order[1] = departure->member ? 0 : 1 + departure->gang->terms.last_victim;
        departure->order[2] = departure->gang->terms.priority;
        departure->order[3] =
            work_of(departure_cost(departure, &scratch), departure_lost_time(sched, departure));
        departure->order[4] = -gang_unsaved_since(sched, departure->gang);
    }
    resources_clear(&scratch);
    rehearsal_sort(rehearsal);
    disruptions_clear(&under_way);
}

/* Evicts a member beyond a minimum, else the lowest gang that loses least. Returns whether it did.
 */
static bool evict_easiest(struct sched *sched, const struct queue *queue, uint32_t resource)
{
    struct rehearsal rehearsal = {0};
    struct resources cost = {0};
    struct eviction eviction = {0};

    LIST_EACH (gang, &sched->lists.occupants, struct gang, links.occupant) {
        if (!gang->charge.counted || !queue_contains(queue, gang_leaf(gang)) ||
            !may_lose(sched, gang))
            continue;
        VEC_PUSH(&rehearsal.departures, (struct departure){.gang = gang});
        rehearsal_add_surplus(&rehearsal, gang);
    }
    sort_by_ease(sched, &rehearsal);
    VEC_EACH (departure, &rehearsal.departures) {
        if (!eviction.victims.len && resources_get(departure_cost(departure, &cost), resource) > 0)
            VEC_PUSH(&eviction.victims, *departure);
    }

    bool found = eviction.victims.len > 0;
    char *why = xasprintf("preempted because %s was above its maximum", queue->path);

    evict_victims(sched, &eviction, EVICTED_FOR_A_MAXIMUM, why);
    free(why);
    resources_clear(&cost);
    eviction_clear(&eviction);
    rehearsal_clear(sched, &rehearsal);
    return found;
}

/* The limit that the queue has been above for too long, or NULL. */
static const struct resource *overdue_limit(struct sched *sched, struct queue *queue)
{
    int64_t delay = queue->settings.policy.quota_preemption_delay;

    if (delay == TIME_NEVER || !over_max(queue)) {
        queue->over_max_since = 0;
        return NULL;
    }
    if (!queue->over_max_since)
        queue->over_max_since = sched->now;
    if (queue->over_max_since + delay > sched->now) {
        preempt_review_at(sched, queue->over_max_since + delay);
        return NULL;
    }
    lift_stopping_pods(sched, 1);

    const struct resource *limit = over_max(queue);

    lift_stopping_pods(sched, -1);
    return limit;
}

/* A partition whose slice has gone is priced as a whole GPU, which is no ground to evict. */
static bool has_guessed_price(const struct sched *sched, const struct queue *queue)
{
    LIST_EACH (gang, &sched->lists.occupants, struct gang, links.occupant) {
        if (!gang->charge.counted || !queue_contains(queue, gang_leaf(gang)))
            continue;
        LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
            if (gpu_cost_is_guessed(&pod->seat.booking))
                return true;
        }
    }
    return false;
}

bool maximums_enforce(struct sched *sched)
{
    if (!sched->tree->config->quota_preemption_enabled)
        return false;
    STRMAP_EACH (each, &sched->tree->by_path) {
        const struct resource *limit = overdue_limit(sched, each.value);

        if (limit && !has_guessed_price(sched, each.value) &&
            evict_easiest(sched, each.value, limit->id))
            return true;
    }
    return false;
}
