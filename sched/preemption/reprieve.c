#include "sched/preemption/reprieve.h"

#include "sched/gang/gang.h"
#include "sched/gang/notices.h"
#include "sched/gang/seat.h"
#include "sched/preemption/deferral.h"
#include "sched/preemption/sparing.h"
#include "sched/preemption/victims.h"
#include "sched/reservation/reserve.h"
#include "sched/time/clearing.h"

static bool awaits_victims(const struct reservation *reservation)
{
    return reservation->firm && !reservation->is_hold && gang_has_shapes(reservation->gang);
}

static bool still_fits(struct sched *sched, struct gang *preemptor)
{
    struct eviction eviction = {0};
    struct ask ask;

    ask_init(&ask, sched, preemptor);

    bool fits = victims_find(sched, &ask, GROUND_NONE, &eviction);

    eviction_clear(&eviction);
    ask_clear(&ask);
    return fits;
}

/* Counting is cheap and mostly settles it, but only the planner knows of affinity. */
static bool blocks_a_preemptor(struct sched *sched, struct gang *gang)
{
    LIST_EACH (reservation, &sched->reservations, struct reservation, link) {
        if (awaits_victims(reservation) &&
            departure_is_in_the_way(&(struct departure){.gang = gang}, reservation))
            return true;
    }
    LIST_EACH (reservation, &sched->reservations, struct reservation, link) {
        if (awaits_victims(reservation) && !still_fits(sched, reservation->gang))
            return true;
    }
    return false;
}

static bool is_above_a_maximum(const struct sched *sched, const struct gang *gang)
{
    for (const struct queue *queue = gang_leaf(gang); queue; queue = queue->parent) {
        VEC_EACH (limit, &queue->settings.max) {
            if (meter_headroom(&queue->meter, limit->id, false) < 0)
                return sched->tree->config->quota_preemption_enabled;
        }
    }
    return false;
}

/* The gang is on the ledger, and all else that is leaving is not. */
static bool has_cause(struct sched *sched, struct gang *gang)
{
    size_t place = 0;

    if (!sched->tree->config->preemption_enabled)
        return false;
    if (gang->setbacks.deferral.cause == EVICTED_FOR_A_WINDOW &&
        clearing_due(sched, gang, &place) <= sched->now)
        return true;
    if (gang->setbacks.deferral.cause == EVICTED_FOR_A_MAXIMUM && is_above_a_maximum(sched, gang))
        return true;
    return blocks_a_preemptor(sched, gang);
}

/* The list is in no order that a restart would keep. */
static int compare_ages(const void *a, const void *b)
{
    return gang_compare_ages(*(struct gang *const *)a, *(struct gang *const *)b);
}

bool reprieve_needless(struct sched *sched)
{
    VEC(struct gang *) gangs = {0};

    LIST_EACH (gang, &sched->lists.deferred, struct gang, links.deferred)
        VEC_PUSH(&gangs, gang);
    VEC_SORT(&gangs, compare_ages);
    lift_stopping_pods(sched, 1);
    VEC_EACH (gang, &gangs) {
        list_remove(&(*gang)->links.deferred);
        gang_lift(sched, *gang, -1);
        if (has_cause(sched, *gang)) {
            gang_lift(sched, *gang, 1);
            list_append(&sched->lists.deferred, &(*gang)->links.deferred);
        } else {
            deferral_forget(sched, *gang);
            gang_touch(sched, *gang);
        }
    }
    lift_stopping_pods(sched, -1);

    bool has_spared = sched->lists.deferred.len < gangs.len;

    VEC_CLEAR(&gangs);
    return has_spared;
}
