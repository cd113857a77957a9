/* admit.c - admits waiting gangs. Equal ones form a class, and only its head is tried. One that
 * does not fit is parked on a waitlist, and its whole class is given the reason. */
#include "sched/admission/admit.h"

#include "sched/admission/examine.h"
#include "sched/admission/needs.h"
#include "sched/admission/waiting.h"
#include "sched/launch/attempt.h"
#include "sched/launch/growth.h"
#include "sched/reservation/blocking.h"
#include "sched/reservation/kept_out.h"
#include "sched/reservation/reserve.h"
#include "sched/scale_up/eligible.h"
#include "sched/scale_up/scale_up.h"

static bool waits_for_quota(enum reason reason)
{
    return reason == REASON_QUEUE_FULL || reason == REASON_USER_LIMIT;
}

/* Whether the gang now waits for something that its reservation does not hold. */
static bool has_outgrown_reservation(const struct sched *sched, const struct gang *gang,
                                     const struct verdict *verdict)
{
    const struct reservation *reservation = gang->wait.reservation;

    if (!reservation || reservation->firm || reservation->made_in_run == sched->runs)
        return false;
    /* It keeps its quota until it asks for nodes. */
    if (verdict->reason == REASON_NEVER_FITS && !reservation->seats &&
        gang_may_autoscale(sched, gang))
        return false;
    if (verdict->reason == REASON_NEVER_FITS || verdict->reason == REASON_EXCEEDS_QUEUE)
        return true;
    if (waits_for_quota(verdict->reason)) {
        for (size_t i = 0; i < reservation->reach; i++) {
            if (gang->charge.account->meters.items[i] == verdict->obstacle.overrun.meter)
                return false;
        }
        return true;
    }
    return !reservation->seats && verdict->reason != REASON_RESOURCE_QUOTA &&
           verdict->reason != REASON_TOO_MANY_JOBS;
}

static enum reason reason_to_show(const struct gang *gang, const struct verdict *verdict)
{
    const struct reservation *reservation = gang->wait.reservation;

    if (!reservation || !reservation->firm)
        return verdict->reason;
    return reservation->is_hold ? REASON_PROVISIONING : REASON_PREEMPTING;
}

/* Returns whether it has done more than move classes between waitlists. */
static bool park(struct sched *sched, struct gang *gang, const struct verdict *verdict)
{
    struct gang_class *eqclass = gang_class(gang);

    if (gang_asks_for_nodes(gang) && scale_up_note_misfit(sched, gang, verdict->reason))
        return true;

    /* Its labels may be the cause, and the others in its class have their own. */
    if (verdict->waitlist == &sched->moved && eqclass->base.waiters.handles.len > 1) {
        waiting_single_out(sched, gang);
        return true;
    }
    if (verdict->blocked_by)
        blocking_park(sched, verdict->blocked_by, eqclass);
    else if (verdict->waitlist)
        waitlist_park(verdict->waitlist, verdict->threshold, &eqclass->base.entry);
    else
        waitlist_leave(&eqclass->base.entry);
    eqclass->blocker = waits_for_quota(verdict->reason) ? verdict->obstacle.overrun.meter : NULL;
    waiting_set_reason(sched, eqclass, reason_to_show(gang, verdict));
    eqclass->blamed_role = verdict->role;
    if (eqclass->reason == REASON_RESERVED && !verdict->blocked_by)
        kept_out_add(sched, eqclass);
    else
        waitlist_leave(&eqclass->kept_out);

    /* Those behind it may not compete for what it now lacks. */
    leaf_recheck_blocking(sched->tree, eqclass->base.leaf);
    blocking_review(sched);

    if ((verdict->reason == REASON_GUARANTEED || verdict->reason == REASON_OVER_BUDGET) &&
        gang->wait.reservation) {
        reservation_drop(sched, gang);
        return true;
    }
    if (has_outgrown_reservation(sched, gang, verdict)) {
        reservation_renew(sched, gang);
        return true;
    }
    return false;
}

/* The scale-up has it tried again. */
static void await_closing(struct sched *sched, struct gang_class *eqclass)
{
    waitlist_leave(&eqclass->base.entry);
    waiting_set_reason(sched, eqclass, REASON_PROVISIONING);
}

static void admit(struct sched *sched, struct gang *gang, const struct verdict *verdict)
{
    if (gang_asks_for_nodes(gang))
        scale_up_serve(sched, gang);
    waiting_end(sched, gang);
    attempt_begin(sched, gang, &verdict->plan);
    if (verdict->backfill) {
        gang->attempt.backfilled = sched->reserving.stamp;
        list_append(&sched->lists.backfilling, &gang->links.backfilling);
    }
}

static bool still_lacks_room(struct gang_class *eqclass)
{
    const struct needs *needs = eqclass->needs;

    return eqclass->blamed_role < needs->role_count &&
           room_holds_back(needs->roles[eqclass->blamed_role].room, &eqclass->base.entry);
}

static bool try_class(void *context, struct eqclass *eqclass)
{
    struct sched *sched = context;
    struct gang *gang = eqclass_head(eqclass);
    struct verdict verdict;
    bool changed = true;

    if (still_lacks_room(gang_class(gang)))
        return false;
    examine(sched, gang, gang_class(gang), &verdict);
    if (verdict.reason)
        changed = park(sched, gang, &verdict);
    else if (gang_asks_for_nodes(gang) && scale_up_delays_start(sched, gang, &verdict.plan))
        await_closing(sched, gang_class(gang));
    else if (!reserve_ahead_of(sched, gang) && !grow_arrays_ahead_of(sched, gang))
        admit(sched, gang, &verdict);
    verdict_clear(&verdict);
    return changed;
}

/* Who may pass a reservation depends on whose queue is below its guarantee. */
static void follow_claims(struct sched *sched)
{
    if (!sched->reserving.kept_out.steps.len)
        return;
    order_update(sched->tree);
    if (!sched->tree->claims_changed)
        return;
    sched->tree->claims_changed = false;
    LIST_EACH (reservation, &sched->reservations, struct reservation, link)
        kept_out_reopen_passers(sched, reservation);
}

bool admit_next(struct sched *sched)
{
    follow_claims(sched);
    blocking_review(sched);
    rooms_wake(&sched->rooms);
    planner_review(sched->planner);
    return order_offer(sched->tree, try_class, sched) || blocking_give_turn(sched);
}
