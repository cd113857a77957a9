/* victims.c - lifts candidates off the ledger in order of preference until the preemptor fits. It
 * then puts the preemptor down, and spares each victim that still fits beside it. */
#include "sched/preemption/victims.h"

#include "base/bitset.h"
#include "queue/share.h"
#include "sched/gang/gang.h"
#include "sched/gang/member.h"
#include "sched/gang/seat.h"
#include "sched/preemption/budgets.h"
#include "sched/preemption/lost_work.h"
#include "sched/preemption/moves.h"
#include "sched/preemption/node_losses.h"
#include "sched/preemption/sparing.h"
#include "sched/reservation/reserve.h"
#include "sched/usage/spending.h"

/* The places in a departure's `order`. */
enum {
    BY_BUDGET,
    BY_KIND, /* members beyond a minimum, then gangs, then gangs that have opted out */
    BY_PRIORITY,
    BY_LOSS,
    BY_COVER,
    BY_SIZE,
    BY_SHARE,
    BY_AGE,
};

#define FRACTION_SCALE 1e12

struct hunt {
    struct sched *sched;
    struct ask *ask;
    enum ground ground;
    struct resources cost; /* the preemptor's, on the GPUs that it is expected to get */
    struct queue_job preemptor;
    struct rehearsal candidates;
    struct disruptions under_way;
    struct resources scratch;
    int64_t retry_at;
};

static bool has_come(struct hunt *hunt, int64_t time)
{
    if (time > hunt->sched->now && time != TIME_NEVER)
        hunt->retry_at = hunt->retry_at ? MIN(hunt->retry_at, time) : time;
    return time <= hunt->sched->now;
}

/* A gang that ends on time takes a moment to say so. */
static bool has_overrun(struct hunt *hunt, const struct gang *gang)
{
    int64_t end = gang_declared_end(gang);

    return end != TIME_NEVER && has_come(hunt, end + SECOND_MS);
}

/* A gang whose members with GPUs are done or lost would need them again. */
static const struct resources *need_of(struct hunt *hunt, const struct departure *departure)
{
    const struct resources *cost = departure_cost(departure, &hunt->scratch);
    struct gang *gang = departure->gang;
    struct ask ask;

    if (departure->member || gang->roles.len < 2 || resources_get(cost, RESOURCE_PHYSICAL_GPU) ||
        !gang_has_shapes(gang))
        return cost;
    ask_init(&ask, hunt->sched, gang);
    ask_cost(hunt->sched, &ask, NULL, &hunt->scratch);
    ask_clear(&ask);
    return &hunt->scratch;
}

/* A whole gang is judged at its minimum, as it would be if it came to reclaim its room. */
static bool has_right_over(struct hunt *hunt, const struct departure *departure)
{
    struct gang *gang = departure->gang;
    const struct queue_job victim = {gang_leaf(gang), gang->terms.priority,
                                     need_of(hunt, departure)};
    struct rehearsal surplus = {0};

    if (!queue_job_may_evict(&hunt->preemptor, &victim))
        return false;
    if (!departure->member)
        rehearsal_add_surplus(&surplus, gang);
    rehearsal_seek(hunt->sched, &surplus, surplus.departures.len);

    bool has_right = !surplus.lifted || queue_job_may_evict(&hunt->preemptor, &victim);

    rehearsal_clear(hunt->sched, &surplus);
    return has_right;
}

static int64_t size_of(const struct hunt *hunt, const struct resources *cost)
{
    return (int64_t)(MIN(dominant_share(hunt->sched->tree, cost), 1) * FRACTION_SCALE);
}

/* Only a smaller gang moves, so no two can take turns. A move is nobody's right, so it never breaks
 * a budget. */
static bool may_move(struct hunt *hunt, const struct departure *departure)
{
    return !departure->member && gang_may_move(departure->gang) &&
           size_of(hunt, departure_cost(departure, &hunt->scratch)) < size_of(hunt, &hunt->cost) &&
           disruptions_allow(&hunt->under_way, departure) &&
           has_come(hunt, gang_movable_from(departure->gang));
}

static bool may_evict(struct hunt *hunt, const struct departure *departure)
{
    const struct gang *gang = departure->gang;
    const struct queue_policy *policy = gang_policy(gang);

    if (gang->terms.never_victim)
        return false;
    if (hunt->ground == GROUND_MOVE)
        return may_move(hunt, departure);
    if (hunt->ground == GROUND_BACKFILL)
        return gang->attempt.backfilled >= hunt->ask->gang->wait.first_reservation &&
               (gang_is_evictable(gang) || has_overrun(hunt, gang));
    return has_right_over(hunt, departure) &&
           has_come(hunt, gang->attempt.admitted_at + policy->min_runtime);
}

/* Further orders and tie-breaks save a few percent of the lost work, and triple the cost of a
 * search. In a large cluster they are kept for where no work is at stake. */
static bool is_enough_to_go_by(const struct hunt *hunt, int64_t loss)
{
    return loss > 0 && hunt->sched->lists.occupants.len > FEW_RUNNING;
}

static void consider(struct hunt *hunt, struct gang *gang, struct member *member)
{
    struct departure departure = {.gang = gang, .member = member};

    if (!may_evict(hunt, &departure))
        return;

    const struct resources *cost = departure_cost(&departure, &hunt->scratch);

    departure.order[BY_BUDGET] = !disruptions_allow(&hunt->under_way, &departure);
    departure.order[BY_KIND] = member ? 0 : 1 + gang->terms.last_victim;
    departure.order[BY_PRIORITY] = hunt->ground == GROUND_MOVE ? 0 : gang->terms.priority;
    departure.order[BY_SIZE] = size_of(hunt, cost);
    departure.loss = work_of(cost, departure_lost_time(hunt->sched, &departure));
    if (!is_enough_to_go_by(hunt, departure.loss))
        departure.order[BY_SHARE] =
            (int64_t)MAX(-queue_share(hunt->sched->tree, gang_leaf(gang)) * FRACTION_SCALE, -1e18);
    departure.order[BY_AGE] = -gang_unsaved_since(hunt->sched, gang);
    VEC_PUSH(&hunt->candidates.departures, departure);
}

static void consider_gang(struct hunt *hunt, struct gang *gang)
{
    struct rehearsal surplus = {0};

    if (!gang->charge.counted || gang->links.deferred.list)
        return;
    consider(hunt, gang, NULL);
    rehearsal_add_surplus(&surplus, gang);
    VEC_EACH (departure, &surplus.departures)
        consider(hunt, gang, departure->member);
    rehearsal_clear(hunt->sched, &surplus);
}

enum order {
    ORDER_CHEAPEST, /* the least loss, and then the smallest */
    ORDER_FEWEST, /* among equal losses, the smallest as large as the preemptor, else the largest */
    ORDER_BY_NODE, /* those on the nodes that are cheapest to clear */
};

static void sort_candidates(struct hunt *hunt, enum order order)
{
    int64_t needed = size_of(hunt, &hunt->cost);

    VEC_EACH (departure, &hunt->candidates.departures) {
        int64_t size = departure->order[BY_SIZE];

        departure->order[BY_LOSS] = departure->loss;
        departure->order[BY_COVER] =
            order == ORDER_FEWEST && !departure->member && size < needed ? needed - size : 0;
    }
    rehearsal_sort(&hunt->candidates);
    if (order != ORDER_BY_NODE)
        return;
    node_losses_rank(hunt->sched, hunt->ask, &hunt->candidates, BY_LOSS, BY_COVER);
    rehearsal_sort(&hunt->candidates);
}

/* Keeps those whose queues would still be borrowing after the earlier ones had gone. Returns
 * whether that is all of them. Nothing may be lifted. */
static bool keep_permitted(struct hunt *hunt, struct rehearsal *rehearsal)
{
    size_t count = rehearsal->departures.len;

    for (size_t i = 0; i < count; i++) {
        struct departure departure = rehearsal->departures.items[i];

        if (may_evict(hunt, &departure)) {
            rehearsal->departures.items[rehearsal->lifted] = departure;
            rehearsal_seek(hunt->sched, rehearsal, rehearsal->lifted + 1);
        }
    }
    rehearsal->departures.len = rehearsal->lifted;
    rehearsal_seek(hunt->sched, rehearsal, 0);
    return rehearsal->departures.len == count;
}

static void copy_departures(struct rehearsal *to, const struct rehearsal *from, size_t count)
{
    to->departures.len = 0;
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&to->departures, from->departures.items[i]);
}

/* Cuts the rehearsal down to the victims of a plan. Nothing is lifted before or after. */
static bool choose(struct hunt *hunt, struct rehearsal *rehearsal, struct plan *plan)
{
    struct sched *sched = hunt->sched;
    struct rehearsal unspared = {0};
    bool found = rehearsal_search(sched, rehearsal, hunt->ask, plan);

    if (found) {
        copy_departures(&unspared, rehearsal, rehearsal->lifted);
        spare_by_counting(sched, hunt->ask, rehearsal, plan);
    }
    /* Sparing does not look at affinity, and the planner must be able to find the room again. */
    if (found && rehearsal->lifted < unspared.departures.len &&
        !ask_fits(sched, hunt->ask, plan, NULL)) {
        rehearsal_seek(sched, rehearsal, 0);
        copy_departures(rehearsal, &unspared, unspared.departures.len);
        rehearsal_seek(sched, rehearsal, rehearsal->departures.len);
        found = ask_fits(sched, hunt->ask, plan, NULL);
    }
    if (found)
        spare_by_replanning(sched, hunt->ask, rehearsal, plan);
    rehearsal_seek(sched, rehearsal, 0);
    rehearsal_clear(sched, &unspared);
    return found;
}

/* Victims may together give back no more than their queue has borrowed. Applying that first could
 * spend it on candidates that the plan does not need, so it is applied only if the victims break
 * it. */
static bool choose_permitted(struct hunt *hunt, struct rehearsal *victims, struct plan *plan)
{
    const struct rehearsal *candidates = &hunt->candidates;

    copy_departures(victims, candidates, candidates->departures.len);
    if (!choose(hunt, victims, plan))
        return false;
    if (keep_permitted(hunt, victims))
        return true;
    copy_departures(victims, candidates, candidates->departures.len);
    keep_permitted(hunt, victims);
    return choose(hunt, victims, plan);
}

/* Returns how many of the victims the budgets cannot spare. The caller clears `disruptions`. */
static int64_t spend_budgets(const struct hunt *hunt, const struct rehearsal *victims,
                             struct disruptions *disruptions)
{
    int64_t beyond = 0;

    disruptions_init(disruptions, hunt->sched);
    VEC_EACH (victim, &victims->departures)
        beyond += !disruptions_try_add(disruptions, victim);
    return beyond;
}

/* The weightiest first. */
enum {
    HARM_BEYOND_BUDGETS,
    HARM_OPT_OUTS,
    HARM_PRIORITY, /* the highest */
    HARM_LOSS,
    HARM_GANGS,
    HARM_SIZE,
    HARM_COUNT,
};

struct harm {
    int64_t measures[HARM_COUNT];
};

static struct harm harm_of(const struct hunt *hunt, const struct rehearsal *victims)
{
    struct disruptions disruptions;
    struct harm harm = {{spend_budgets(hunt, victims, &disruptions), 0, INT64_MIN, 0, 0, 0}};

    disruptions_clear(&disruptions);
    VEC_EACH (victim, &victims->departures) {
        harm.measures[HARM_OPT_OUTS] += !victim->member && victim->gang->terms.last_victim;
        if (!victim->member)
            harm.measures[HARM_PRIORITY] =
                MAX(harm.measures[HARM_PRIORITY], victim->order[BY_PRIORITY]);
        harm.measures[HARM_LOSS] += victim->loss;
        harm.measures[HARM_GANGS] += !victim->member;
        harm.measures[HARM_SIZE] += victim->order[BY_SIZE];
    }
    return harm;
}

static bool is_less_harm(const struct harm *first, const struct harm *second)
{
    for (size_t i = 0; i < ARRAY_LEN(first->measures); i++) {
        if (first->measures[i] != second->measures[i])
            return first->measures[i] < second->measures[i];
    }
    return false;
}

static bool sizes_differ(const struct rehearsal *rehearsal)
{
    VEC_EACH (departure, &rehearsal->departures) {
        if (departure->order[BY_SIZE] != rehearsal->departures.items[0].order[BY_SIZE])
            return true;
    }
    return false;
}

struct choice {
    bool found;
    struct rehearsal victims;
    struct plan plan;
    struct harm harm;
};

/* Replaces `best` if this order of the candidates gives victims that do less harm. */
static void try_order(struct hunt *hunt, enum order order, struct choice *best)
{
    struct choice other = {0};

    sort_candidates(hunt, order);
    other.found = choose_permitted(hunt, &other.victims, &other.plan);
    if (other.found)
        other.harm = harm_of(hunt, &other.victims);
    if (other.found && (!best->found || is_less_harm(&other.harm, &best->harm))) {
        struct choice worse = *best;

        *best = other;
        other = worse;
    }
    rehearsal_clear(hunt->sched, &other.victims);
    plan_clear(&other.plan);
}

static void try_orders(struct hunt *hunt, struct choice *best)
{
    try_order(hunt, ORDER_CHEAPEST, best);
    if (is_enough_to_go_by(hunt, best->harm.measures[HARM_LOSS]))
        return;
    if ((!best->found || best->victims.departures.len > 1) && sizes_differ(&hunt->candidates))
        try_order(hunt, ORDER_FEWEST, best);
    if (best->victims.departures.len > 1 && best->harm.measures[HARM_LOSS] > 0)
        try_order(hunt, ORDER_BY_NODE, best);
}

/* Gives what the budgets can spare to the victims first, whose room is known to be of use, and puts
 * last each candidate that is left without. Returns whether that moved any. */
static bool share_out_budgets(struct hunt *hunt, const struct rehearsal *victims)
{
    struct disruptions disruptions;
    bool moved = false;

    spend_budgets(hunt, victims, &disruptions);
    VEC_EACH (candidate, &hunt->candidates.departures) {
        bool is_beyond = !disruptions_try_add(&disruptions, candidate);

        moved |= candidate->order[BY_BUDGET] != is_beyond;
        candidate->order[BY_BUDGET] = is_beyond;
    }
    disruptions_clear(&disruptions);
    return moved;
}

static bool choose_best(struct hunt *hunt, struct eviction *eviction)
{
    struct choice best = {0};

    try_orders(hunt, &best);
    /* Victims that each fit a budget may break it together. */
    if (best.harm.measures[HARM_BEYOND_BUDGETS] > 0 && share_out_budgets(hunt, &best.victims))
        try_orders(hunt, &best);
    VEC_EACH (victim, &best.victims.departures)
        VEC_PUSH(&eviction->victims, *victim);
    plan_clear(&eviction->plan);
    eviction->plan = best.plan;
    rehearsal_clear(hunt->sched, &best.victims);
    return best.found;
}

/* A guarantee outranks the reservation of a queue that would be borrowing. */
static bool outranks(const struct hunt *hunt, const struct reservation *reservation)
{
    const struct gang *gang = reservation->gang;
    const struct queue_job holder = {gang_leaf(gang), gang->terms.priority, &reservation->cost};

    if (reservation_pass(hunt->sched, reservation, hunt->ask->gang) == PASS_RIGHT)
        return true;
    return hunt->ground == GROUND_ENTITLEMENT && !reservation->firm &&
           queue_job_outranks_waiting(&hunt->preemptor, &holder);
}

/* The plan may have dearer GPUs than the preemptor was priced with, or another product. */
static bool is_entitled_to_plan(struct hunt *hunt, const struct eviction *eviction)
{
    ask_cost(hunt->sched, hunt->ask, &eviction->plan, &hunt->cost);
    VEC_EACH (victim, &eviction->victims) {
        if (!may_evict(hunt, victim))
            return false;
    }
    return true;
}

/* A gang that may not borrow must not evict for room that it would then be refused. */
static bool would_encroach(struct hunt *hunt, const struct eviction *eviction)
{
    struct rehearsal victims = {0};
    uint32_t resource;

    if (!hunt->ask->gang->terms.never_borrows)
        return false;
    VEC_EACH (victim, &eviction->victims)
        VEC_PUSH(&victims.departures, *victim);
    rehearsal_seek(hunt->sched, &victims, victims.departures.len);

    bool encroaches = ask_encroaches(hunt->sched, hunt->ask, &eviction->plan, &resource);

    rehearsal_clear(hunt->sched, &victims);
    return encroaches;
}

static bool hunt_among(struct hunt *hunt, const struct sample *gangs, struct eviction *eviction)
{
    struct resources expected = {0};

    eviction->victims.len = 0;
    VEC_EACH (gang, gangs)
        consider_gang(hunt, *gang);
    resources_copy(&expected, &hunt->cost);

    bool found = choose_best(hunt, eviction) && is_entitled_to_plan(hunt, eviction) &&
                 !would_encroach(hunt, eviction);

    resources_copy(&hunt->cost, &expected);
    resources_clear(&expected);
    rehearsal_clear(hunt->sched, &hunt->candidates);
    return found;
}

/* Returns whether any gang was added. */
static bool add_cheaper_victims(struct hunt *hunt, const struct eviction *eviction,
                                struct sample *gangs)
{
    bool added = false;

    VEC_EACH (victim, &eviction->victims)
        added |= sample_add_cheaper(hunt->sched, victim->member ? NULL : victim->gang, gangs);
    return added;
}

static void sample_movable(const struct sched *sched, const struct sample *stuck,
                           struct sample *gangs)
{
    LIST_EACH (gang, &sched->lists.movable, struct gang, links.movable) {
        bool is_stuck = false;

        VEC_EACH (other, stuck)
            is_stuck |= *other == gang;
        if (!is_stuck)
            VEC_PUSH(gangs, gang);
    }
}

static bool hunt_on_ground(struct hunt *hunt, struct eviction *eviction)
{
    struct sched *sched = hunt->sched;
    struct sample gangs = {0};
    bool found = false;

    if (hunt->ground == GROUND_ENTITLEMENT && sample_nodes(sched, hunt->ask, &gangs)) {
        do {
            found = hunt_among(hunt, &gangs, eviction);
        } while (found && add_cheaper_victims(hunt, eviction, &gangs));
    }
    if (!found && hunt->ground == GROUND_ENTITLEMENT) {
        sample_all(sched, &gangs);
    } else if (hunt->ground == GROUND_BACKFILL) {
        LIST_EACH (gang, &sched->lists.backfilling, struct gang, links.backfilling)
            VEC_PUSH(&gangs, gang);
    } else if (hunt->ground == GROUND_MOVE) {
        sample_movable(sched, &eviction->stuck, &gangs);
    }
    found = found || hunt_among(hunt, &gangs, eviction);
    VEC_CLEAR(&gangs);
    return found;
}

static bool hunt_at_cost(struct hunt *hunt, struct eviction *eviction)
{
    struct sched *sched = hunt->sched;
    VEC(struct reservation *) outranked = {0};

    LIST_EACH (reservation, &sched->reservations, struct reservation, link) {
        if (outranks(hunt, reservation))
            VEC_PUSH(&outranked, reservation);
    }
    VEC_EACH (reservation, &outranked)
        reservation_lift(sched, *reservation, 1);

    bool found = hunt_on_ground(hunt, eviction);

    VEC_EACH (reservation, &outranked)
        reservation_lift(sched, *reservation, -1);
    VEC_CLEAR(&outranked);
    return found;
}

static bool depends_on_gpu_model(const struct gang *gang, const struct resources *need)
{
    return resources_get(need, RESOURCE_PHYSICAL_GPU) && queue_reclaims_gpus(gang_leaf(gang));
}

/* Limits the preemptor to one GPU model after another, where its guarantee would cover that
 * model. */
static bool hunt_each_gpu_model(struct hunt *hunt, struct eviction *eviction)
{
    struct bitset tried = {0};
    bool found = false;

    VEC_EACH (node, &hunt->sched->cluster->nodes) {
        const struct gpu_model *gpus = *node ? (*node)->gpus : NULL;

        if (found || !gpus || bitset_has(&tried, gpus->slot))
            continue;
        bitset_add(&tried, gpus->slot);
        ask_keep_to_gpus(hunt->sched, hunt->ask, gpus, &hunt->cost);
        found = queue_job_may_preempt(&hunt->preemptor) && hunt_at_cost(hunt, eviction);
    }
    hunt->ask->ceiling.len = 0;
    bitset_clear(&tried);
    return found;
}

static bool hunt_anywhere(struct hunt *hunt, struct eviction *eviction)
{
    struct ask *ask = hunt->ask;

    ask_cost(hunt->sched, ask, NULL, &hunt->cost);
    return hunt_at_cost(hunt, eviction) ||
           (hunt->ground == GROUND_ENTITLEMENT && depends_on_gpu_model(ask->gang, &ask->need) &&
            hunt_each_gpu_model(hunt, eviction));
}

/* Those that may close the plan's nodes to the preemptor before its victims have gone. */
static uint64_t windows_about_to_close(const struct hunt *hunt, const struct eviction *eviction)
{
    const struct sched *sched = hunt->sched;
    int64_t grace = 0;

    if (!sched->windows.count)
        return 0;
    VEC_EACH (victim, &eviction->victims)
        grace = MAX(grace, gang_policy(victim->gang)->max_grace);
    return windows_access(sched, hunt->ask->gang, sched->now + grace).closed &
           windows_of_plan(sched, &eviction->plan) & ~hunt->ask->access.closed;
}

static bool hunt_around_windows(struct hunt *hunt, struct eviction *eviction)
{
    const struct access access = hunt->ask->access;
    bool found = hunt_anywhere(hunt, eviction);

    for (uint64_t closing; found && (closing = windows_about_to_close(hunt, eviction));) {
        hunt->ask->access.closed |= closing;
        found = hunt_anywhere(hunt, eviction);
    }
    hunt->ask->access = access;
    return found;
}

bool victims_find(struct sched *sched, struct ask *ask, enum ground ground,
                  struct eviction *eviction)
{
    struct hunt hunt = {.sched = sched, .ask = ask, .ground = ground};

    hunt.preemptor =
        (struct queue_job){gang_leaf(ask->gang), ask->gang->terms.priority, &hunt.cost};
    disruptions_init(&hunt.under_way, sched);
    lift_stopping_pods(sched, 1);
    /* Nodes that may never come must not make a borrower of a job that runs. */
    holds_lift_promises(sched, hunt.preemptor.leaf, 1);

    bool found = hunt_around_windows(&hunt, eviction);

    holds_lift_promises(sched, hunt.preemptor.leaf, -1);
    lift_stopping_pods(sched, -1);
    eviction->retry_at = hunt.retry_at;
    disruptions_clear(&hunt.under_way);
    resources_clear(&hunt.cost);
    resources_clear(&hunt.scratch);
    return found;
}

void eviction_clear(struct eviction *eviction)
{
    VEC_CLEAR(&eviction->victims);
    VEC_CLEAR(&eviction->stuck);
    plan_clear(&eviction->plan);
}

bool gang_may_preempt(const struct sched *sched, const struct gang *gang,
                      const struct resources *need)
{
    const struct queue_job preemptor = {gang_leaf(gang), gang->terms.priority, need};

    return sched->tree->config->preemption_enabled && !gang_never_preempts(gang) &&
           (queue_job_may_preempt(&preemptor) || depends_on_gpu_model(gang, need)) &&
           !gang_over_budget_until(sched, gang);
}
