/* reserve.c - decides which overdue gang reserves, and when. */
#include "sched/reservation/reserve.h"

#include "queue/fair_share.h"
#include "queue/share.h"
#include "sched/gang/notices.h"
#include "sched/reservation/draft.h"
#include "sched/reservation/kept_out.h"
#include "sched/reservation/shift.h"
#include "sched/usage/spending.h"

/* A gang for which no reservation could be planned is not tried again for this many of the pauses
 * between drafts. */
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
    struct reservation *renewed = reservation_draft(sched, gang);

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

        scan->found = reservation_draft(sched, gang);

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
        drafts_ration(sched);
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
            reservation_shift(sched, reservation))
            return true;
    }

    struct reservation *reservation = reservation_draft_ahead_of(sched, gang);

    if (!reservation)
        return false;
    displace_within_leaf(sched, reservation->gang);
    reservation_commit(sched, reservation);
    return true;
}
