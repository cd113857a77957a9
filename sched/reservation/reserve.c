/* reserve.c - decides which overdue gang reserves, and which room it gets: that which running gangs
 * will free first. */
#include "sched/reservation/reserve.h"

#include "queue/fair_share.h"
#include "queue/share.h"
#include "sched/gang/notices.h"
#include "sched/gang/roles.h"
#include "sched/gang/seat.h"
#include "sched/rehearsal/rehearsal.h"
#include "sched/reservation/kept_out.h"
#include "sched/scale_up/eligible.h"
#include "sched/scale_up/pause.h"
#include "sched/usage/spending.h"

/* Planning a reservation can take a pass over the running gangs, so where there are more than
 * FEW_RUNNING, each is followed by a pause of a millisecond for every one of them. */
#define FEW_RUNNING 1000

/* A gang for which no reservation could be planned is not tried again for this many such pauses. */
#define INFEASIBLE_TURNS 32

/* A gang that has waited for longer shows that its queue has a backlog. */
#define NEWCOMER_MS (5 * MINUTE_MS)

/* A newcomer looks at every leaf. If that finds nothing in more than so many, the next ones do not
 * look for a millisecond for each leaf. */
#define FEW_LEAVES 50

bool may_reserve(const struct sched *sched)
{
    return sched->reservations.len - sched->scaling.holds < sched->options.most_reservations &&
           sched->now >= sched->reserving.draft_at;
}

static void ration_drafts(struct sched *sched)
{
    size_t running = sched->lists.occupants.len;

    sched->reserving.draft_at = sched->now + (running > FEW_RUNNING ? (int64_t)running : 0);
}

/* How many meters, from the leaf up, it takes to cover all that lack room for the cost. */
static size_t reach_needed(const struct account *account, const struct resources *cost)
{
    size_t reach = 0;

    for (size_t i = 0; i < account->meters.len; i++) {
        VEC_EACH (entry, cost) {
            if (entry->amount > 0 &&
                entry->amount > meter_headroom(account->meters.items[i], entry->id, true))
                reach = i + 1;
        }
    }
    return reach;
}

/* NULL if the gang could not fit even after all of these had ended. */
static struct reservation *draft_after(struct sched *sched, const struct sample *gangs,
                                       struct ask *ask, struct plan *plan, bool with_seats)
{
    struct reservation *reservation = NULL;
    struct rehearsal rehearsal = {0};

    rehearsal_by_end(sched, gangs, &rehearsal);
    lift_stopping_pods(sched, 1);
    if (rehearsal_search(sched, &rehearsal, ask, plan)) {
        int64_t end = rehearsal.lifted ? rehearsal.departures.items[rehearsal.lifted - 1].order[0]
                                       : TIME_NEVER;

        reservation = reservation_create(sched, ask, plan, with_seats);
        reservation->until = end == TIME_NEVER ? 0 : end;
    }
    rehearsal_clear(sched, &rehearsal);
    lift_stopping_pods(sched, -1);
    return reservation;
}

/* NULL if the gang could not fit even after every other had ended. */
static struct reservation *draft_from(struct sched *sched, struct ask *ask, struct plan *plan,
                                      bool needs_nodes)
{
    struct reservation *reservation = NULL;
    struct sample gangs = {0};

    ask->view = QUOTA_WITHOUT_GANGS;
    if (sample_nodes(sched, ask, &gangs)) {
        sample_add_timed(sched, &gangs);
        reservation = draft_after(sched, &gangs, ask, plan, needs_nodes);
    }
    if (!reservation) {
        sample_all(sched, &gangs);
        reservation = draft_after(sched, &gangs, ask, plan, needs_nodes);
    }
    VEC_CLEAR(&gangs);
    if (reservation && !needs_nodes)
        reservation->reach = reach_needed(ask->gang->charge.account, &reservation->cost);

    /* Quota would allow it on cheaper GPUs than those that are free, so it reserves on every
     * meter. */
    if (reservation && !needs_nodes && !reservation->reach && !ask_plan(sched, ask, true, plan))
        reservation->reach = ask->gang->charge.account->meters.len;
    return reservation;
}

/* Whether the nodes that no window closes are too few for some role, even when empty. */
static bool needs_closed_nodes(const struct sched *sched, const struct ask *ask)
{
    VEC_EACH (role, &ask->roles) {
        int64_t left = role->count;

        for (size_t i = 0; left > 0 && i < sched->cluster->nodes.len; i++) {
            const struct node *node = sched->cluster->nodes.items[i];

            if (node && !(windows_of_node(sched, node) & ask->access.closed))
                left -= resources_copies(&node->spec.allocatable, &role->shape->request, left);
        }
        if (left > 0)
            return true;
    }
    return false;
}

static bool has_waited_for(const struct sched *sched, const struct gang *gang, int64_t from,
                           int64_t until)
{
    return until != TIME_NEVER && until - from <= sched->now - gang->terms.queued_at;
}

/* Room that is free already needs no rehearsal. */
static bool is_too_early(const struct sched *sched, const struct ask *ask)
{
    WINDOWS_EACH (place, ask->access.closed) {
        if (has_waited_for(sched, ask->gang, sched->now,
                           window_next(window_at(sched, place), sched->now).end))
            return false;
    }
    return ask->gang->wait.reason == REASON_WINDOW && !ask->gang->wait.reservation;
}

/* For a gang that cannot do without nodes that a window closes. Reserved room stands idle until
 * that is over, so the gang reserves only once it has itself waited for as long. */
static struct reservation *draft_across_windows(struct sched *sched, struct ask *ask,
                                                struct plan *plan)
{
    if (is_too_early(sched, ask))
        return NULL;
    ask->access = (struct access){.risky = ask->access.closed};

    struct reservation *reservation = draft_from(sched, ask, plan, true);

    if (!reservation)
        return NULL;

    int64_t free_at = MAX(sched->now, reservation->until);
    int64_t open_at =
        windows_open_at(sched, ask->gang, reservation_windows(sched, reservation), free_at);

    if (open_at > free_at)
        reservation->until = open_at;
    if (has_waited_for(sched, ask->gang, free_at, open_at))
        return reservation;
    reservation_destroy(reservation);
    return NULL;
}

/* Nodes that are open now may be closed by the time that they are free. */
static struct reservation *draft_around_windows(struct sched *sched, struct ask *ask,
                                                struct plan *plan)
{
    if (ask->access.closed && needs_closed_nodes(sched, ask))
        return draft_across_windows(sched, ask, plan);

    /* A gang that lacks only quota leaves the nodes to other queues. */
    bool needs_nodes = !ask_plan(sched, ask, false, plan);
    struct reservation *reservation = draft_from(sched, ask, plan, needs_nodes);

    while (reservation && reservation_is_closed(sched, reservation)) {
        ask->access.closed |=
            windows_access(sched, ask->gang, MAX(sched->now, reservation->until)).closed;
        reservation_destroy(reservation);
        reservation = needs_closed_nodes(sched, ask) ? NULL : draft_from(sched, ask, plan, true);
    }
    return reservation || !ask->access.closed ? reservation
                                              : draft_across_windows(sched, ask, plan);
}

/* A gang that needs new nodes must first get its quota, which smaller ones would go on taking. */
static struct reservation *draft_for_scale_up(struct sched *sched, const struct ask *ask)
{
    if (!gang_may_autoscale(sched, ask->gang) || gang_scale_up_pause(sched, ask->gang))
        return NULL;

    struct reservation *reservation = reservation_create(sched, ask, NULL, false);

    price_on_new_nodes(sched, ask, &reservation->cost);
    if (cost_is_bounded(ask->gang->charge.account, &reservation->cost) &&
        may_use_new_nodes_once_jobs_end(sched, ask, &reservation->cost))
        return reservation;
    reservation_destroy(reservation);
    return NULL;
}

static struct reservation *draft(struct sched *sched, struct gang *gang)
{
    struct plan plan = {0};
    struct ask ask;

    ask_init(&ask, sched, gang);
    reservations_lift(sched, gang, PASS_RIGHT, 1);

    struct reservation *reservation = draft_around_windows(sched, &ask, &plan);

    if (!reservation)
        reservation = draft_for_scale_up(sched, &ask);
    reservations_lift(sched, gang, PASS_RIGHT, -1);
    plan_clear(&plan);
    ask_clear(&ask);
    return reservation;
}

/* A job that overruns a little must not send a dated reservation to nodes with no end in sight. */
static bool is_better_kept(struct sched *sched, const struct reservation *old,
                           const struct reservation *renewed)
{
    return old && old->until > sched->now && !renewed->until && old->seats && renewed->seats &&
           old->reach == renewed->reach && reservation_is_sound(sched, old);
}

void reservation_renew(struct sched *sched, struct gang *gang)
{
    struct reservation *old = gang->wait.reservation;
    struct reservation *renewed = draft(sched, gang);

    if (!renewed) {
        reservation_drop(sched, gang);
        gang->wait.first_reservation = 0;
        eqclass_reopen(sched->tree, gang->wait.waiter.eqclass);
    } else if (is_better_kept(sched, old, renewed)) {
        old->made_in_run = sched->runs;
        reservation_destroy(renewed);
    } else {
        renewed->planned_at = old ? old->planned_at : renewed->planned_at;
        reservation_commit(sched, renewed);
    }
}

struct scan {
    struct sched *sched;
    const struct gang *passer;
    bool is_newcomer; /* the passer is not overdue itself */
    size_t leaves;    /* looked at */
    struct reservation *found;
    VEC(const struct gang_class *) infeasible; /* found so during a what-if question */
};

static bool could_start_once_jobs_end(const struct scan *scan, const struct gang_class *eqclass)
{
    const struct sched *sched = scan->sched;

    VEC_EACH (infeasible, &scan->infeasible) {
        if (*infeasible == eqclass)
            return false;
    }

    switch (eqclass->reason) {
    case REASON_NONE:
    case REASON_QUEUE_HELD:
    case REASON_EXCEEDS_QUEUE:
    case REASON_OVER_BUDGET:
    case REASON_GUARANTEED:
    case REASON_NEVER_FITS:
    case REASON_PREEMPTING:
    case REASON_PROVISIONING:
        return false;
    default:
        return (!eqclass->infeasible_in || (eqclass->infeasible_in != sched->fit_epoch &&
                                            sched->now >= eqclass->infeasible_until)) &&
               !gang_over_budget_until(sched, eqclass_head(&eqclass->base));
    }
}

/* Whether the passer takes from the same pool as the class waits for. */
static bool competes_with(const struct gang *passer, const struct gang_class *eqclass)
{
    const struct gang *gang = eqclass_head(&eqclass->base);

    switch (eqclass->reason) {
    case REASON_TOO_MANY_JOBS:
        return false;
    case REASON_RESOURCE_QUOTA:
        return passer->space == gang->space;
    case REASON_QUEUE_FULL:
    case REASON_USER_LIMIT:
        VEC_EACH (meter, &passer->charge.account->meters) {
            if (*meter == eqclass->blocker)
                return true;
        }
        return false;
    default:
        return true;
    }
}

bool gang_is_overdue(const struct sched *sched, const struct gang *gang)
{
    int64_t delay = gang_policy(gang)->reservation_delay;

    return delay != TIME_NEVER && MAX(sched->now - gang->terms.queued_at, 0) >= delay;
}

/* Members beyond a gang's minimum come after every waiting gang. */
static bool is_ahead_of(const struct scan *scan, const struct eqclass *eqclass)
{
    const struct gang *passer = scan->passer;
    struct rank rank = gang_rank(passer);

    if (eqclass->leaf != gang_leaf(passer) || gang_is_admitted(passer))
        return true;
    rank.share = gang_class(passer)
                     ? gang_class(passer)->base.rank.share
                     : user_standing(scan->sched->tree, account_user(passer->charge.account));
    return rank_is_ahead(eqclass->leaf, &eqclass->rank, &rank);
}

/* Users with little past use and no backlog could otherwise refill freed room for ever. */
static bool is_passed_by_a_newcomer(const struct scan *scan, const struct eqclass *eqclass)
{
    const struct rank rank = gang_rank(scan->passer);

    return scan->is_newcomer && rank_is_ahead(eqclass->leaf, &eqclass->head->rank, &rank);
}

/* The class whose head would reserve before the passer takes anything, or NULL. In each leaf, only
 * the first gang that could start once others end may reserve. With `proven`, a class for which
 * planning a reservation has failed is skipped, even if it is due for another try, and so is one
 * that waits for a window. */
static struct gang_class *overdue_class(const struct scan *scan, const struct queue *leaf,
                                        bool proven)
{
    if (leaf->settings.policy.reservation_delay == TIME_NEVER)
        return NULL;
    VEC_EACH (each, &leaf->classes) {
        struct gang_class *eqclass = CONTAINER_OF(*each, struct gang_class, base);
        const struct gang *gang = eqclass_head(*each);

        if (!is_ahead_of(scan, *each) && !is_passed_by_a_newcomer(scan, *each)) {
            if (scan->is_newcomer && leaf->settings.policy.sort == QUEUE_SORT_FAIR)
                continue;
            return NULL;
        }
        if (gang->wait.reservation && !gang->wait.reservation->firm)
            return NULL;
        if (gang->wait.reservation || !could_start_once_jobs_end(scan, eqclass) ||
            (proven && (eqclass->infeasible_in || eqclass->reason == REASON_WINDOW)))
            continue;
        if (!gang_is_overdue(scan->sched, gang))
            return NULL;
        if (competes_with(scan->passer, eqclass))
            return eqclass;
        if (leaf != gang_leaf(scan->passer))
            return NULL;
    }
    return NULL;
}

static void scan_leaf(struct scan *scan, const struct queue *leaf)
{
    struct sched *sched = scan->sched;

    while (!scan->found && may_reserve(sched)) {
        struct gang_class *eqclass = overdue_class(scan, leaf, false);

        if (!eqclass)
            return;

        struct gang *gang = eqclass_head(&eqclass->base);

        scan->found = draft(sched, gang);

        /* A what-if question leaves no trace. */
        if (scan->passer->presence != GANG_KNOWN) {
            VEC_PUSH(&scan->infeasible, eqclass);
            continue;
        }
        /* If older reservations are in the way, it keeps its place ahead of all later ones. */
        if (!scan->found && !gang->wait.first_reservation && sched->reservations.len) {
            gang->wait.first_reservation = sched->reserving.stamp = reservation_next_stamp(sched);
            kept_out_note_turn(sched, gang);
            gang_announce(sched, gang);
        }
        ration_drafts(sched);
        eqclass->infeasible_in = scan->found ? 0 : sched->fit_epoch;
        leaf_recheck_blocking(sched->tree, eqclass->base.leaf);
        eqclass->infeasible_until =
            sched->now + INFEASIBLE_TURNS * (sched->reserving.draft_at - sched->now);
    }
}

struct gang *overdue_in_leaf(struct sched *sched, const struct gang *gang)
{
    const struct scan scan = {.sched = sched, .passer = gang};
    const struct gang_class *eqclass =
        gang->wait.reservation ? NULL : overdue_class(&scan, gang_leaf(gang), true);

    return eqclass ? eqclass_head(&eqclass->base) : NULL;
}

bool blocks_whole_leaf(const struct gang *front)
{
    enum reason reason = gang_class(front)->reason;

    return reason != REASON_RESOURCE_QUOTA && reason != REASON_USER_LIMIT;
}

/* A queue with a low share and no backlog could otherwise refill freed room for ever. */
static bool yields_to_overdue(const struct scan *scan, const struct queue *leaf)
{
    const struct gang *passer = scan->passer;
    const struct queue_job own = {gang_leaf(passer), passer->terms.priority, NULL};
    const struct queue_job first = {leaf, (int32_t)leaf->classes.items[0]->rank.priority, NULL};

    return scan->is_newcomer && queue_job_compare_priority(&own, &first) <= 0 &&
           queue_compare_claims(scan->sched->tree, own.leaf, leaf) <= 0;
}

static bool scan_other_leaf(void *context, struct queue *leaf)
{
    struct scan *scan = context;
    const struct queue *own = gang_leaf(scan->passer);
    const struct rank rank = gang_rank(scan->passer);
    bool comes_last = gang_is_admitted(scan->passer);

    scan->leaves++;
    if (leaf == own)
        return !comes_last && !scan->is_newcomer && !rank_is_below_queues(own, &rank);
    if (overdue_class(scan, leaf, false) &&
        (comes_last || rank_is_behind_leaf(scan->sched->tree, own, &rank, leaf) ||
         yields_to_overdue(scan, leaf)))
        scan_leaf(scan, leaf);
    return scan->found || !may_reserve(scan->sched);
}

struct reservation *reservation_draft_ahead_of(struct sched *sched, const struct gang *gang)
{
    struct scan scan = {.sched = sched, .passer = gang};

    scan.is_newcomer = sched->now - gang->terms.queued_at < NEWCOMER_MS &&
                       sched->now >= sched->reserving.newcomers_look_at;
    if (!may_reserve(sched))
        return NULL;
    order_update(sched->tree);
    order_visit(sched->tree->root, scan_other_leaf, &scan);
    if (scan.is_newcomer && !scan.found && scan.leaves > FEW_LEAVES && gang->presence == GANG_KNOWN)
        sched->reserving.newcomers_look_at = sched->now + (int64_t)scan.leaves;
    scan_leaf(&scan, gang_leaf(gang));
    VEC_CLEAR(&scan.infeasible);
    return scan.found;
}

static bool may_move_singly(const struct gang *gang)
{
    VEC_EACH (role, &gang->roles) {
        if (role->wishes.required_topology || role->wishes.slice_topology ||
            role->shape->affinity.len || role->shape->spread.len)
            return false;
    }
    return true;
}

static bool move_seat(struct sched *sched, struct seat *seat, const struct plan_role *role)
{
    uint64_t closed =
        sched->windows.count ? windows_access(sched, seat->gang, sched->now).closed : 0;
    VEC(struct node *) avoid = {0};
    struct node *old = seat->booking.node;
    struct resources gpu_quota = {0};
    struct plan plan = {0};

    /* The reserved quota must still be enough. */
    if (account_tightest(seat->gang->charge.account, RESOURCE_PHYSICAL_GPU))
        gpu_add_worth(&gpu_quota, old->gpus, &role->shape->request);
    for (size_t i = 0; closed && i < sched->cluster->nodes.len; i++) {
        if (windows_of_node(sched, sched->cluster->nodes.items[i]) & closed)
            VEC_PUSH(&avoid, sched->cluster->nodes.items[i]);
    }
    BITSET_EACH (index, &sched->scaling.dedicated)
        VEC_PUSH(&avoid, sched->cluster->nodes.items[index]);
    seat_lift(sched, seat, 1);

    const struct plan_request request = {.roles = role,
                                         .role_count = 1,
                                         .gpu_quota = gpu_quota.len ? &gpu_quota : NULL,
                                         .avoid = avoid.items,
                                         .avoid_count = avoid.len};
    bool found = planner_plan(sched->planner, &request, &plan);

    if (found)
        seat->lifted_from = plan.nodes.items[0];
    seat_lift(sched, seat, -1);
    if (found)
        note_room_freed(sched, old);
    plan_clear(&plan);
    resources_clear(&gpu_quota);
    VEC_CLEAR(&avoid);
    return found;
}

/* With no declared ends, which room frees first was a guess. Seats that are still waiting move to
 * room that has become free, and never back, so the gang only gets closer to starting. */
static bool move_into_free_room(struct sched *sched, struct reservation *reservation)
{
    struct seat *seats = reservation->seats;
    bool moved = false;

    if (!seats || reservation->firm || reservation->until > sched->now ||
        reservation->moved_in == sched->freed.level || !may_move_singly(reservation->gang))
        return false;
    VEC_EACH (role, &reservation->gang->roles) {
        struct plan_role one = role_for_planner(reservation->gang, role);

        one.count = 1;
        for (uint32_t i = 0; i < role->required; i++) {
            if (!booking_is_short(&seats[i].booking, true))
                continue;
            if (!move_seat(sched, &seats[i], &one))
                break;
            moved = true;
        }
        seats += role->required;
    }
    reservation->moved_in = sched->freed.level;
    if (moved)
        gang_announce(sched, reservation->gang);
    /* If quota is now all that it lacks, the next refresh leaves the nodes to others. */
    sched->admission.reasons_stale |= moved;
    return moved;
}

/* Whether it has started since the reservation's nodes were chosen, and does not declare that it
 * outlasts the reservation. */
static bool is_latecomer(const struct sched *sched, const struct reservation *reservation,
                         const struct gang *gang)
{
    if (!gang || !gang_is_admitted(gang) || gang->attempt.admitted_at < reservation->planned_at)
        return false;

    int64_t end = gang_declared_end(gang);

    return end == TIME_NEVER || reservation->until <= sched->now || end < reservation->until;
}

static void sample_latecomers(const struct sched *sched, const struct reservation *reservation,
                              struct sample *latecomers)
{
    LIST_EACH (gang, &sched->lists.occupants, struct gang, links.occupant) {
        if (is_latecomer(sched, reservation, gang))
            VEC_PUSH(latecomers, gang);
    }
}

/* Whether the latecomers on the node hold all that it lacks of the resource. */
static bool latecomers_hold(const struct sched *sched, const struct reservation *reservation,
                            const struct node *node, uint32_t id)
{
    int64_t left = resources_get(&node->free, id);

    for (size_t i = 0; left < 0 && i < node->bookings.len; i++) {
        const struct seat *seat = node_seat(node, i);

        if (is_latecomer(sched, reservation, seat->gang))
            left += resources_get(&seat->booking.shape->request, id);
    }
    return left >= 0;
}

static bool is_ripe_without_latecomers(struct sched *sched, const struct reservation *reservation)
{
    struct sample latecomers = {0};

    sample_latecomers(sched, reservation, &latecomers);
    VEC_EACH (gang, &latecomers)
        gang_lift(sched, *gang, 1);

    bool is_ripe = reservation_is_ripe(reservation);

    VEC_EACH (gang, &latecomers)
        gang_lift(sched, *gang, -1);
    VEC_CLEAR(&latecomers);
    return is_ripe;
}

/* This is asked of each reservation before each admission, so it reads only the reserved nodes.
 * Devices and overlapping names are not simple sums, and need a rehearsal. */
static bool waits_for_earlier_gangs(struct sched *sched, const struct reservation *reservation)
{
    for (size_t i = 0; i < reservation->seat_count; i++) {
        const struct booking *booking = &reservation->seats[i].booking;
        const struct node *node = booking->node;

        if (booking->shape->claims || node->stock.offerings.len || node->overlap.len)
            return !is_ripe_without_latecomers(sched, reservation);
        VEC_EACH (entry, &booking->shape->request) {
            if (entry->amount > 0 && !latecomers_hold(sched, reservation, node, entry->id))
                return true;
        }
    }
    return false;
}

/* NULL if the latecomers' ends would not be enough. */
static struct reservation *draft_among(struct sched *sched, struct reservation *old,
                                       const struct sample *latecomers)
{
    struct reservation *moved = NULL;
    struct plan plan = {0};
    struct ask ask;

    ask_init(&ask, sched, old->gang);
    reservations_lift(sched, old->gang, PASS_RIGHT, 1);
    moved = draft_after(sched, latecomers, &ask, &plan, true);
    if (moved && reservation_is_closed(sched, moved)) {
        reservation_destroy(moved);
        moved = NULL;
    }
    reservations_lift(sched, old->gang, PASS_RIGHT, -1);
    plan_clear(&plan);
    ask_clear(&ask);
    return moved;
}

/* A move gives up what has drained so far, so each waits until the gang's wait has doubled. A
 * declared end that comes sooner than that is the better bet. */
static bool may_move_whole(const struct sched *sched, const struct reservation *reservation)
{
    int64_t waited = sched->now - reservation->serial;
    bool ends_soon = reservation->until > sched->now && reservation->until - sched->now <= waited;

    return reservation->seats && !reservation->firm && !ends_soon &&
           sched->now >= sched->reserving.draft_at &&
           waited > 2 * MAX(reservation->planned_at - reservation->serial, 0);
}

/* If the gang would have started by now had nothing been admitted, its room has proved slower than
 * room that was freed and refilled. It then takes that. */
static bool move_into_refilled_room(struct sched *sched, struct reservation *reservation)
{
    struct sample latecomers = {0};

    if (!may_move_whole(sched, reservation))
        return false;
    if (waits_for_earlier_gangs(sched, reservation))
        sample_latecomers(sched, reservation, &latecomers);

    struct reservation *moved =
        latecomers.len ? draft_among(sched, reservation, &latecomers) : NULL;

    VEC_CLEAR(&latecomers);
    ration_drafts(sched);
    if (moved)
        reservation_commit(sched, moved);
    return moved != NULL;
}

static void displace_within_leaf(struct sched *sched, const struct gang *gang)
{
    LIST_EACH (other, &sched->reservations, struct reservation, link) {
        if (!other->firm && gang_leaf(other->gang) == gang_leaf(gang) &&
            waiter_is_ahead(&gang->wait.waiter, &other->gang->wait.waiter)) {
            other->gang->wait.first_reservation = 0;
            reservation_drop(sched, other->gang);
        }
    }
}

bool reserve_ahead_of(struct sched *sched, const struct gang *gang)
{
    LIST_EACH (reservation, &sched->reservations, struct reservation, link) {
        if (reservation_pass(sched, reservation, gang) != PASS_RIGHT &&
            (move_into_free_room(sched, reservation) ||
             move_into_refilled_room(sched, reservation)))
            return true;
    }

    struct reservation *reservation = reservation_draft_ahead_of(sched, gang);

    if (!reservation)
        return false;
    displace_within_leaf(sched, reservation->gang);
    reservation_commit(sched, reservation);
    return true;
}
