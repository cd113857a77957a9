#include "sched/reservation/draft.h"

#include "sched/rehearsal/rehearsal.h"
#include "sched/scale_up/eligible.h"
#include "sched/scale_up/pause.h"

void drafts_ration(struct sched *sched)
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

struct reservation *reservation_draft_after(struct sched *sched, const struct sample *gangs,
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
        reservation = reservation_draft_after(sched, &gangs, ask, plan, needs_nodes);
    }
    if (!reservation) {
        sample_all(sched, &gangs);
        reservation = reservation_draft_after(sched, &gangs, ask, plan, needs_nodes);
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

struct reservation *reservation_draft(struct sched *sched, struct gang *gang)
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
