/* blockers.c - finds the gangs that have the quota or the room which a waiting gang lacks. It goes
 * by the same verdict as the gang's explanation. */
#include "cluster/fit.h"
#include "sched/admission/waiting.h"
#include "sched/inquiry/explain.h"
#include "sched/preemption/sparing.h"
#include "sched/scale_up/scale_up.h"
#include "sched/view.h"

struct search {
    struct sched *sched;
    gang_visitor *visit;
    void *context;
};

static void report(const struct search *search, const struct gang *gang)
{
    if (gang && gang->presence == GANG_KNOWN)
        search->visit(search->context, gang->uid);
}

static bool counts_against(const struct gang *gang, const struct overrun *overrun)
{
    if (!gang->charge.account)
        return false;
    VEC_EACH (meter, &gang->charge.account->meters) {
        if (*meter != overrun->meter)
            continue;
        return overrun->resource == METER_JOBS
                   ? gang->charge.counted
                   : meter_count(*meter, &gang->charge.used, overrun->resource) > 0;
    }
    return false;
}

static void find_in_meter(const struct search *search, const struct overrun *overrun)
{
    if (overrun->for_ever)
        return;
    LIST_EACH (gang, &search->sched->lists.occupants, struct gang, links.occupant) {
        if (counts_against(gang, overrun))
            report(search, gang);
    }
}

static void find_in_namespace(const struct search *search, const struct verdict *verdict)
{
    const struct quota_excess *excess = &verdict->obstacle.excess;

    if (excess->asked > excess->hard)
        return;
    LIST_EACH (gang, &search->sched->lists.occupants, struct gang, links.occupant) {
        if (gang->space == verdict->ask.gang->space &&
            resources_get(&gang->charge.used, excess->resource) > 0)
            report(search, gang);
    }
}

/* What the node has for the fewest such pods. */
static uint32_t scarcest(const struct node *node, const struct resources *request)
{
    uint32_t found = RESOURCE_PODS;
    int64_t fewest = INT64_MAX;

    VEC_EACH (entry, request) {
        if (entry->amount > 0 && resources_get(&node->free, entry->id) / entry->amount < fewest) {
            fewest = resources_get(&node->free, entry->id) / entry->amount;
            found = entry->id;
        }
    }
    return found;
}

static void find_on_node(const struct search *search, const struct node *node,
                         const struct pod_shape *shape)
{
    uint32_t lacking = scarcest(node, &shape->request);

    SEATS_EACH (seat, node) {
        const struct pod_shape *other = seat->booking.shape;

        if (!seat->booking.reservation && (resources_get(&other->request, lacking) > 0 ||
                                           (shape->claims && seat->booking.holder)))
            report(search, seat->gang);
    }
}

/* On the nodes that could take such a pod if they were empty. */
static void find_on_nodes(const struct search *search, const struct pod_shape *shape)
{
    struct eligibility *eligibility = eligibility_get(search->sched->cluster, shape);

    VEC_EACH (node, &search->sched->cluster->nodes) {
        if (*node && (*node)->present && !eligibility_check(eligibility, *node) &&
            !resources_first_short(&(*node)->spec.allocatable, &shape->request))
            find_on_node(search, *node, shape);
    }
}

static void find_victims(const struct search *search, const struct reservation *reservation)
{
    LIST_EACH (gang, &search->sched->lists.deferred, struct gang, links.deferred) {
        if (departure_is_in_the_way(&(struct departure){.gang = gang}, reservation))
            report(search, gang);
    }
    for (size_t i = 0; i < reservation->seat_count; i++) {
        const struct node *node = reservation->seats[i].booking.node;

        if (!node)
            continue;
        SEATS_EACH (seat, node) {
            if (seat->of_pod && seat->gang && pod_is_stopping(CONTAINER_OF(seat, struct pod, seat)))
                report(search, seat->gang);
        }
    }
}

static void find_by_verdict(const struct search *search, const struct verdict *verdict)
{
    switch (verdict->reason) {
    case REASON_QUEUE_FULL:
    case REASON_TOO_MANY_JOBS:
    case REASON_USER_LIMIT:
        find_in_meter(search, &verdict->obstacle.overrun);
        break;
    case REASON_RESOURCE_QUOTA:
        find_in_namespace(search, verdict);
        break;
    case REASON_RESERVED:
        report(search, verdict->blocked_by ? verdict->blocked_by
                                           : reservation_in_the_way(search->sched, verdict)->gang);
        break;
    case REASON_SHORTAGE:
    case REASON_FRAGMENTED:
    case REASON_CONSTRAINED:
        find_on_nodes(search, verdict->ask.gang->roles.items[verdict->role].shape);
        break;
    default:
        break;
    }
}

void sched_each_blocker(struct sched *sched, const char *uid, gang_visitor *visit, void *context)
{
    const struct search search = {sched, visit, context};
    struct gang *gang = strmap_get(&sched->gangs, uid);
    struct verdict verdict;

    if (!gang || gang->presence != GANG_KNOWN || gang->phase != GANG_WAITING ||
        waiting_hindrance(sched, gang) || gang_asks_for_nodes(gang))
        return;
    if (gang->wait.reservation && gang->wait.reservation->firm) {
        find_victims(&search, gang->wait.reservation);
        return;
    }
    examine(sched, gang, NULL, &verdict);
    find_by_verdict(&search, &verdict);
    verdict_clear(&verdict);
}
