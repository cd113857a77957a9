#include "sched/scale_up/choose.h"

#include "sched/admission/needs.h"
#include "sched/preemption/preempt.h"
#include "sched/preemption/victims.h"
#include "sched/scale_up/eligible.h"
#include "sched/scale_up/follow.h"
#include "sched/scale_up/pause.h"
#include "sched/scale_up/rivals.h"
#include "sched/scale_up/scale_up.h"

#define REVIEW_INTERVAL SECOND_MS

/* Windows, budgets and victims change with time alone. */
#define REVIEW_AT_LEAST_EVERY (30 * SECOND_MS)

/* A search for room can take a pass over the running gangs, so a review looks at no more than this
 * many. */
#define GANGS_PER_REVIEW 50000

struct candidate {
    struct sched *sched;
    struct gang *gang;
    struct gang_class *eqclass;
    struct ask ask;
    struct resources cost;
    bool may_preempt;
    bool may_ask; /* if it has quota that is not reserved, and gets no room otherwise */
    bool has_quota;
    struct obstacle obstacle; /* if it has not */
    struct rivals rivals;
};

/* The walk over one leaf's classes. */
struct walk {
    struct sched *sched;
    bool
        is_blocked; /* an overdue gang waits for the queue's quota, which none behind it may take */
    bool has_changed;
    bool is_over;
};

/* ---- Quota ---- */

static bool gives_way(const struct candidate *candidate, struct reservation *reservation)
{
    return reservation_pass(candidate->sched, reservation, candidate->gang) == PASS_RIGHT ||
           (candidate->may_preempt && !reservation->firm &&
            gang_outranks(candidate->gang, &candidate->cost, reservation));
}

static bool has_unreserved_quota(void *context)
{
    struct candidate *candidate = context;
    VEC(struct reservation *) passed = {0};

    LIST_EACH (reservation, &candidate->sched->reservations, struct reservation, link) {
        if (gives_way(candidate, reservation))
            VEC_PUSH(&passed, reservation);
    }
    VEC_EACH (reservation, &passed)
        reservation_lift_quota(*reservation, 1);

    bool has_quota = has_quota_for(&candidate->ask, &candidate->cost, true, &candidate->obstacle);

    VEC_EACH (reservation, &passed)
        reservation_lift_quota(*reservation, -1);
    VEC_CLEAR(&passed);
    return has_quota;
}

static bool waits_long_for_the_queue(const struct candidate *candidate)
{
    return candidate->may_ask && !candidate->has_quota &&
           candidate->obstacle.kind == OBSTACLE_QUOTA &&
           candidate->obstacle.overrun.meter->kind == METER_QUEUE &&
           gang_is_overdue(candidate->sched, candidate->gang);
}

/* ---- Room that costs no money ---- */

static bool finds_room(struct candidate *candidate, enum ground ground)
{
    struct eviction eviction = {0};
    bool found = victims_find(candidate->sched, &candidate->ask, ground, &eviction);

    eviction_clear(&eviction);
    return found;
}

static bool fits_without_evicting(void *candidate)
{
    return finds_room(candidate, GROUND_NONE);
}

static bool fits_by_evicting(void *context)
{
    struct candidate *candidate = context;

    return candidate->may_preempt && finds_room(candidate, GROUND_ENTITLEMENT);
}

/* For a gang that would fit once the stopping pods are gone. One may take hours, or be kept by a
 * finalizer. But a gang that is blocked waits for its turn, which nodes would not bring. */
static bool goes_on_waiting(struct candidate *candidate)
{
    struct gang_class *eqclass = candidate->eqclass;
    int64_t now = candidate->sched->now;

    if (!eqclass->room_awaited_since)
        eqclass->room_awaited_since = now;
    return now < eqclass->room_awaited_since + SCALE_UP_PATIENCE_MS ||
           !candidate->sched->lists.stopping.len || eqclass_is_blocked(&eqclass->base);
}

enum prospect {
    PROSPECT_NONE,
    PROSPECT_ROOM,   /* admission or preemption will give it room */
    PROSPECT_RIVALS, /* they will, once its rivals have given way */
};

/* Ending a scale-up does less harm than evicting a job, so that is tried first. */
static enum prospect seek_room(struct candidate *candidate)
{
    struct sched *sched = candidate->sched;

    if (candidate->eqclass->reason == REASON_NEVER_FITS)
        return PROSPECT_NONE;
    if (fits_without_evicting(candidate))
        return goes_on_waiting(candidate) ? PROSPECT_ROOM : PROSPECT_NONE;
    candidate->eqclass->room_awaited_since = 0;
    if (rivals_narrow(sched, &candidate->rivals, fits_without_evicting, candidate))
        return PROSPECT_RIVALS;
    if (fits_by_evicting(candidate))
        return PROSPECT_ROOM;
    return rivals_narrow(sched, &candidate->rivals, fits_by_evicting, candidate) ? PROSPECT_RIVALS
                                                                                 : PROSPECT_NONE;
}

static size_t searches_per_review(const struct sched *sched)
{
    return 1 + GANGS_PER_REVIEW / (100 + sched->lists.occupants.len);
}

/* A class that has had a search waits until every other could have had one. */
static bool take_search(struct walk *walk, struct gang_class *eqclass)
{
    struct sched *sched = walk->sched;
    struct scaling *scaling = &sched->scaling;
    size_t reviews = 2 * strmap_len(&sched->admission.classes) / searches_per_review(sched);

    if (sched->now < eqclass->seek_room_again_at)
        return false;
    if (!scaling->searches_left) {
        scaling->review_at = sched->now + REVIEW_INTERVAL;
        walk->is_over = true;
        return false;
    }
    scaling->searches_left--;
    eqclass->seek_room_again_at = sched->now + REVIEW_INTERVAL * (int64_t)reviews;
    return true;
}

/* ---- One gang ---- */

/* These three return whether anything has changed. */

static bool take_rivals_room(struct candidate *candidate)
{
    struct sched *sched = candidate->sched;
    const struct gang *gang = candidate->gang;

    if (sched->now - gang->terms.queued_at < gang_policy(gang)->preemption_delay)
        return false;
    rivals_yield(sched, &candidate->rivals, gang, "room");
    return true;
}

static bool ask_for_nodes(struct candidate *candidate)
{
    struct sched *sched = candidate->sched;

    if (!candidate->has_quota &&
        !rivals_narrow(sched, &candidate->rivals, has_unreserved_quota, candidate))
        return false;
    /* It keeps its turn if a gang ahead of it must reserve first. */
    candidate->eqclass->seek_room_again_at = 0;
    if (reserve_ahead_of(sched, candidate->gang))
        return true;
    if (!candidate->has_quota)
        rivals_yield(sched, &candidate->rivals, candidate->gang, "quota");
    scale_up_begin(sched, &candidate->ask, &candidate->cost);
    return true;
}

static bool decide(struct walk *walk, struct candidate *candidate)
{
    struct sched *sched = walk->sched;
    bool may_displace = candidate->may_preempt && sched->scaling.holds;

    if ((!candidate->has_quota && !may_displace) || !take_search(walk, candidate->eqclass))
        return false;
    if (may_displace)
        rivals_find(sched, candidate->gang, &candidate->cost, &candidate->rivals);
    if (!candidate->has_quota && !candidate->rivals.len)
        return false;

    enum prospect prospect = seek_room(candidate);

    if (prospect == PROSPECT_RIVALS)
        return take_rivals_room(candidate);
    return prospect == PROSPECT_NONE && candidate->may_ask && ask_for_nodes(candidate);
}

static bool lacks_only_room(enum reason reason)
{
    return reason_is_lack_of_room(reason) || reason == REASON_RESERVED;
}

/* Whether nothing that is quick to check keeps the class from asking. A gang that has reserved its
 * quota takes it from nobody, and the one that blocks the leaf may be waiting for it to. */
static bool may_be_next(const struct walk *walk, const struct gang_class *eqclass)
{
    struct sched *sched = walk->sched;
    const struct gang *gang = eqclass_head(&eqclass->base);

    if (!lacks_only_room(eqclass->reason) || !gang_may_autoscale(sched, gang) ||
        (walk->is_blocked && !gang->wait.reservation))
        return false;

    int64_t due = gang->terms.queued_at + gang_policy(gang)->autoscale_delay;

    if (due > sched->now)
        sched->scaling.review_at = MIN(sched->scaling.review_at, due);
    return due <= sched->now && !gang_scale_up_pause(sched, gang);
}

static void appraise(struct candidate *candidate, bool is_next)
{
    struct sched *sched = candidate->sched;

    ask_init(&candidate->ask, sched, candidate->gang);
    price_on_new_nodes(sched, &candidate->ask, &candidate->cost);
    candidate->may_ask = is_next && scale_up_has_a_turn(sched, candidate->gang, &candidate->cost) &&
                         may_use_new_nodes(sched, &candidate->ask, &candidate->cost, sched->now);
    candidate->has_quota = candidate->may_ask && has_unreserved_quota(candidate);
}

static void consider(struct walk *walk, struct gang_class *eqclass)
{
    struct sched *sched = walk->sched;
    struct candidate candidate = {sched, eqclass_head(&eqclass->base), eqclass, .ask = {0}};
    bool is_next = may_be_next(walk, eqclass);

    candidate.may_preempt =
        (is_next || (sched->scaling.holds && eviction_may_help(eqclass->reason))) &&
        gang_may_preempt(sched, candidate.gang, &eqclass->needs->total);
    if (!is_next && !candidate.may_preempt)
        return;
    appraise(&candidate, is_next);
    walk->is_blocked |= waits_long_for_the_queue(&candidate);
    walk->has_changed = decide(walk, &candidate);
    VEC_CLEAR(&candidate.rivals);
    resources_clear(&candidate.cost);
    ask_clear(&candidate.ask);
}

/* A request in a cloud's queue may wait for weeks, so its gang goes on looking for victims. */
static void reconsider(struct walk *walk, struct gang_class *eqclass)
{
    struct sched *sched = walk->sched;
    struct candidate candidate = {sched, eqclass_head(&eqclass->base), eqclass, .ask = {0}};
    const struct scale_up *scale_up = candidate.gang->scale_up;
    struct reservation *hold = candidate.gang->wait.reservation;

    if (!scale_up->memory.is_queued || scale_up->memory.mark)
        return;
    reservation_lift_quota(hold, 1);
    candidate.may_preempt = gang_may_preempt(sched, candidate.gang, &eqclass->needs->total);
    reservation_lift_quota(hold, -1);
    if (!candidate.may_preempt || !take_search(walk, eqclass))
        return;
    ask_init(&candidate.ask, sched, candidate.gang);
    walk->has_changed = !fits_without_evicting(&candidate) && fits_by_evicting(&candidate);
    ask_clear(&candidate.ask);
    if (walk->has_changed)
        scale_up_withdraw(sched, candidate.gang);
}

/* ---- All of them ---- */

/* Returns whether the walk is over. Any change may have freed classes, and ends it. */
static bool review_leaf(void *context, struct queue *leaf)
{
    struct walk *walk = context;

    walk->is_blocked = false;
    VEC_EACH (each, &leaf->classes) {
        struct gang_class *eqclass = CONTAINER_OF(*each, struct gang_class, base);

        if (gang_asks_for_nodes(eqclass_head(*each)))
            reconsider(walk, eqclass);
        else
            consider(walk, eqclass);
        if (walk->has_changed || walk->is_over)
            return true;
    }
    return false;
}

static bool review(struct sched *sched)
{
    struct walk walk = {.sched = sched};

    if (scale_ups_end_unfounded(sched))
        return true;
    order_update(sched->tree);
    order_visit(sched->tree->root, review_leaf, &walk);
    return walk.has_changed;
}

bool scale_ups_review(struct sched *sched)
{
    struct scaling *scaling = &sched->scaling;

    if (!scaling->is_on || !sched->admission.waiting) {
        scaling->review_at = TIME_NEVER;
        return false;
    }
    if (scaling->reviewed_in != sched->epoch)
        scaling->review_at = MIN(scaling->review_at, scaling->reviewed_at + REVIEW_INTERVAL);
    if (sched->now < scaling->review_at)
        return false;
    if (sched->now != scaling->reviewed_at)
        scaling->searches_left = searches_per_review(sched);
    scaling->reviewed_at = sched->now;
    scaling->reviewed_in = sched->epoch;
    scaling->review_at = sched->now + REVIEW_AT_LEAST_EVERY;
    if (!review(sched))
        return false;
    scaling->review_at = sched->now;
    return true;
}
