/* preempt.c - reviews the grounds in turn: reserved room that is due back, gangs that could move
 * for a larger one, a waiting gang's guarantee or priority, and a queue that is above its maximum.
 * Searches are rationed. */
#include "sched/preemption/preempt.h"

#include "queue/share.h"
#include "sched/admission/examine.h"
#include "sched/admission/needs.h"
#include "sched/gang/gang.h"
#include "sched/gang/member.h"
#include "sched/gang/notices.h"
#include "sched/launch/attempt.h"
#include "sched/preemption/deferral.h"
#include "sched/preemption/lost_work.h"
#include "sched/preemption/maximums.h"
#include "sched/preemption/moves.h"
#include "sched/preemption/reprieve.h"
#include "sched/preemption/victims.h"
#include "sched/reservation/reserve.h"
#include "sched/usage/accrual.h"

#define REVIEW_INTERVAL SECOND_MS

/* Up to so many running gangs and waiting classes, a review follows each change. */
#define CHEAP_REVIEW_MAX 200

/* A search can take a pass over the running gangs, so a review looks at no more than this many. */
#define GANGS_PER_REVIEW 50000
#define SEARCH_PAUSE_FIRST (2 * SECOND_MS)

/* Gangs that were admitted together lose their protection within about this of each other. */
#define CHOICE_AWAITED_MS (15 * SECOND_MS)
#define CHOICE_AWAITED_EVERY MINUTE_MS

#define VICTIMS_AWAITED_MS (2 * SECOND_MS)

static size_t searches_per_review(const struct sched *sched)
{
    return 1 + GANGS_PER_REVIEW / (100 + sched->lists.occupants.len);
}

/* Long enough for every class to have a turn between two failed searches for any one. */
static int64_t longest_pause(const struct sched *sched)
{
    return SEARCH_PAUSE_FIRST + REVIEW_INTERVAL * (int64_t)(strmap_len(&sched->admission.classes) /
                                                            searches_per_review(sched));
}

void preempt_review_at(struct sched *sched, int64_t when)
{
    if (when)
        sched->preemption.review_at = MIN(sched->preemption.review_at, when);
}

void evict_member(struct sched *sched, struct gang *gang, struct member *member, const char *why)
{
    accrual_note_eviction(sched, gang, member);
    member_release(sched, member, NULL);
    member_unmark(member, FATE_LOST);
    if (member->pod && member->pod->seat.booking.shape) {
        member->fate = FATE_LEAVING;
        pod_dismiss(sched, member->pod, "it has been preempted");
        member->fate = member->pod->dismissed ? FATE_LEAVING : FATE_NONE;
    }
    attempt_note_setback(sched, gang, SETBACK_SHRUNK, why);
    gang_touch(sched, gang);
}

/* A victim whose move has just been called off has had its wait, and keeps that deadline. */
static int64_t deadline_of(const struct sched *sched, const struct gang *victim)
{
    int64_t longest = gang_policy(victim)->max_grace;
    int64_t earlier = victim->setbacks.moved_at + longest;

    if (victim->setbacks.moved_at > victim->attempt.admitted_at && sched->now < earlier + MINUTE_MS)
        return MAX(earlier, sched->now + MIN(gang_grace(victim), longest));
    return sched->now + longest;
}

void evict_victims(struct sched *sched, const struct eviction *eviction, enum eviction_cause cause,
                   const char *why)
{
    if (eviction->victims.len)
        sched->preemption.evicted_at = sched->now;
    /* Whole gangs go first, since that frees their members. */
    VEC_EACH (victim, &eviction->victims) {
        if (!victim->member)
            evict_gang(
                sched, victim->gang,
                (struct eviction_order){cause, why, deadline_of(sched, victim->gang), false});
    }
    VEC_EACH (victim, &eviction->victims) {
        if (!victim->member || !gang_is_admitted(victim->gang) || victim->gang->links.deferred.list)
            continue;
        victim->gang->setbacks.evict_by = deadline_of(sched, victim->gang);
        evict_member(sched, victim->gang, victim->member, why);
    }
}

static void make_way_for(struct sched *sched, const struct ask *ask, enum ground ground,
                         const struct eviction *eviction)
{
    struct reservation *reservation = reservation_create(sched, ask, &eviction->plan, true);
    struct buffer why = {0};

    buffer_puts(&why, ground == GROUND_MOVE ? "moved to make room for " : "preempted by ");
    gang_describe(&why, ask->gang);
    buffer_printf(&why, " in %s", ask->gang->charge.queue_path);
    if (ground == GROUND_BACKFILL)
        buffer_puts(&why, ", whose reserved room it was using");
    evict_victims(sched, eviction, ground == GROUND_MOVE ? EVICTED_TO_MOVE : EVICTED_FOR_A_GANG,
                  buffer_text(&why));
    buffer_clear(&why);
    ask->gang->setbacks.has_evicted |= ground != GROUND_BACKFILL && eviction->victims.len;
    reservation->firm = true;
    reservation->checked_in_run = sched->runs;
    reservation_commit(sched, reservation);
}

static bool has_untouched_victims(const struct sched *sched)
{
    LIST_EACH (gang, &sched->lists.stopping, struct gang, links.stopping) {
        LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
            if (gang->setbacks.evict_by && pod->node && !pod->terminating &&
                pod->state == POD_LIVE && pod_is_stopping(pod))
                return true;
        }
    }
    return false;
}

static bool frees_more_than_it_takes(const struct sched *sched, const struct ask *ask,
                                     const struct eviction *eviction)
{
    struct resources cost = {0};

    ask_cost(sched, ask, &eviction->plan, &cost);

    int64_t spare = -resources_get(&cost, RESOURCE_PHYSICAL_GPU);

    VEC_EACH (victim, &eviction->victims)
        spare += resources_get(departure_cost(victim, &cost), RESOURCE_PHYSICAL_GPU);
    resources_clear(&cost);
    return spare > 0;
}

/* When to look again in place of evicting now, or 0. A cheaper victim may be about to lose its
 * protection. And room to spare must not be made before earlier victims have been told, or a
 * restart in between would spare those. */
static int64_t better_time(struct sched *sched, const struct ask *ask,
                           const struct eviction *eviction)
{
    struct preemption *preemption = &sched->preemption;
    int64_t told_by = preemption->evicted_at + VICTIMS_AWAITED_MS;

    if (!eviction->victims.len)
        return 0;
    if (eviction->retry_at && eviction->retry_at <= sched->now + CHOICE_AWAITED_MS &&
        sched->now >= preemption->choose_at + CHOICE_AWAITED_EVERY)
        preemption->choose_at = sched->now + CHOICE_AWAITED_MS;
    if (eviction->retry_at && sched->now < preemption->choose_at &&
        eviction->retry_at <= preemption->choose_at)
        return eviction->retry_at;
    if (sched->now < told_by && has_untouched_victims(sched) &&
        frees_more_than_it_takes(sched, ask, eviction))
        return told_by;
    return 0;
}

/* Returns whether the gang fits on that ground. Unless that is GROUND_NONE, it then evicts, or will
 * in a moment. */
static bool try_to_make_way(struct sched *sched, struct gang *gang, enum ground ground,
                            int64_t *retry_at)
{
    struct eviction eviction = {0};
    struct ask ask;

    ask_init(&ask, sched, gang);

    bool found = victims_find(sched, &ask, ground, &eviction) &&
                 (ground != GROUND_BACKFILL || eviction.victims.len);
    int64_t later = found && ground == GROUND_ENTITLEMENT ? better_time(sched, &ask, &eviction) : 0;

    preempt_review_at(sched, later);
    if (found && ground != GROUND_NONE && !later)
        make_way_for(sched, &ask, ground, &eviction);
    *retry_at = found ? 0 : eviction.retry_at;
    eviction_clear(&eviction);
    ask_clear(&ask);
    return found;
}

static bool has_backfill(const struct sched *sched, const struct reservation *reservation)
{
    const struct gang *latest =
        LIST_ITEM(sched->lists.backfilling.last, struct gang, links.backfilling);

    return latest && latest->attempt.backfilled >= reservation->serial;
}

static bool still_has_room(struct sched *sched, struct reservation *reservation)
{
    int64_t retry_at = 0;

    if (reservation->checked_in_run == sched->runs)
        return true;
    reservation->checked_in_run = sched->runs;
    return try_to_make_way(sched, reservation->gang, GROUND_NONE, &retry_at);
}

static bool review_reservations(struct sched *sched)
{
    LIST_EACH (reservation, &sched->reservations, struct reservation, link) {
        struct gang *gang = reservation->gang;
        int64_t retry_at = 0;

        if (!reservation->firm) {
            if (sched->tree->config->preemption_enabled && has_backfill(sched, reservation) &&
                try_to_make_way(sched, gang, GROUND_BACKFILL, &retry_at))
                return true;
            preempt_review_at(sched, retry_at);
        } else if (!reservation->is_hold && gang_class(gang) &&
                   !still_has_room(sched, reservation)) {
            /* What its victims leave is no longer enough, so it starts over. */
            reservation_drop(sched, gang);
            eqclass_reopen(sched->tree, gang->wait.waiter.eqclass);
            return true;
        }
    }
    return false;
}

bool eviction_may_help(enum reason reason)
{
    return reason == REASON_QUEUE_FULL || reason == REASON_TOO_MANY_JOBS ||
           reason == REASON_USER_LIMIT || reason == REASON_SHORTAGE ||
           reason == REASON_FRAGMENTED || reason == REASON_CONSTRAINED ||
           reason == REASON_RESERVED || reason == REASON_WINDOW;
}

/* The class's reason may lag behind the cluster. */
static bool is_fragmented(struct sched *sched, struct gang *gang)
{
    struct verdict verdict;

    examine(sched, gang, NULL, &verdict);
    verdict_clear(&verdict);
    return verdict.reason == REASON_FRAGMENTED;
}

/* Returns whether it found gangs to move. */
static bool try_to_defragment(struct sched *sched, struct gang *gang, int64_t *retry_at)
{
    struct eviction eviction = {0};
    struct ask ask;

    ask_init(&ask, sched, gang);

    bool found = is_fragmented(sched, gang) && moves_find(sched, &ask, &eviction);

    if (found) {
        make_way_for(sched, &ask, GROUND_MOVE, &eviction);
        moves_carry_out(sched);
    }
    *retry_at = eviction.retry_at;
    eviction_clear(&eviction);
    ask_clear(&ask);
    return found;
}

/* A walk over the waiting classes in order, for GROUND_MOVE or GROUND_ENTITLEMENT. */
struct walk {
    struct sched *sched;
    enum ground ground;
    size_t searches_kept; /* for a later walk */
};

static struct failed_search *last_search(const struct walk *walk, struct gang_class *eqclass)
{
    return walk->ground == GROUND_MOVE ? &eqclass->for_moves : &eqclass->for_victims;
}

static bool is_due(const struct walk *walk, struct gang_class *eqclass)
{
    struct sched *sched = walk->sched;
    const struct failed_search *last = last_search(walk, eqclass);

    if (!eviction_may_help(eqclass->reason) || last->epoch == sched->epoch)
        return false;

    const struct gang *gang = eqclass_head(&eqclass->base);
    int64_t delay = eqclass->base.leaf->settings.policy.preemption_delay;
    int64_t due = MAX(delay ? gang->terms.queued_at + delay : 0, last->again_at);

    if (walk->ground == GROUND_MOVE ? gang_never_preempts(gang)
                                    : !gang_may_preempt(sched, gang, &eqclass->needs->total))
        return false;
    if (due > sched->now)
        preempt_review_at(sched, due);
    return due <= sched->now;
}

/* Returns whether it found victims. */
static bool search_for(const struct walk *walk, struct gang_class *eqclass)
{
    struct sched *sched = walk->sched;
    struct gang *gang = eqclass_head(&eqclass->base);
    bool is_move = walk->ground == GROUND_MOVE;
    int64_t retry_at = 0;

    sched->preemption.searches_left--;
    if (is_move ? try_to_defragment(sched, gang, &retry_at)
                : try_to_make_way(sched, gang, walk->ground, &retry_at))
        return true;

    struct failed_search *last = last_search(walk, eqclass);
    int64_t doubled = MAX(last->pause * 2, SEARCH_PAUSE_FIRST);

    last->epoch = retry_at ? 0 : sched->epoch;
    last->pause = is_move ? longest_pause(sched) : MIN(doubled, longest_pause(sched));
    last->again_at = sched->now + last->pause;
    preempt_review_at(sched, retry_at);
    return false;
}

/* Returns whether the walk is over, which it is after an eviction. */
static bool review_leaf(void *context, struct queue *leaf)
{
    const struct walk *walk = context;
    struct sched *sched = walk->sched;

    if (walk->ground == GROUND_ENTITLEMENT && !queue_may_preempt(leaf))
        return false;
    VEC_EACH (each, &leaf->classes) {
        struct gang_class *eqclass = CONTAINER_OF(*each, struct gang_class, base);

        if (!is_due(walk, eqclass))
            continue;
        if (sched->preemption.searches_left <= walk->searches_kept) {
            preempt_review_at(sched, sched->now + REVIEW_INTERVAL);
            return true;
        }
        if (search_for(walk, eqclass))
            return true;
    }
    return false;
}

static bool review_grounds(struct sched *sched)
{
    uint64_t epoch = sched->epoch;

    if (review_reservations(sched))
        return true;
    if (!sched->tree->config->preemption_enabled)
        return false;
    order_update(sched->tree);
    /* Moves leave half of the searches to those who have a right to evict. */
    if (sched->lists.movable.len)
        order_visit(sched->tree->root, review_leaf,
                    &(struct walk){sched, GROUND_MOVE, searches_per_review(sched) / 2});
    if (sched->preemption.possible && sched->epoch == epoch)
        order_visit(sched->tree->root, review_leaf, &(struct walk){sched, GROUND_ENTITLEMENT, 0});
    return sched->epoch != epoch || maximums_enforce(sched);
}

/* Reprieves come last, since a preemptor that has lost its reservation may take it again. */
static bool review(struct sched *sched)
{
    if ((sched->lists.deferred.len && moves_carry_out(sched)) || review_grounds(sched))
        return true;
    if (!sched->lists.deferred.len)
        return false;
    if (sched->now >= sched->preemption.lapse_from)
        return reprieve_needless(sched);
    preempt_review_at(sched, sched->preemption.lapse_from);
    return false;
}

static bool has_anything_to_review(const struct sched *sched)
{
    bool has_grounds = sched->preemption.possible || sched->lists.movable.len;

    return sched->reservations.len || (has_grounds && sched->admission.waiting) ||
           sched->tree->config->quota_preemption_enabled || sched->lists.deferred.len;
}

/* Where a review costs little it follows each change, so that no gang is launched only to be
 * evicted a second later. */
static int64_t next_review(const struct sched *sched)
{
    bool is_cheap =
        sched->lists.occupants.len + strmap_len(&sched->admission.classes) <= CHEAP_REVIEW_MAX;
    const struct gang *borrower =
        LIST_ITEM(sched->lists.backfilling.last, struct gang, links.backfilling);
    bool may_evict = sched->preemption.possible || sched->lists.deferred.len ||
                     (borrower && gang_is_evictable(borrower));

    return is_cheap && may_evict && sched->preemption.searches_left
               ? sched->now
               : sched->preemption.reviewed_at + REVIEW_INTERVAL;
}

bool preempt_review(struct sched *sched)
{
    if (!sched->tree->config || !has_anything_to_review(sched)) {
        sched->preemption.review_at = TIME_NEVER;
        return false;
    }
    if (sched->preemption.reviewed_in != sched->epoch)
        preempt_review_at(sched, next_review(sched));
    sched->preemption.review_at = MAX(sched->preemption.review_at, sched->preemption.not_before);
    if (sched->now < sched->preemption.review_at)
        return false;
    if (sched->now >= sched->preemption.reviewed_at + REVIEW_INTERVAL) {
        sched->preemption.reviewed_at = sched->now;
        sched->preemption.searches_left = searches_per_review(sched);
    }
    sched->preemption.review_at = TIME_NEVER;
    sched->preemption.reviewed_in = sched->epoch;
    if (!review(sched))
        return false;
    sched->preemption.review_at = sched->now;
    return true;
}
