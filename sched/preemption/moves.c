#include "sched/preemption/moves.h"

#include "queue/share.h"
#include "sched/gang/gang.h"
#include "sched/gang/notices.h"
#include "sched/gang/seat.h"
#include "sched/preemption/budgets.h"
#include "sched/preemption/deferral.h"
#include "sched/reservation/reserve.h"
#include "sched/reservation/restore.h"
#include "sched/time/limit.h"

/* A gang that has moved is left alone for this long. */
#define MOVED_REST_MS HOUR_MS

/* Each try leaves out one more gang that has nowhere to go. */
#define TRIES_MAX 16

struct move {
    struct gang *gang;
    double size;
    struct plan plan;
    struct reservation *room; /* only while the moves are being planned */
};

struct moves {
    struct move *items;
    size_t len;
    size_t cap;
};

/* Bare pods would come back, if at all, as another gang. An elastic one would come back smaller. */
bool gang_may_move(const struct gang *gang)
{
    const struct queue_policy *policy = gang_policy(gang);

    return gang->terms.movable && gang->phase == GANG_RUNNING && gang->launch != LAUNCH_GATED &&
           !gang->elastic && !gang->not_ready && gang_has_shapes(gang) && !gang->time.expired &&
           !limit_bars(gang) && !policy->hold && policy->preemption != QUEUE_PREEMPTION_DISABLED &&
           gang_leaf(gang)->origin != QUEUE_DRAINING;
}

int64_t gang_movable_from(const struct gang *gang)
{
    int64_t rested = gang->setbacks.moved_at ? gang->setbacks.moved_at + MOVED_REST_MS : 0;

    return MAX(gang->attempt.admitted_at + gang_policy(gang)->min_runtime, rested);
}

static void add_move(const struct sched *sched, struct moves *moves, struct gang *gang)
{
    VEC_PUSH(moves,
             (struct move){.gang = gang, .size = dominant_share(sched->tree, &gang->charge.used)});
}

static void add_deferred_moves(const struct sched *sched, struct moves *moves)
{
    LIST_EACH (gang, &sched->lists.deferred, struct gang, links.deferred) {
        if (gang->setbacks.deferral.cause == EVICTED_TO_MOVE)
            add_move(sched, moves, gang);
    }
}

static void moves_clear(struct moves *moves)
{
    VEC_EACH (move, moves)
        plan_clear(&move->plan);
    VEC_CLEAR(moves);
}

/* The largest are the hardest to place. */
static int compare_moves(const void *a, const void *b)
{
    const struct move *first = a;
    const struct move *second = b;
    int order = COMPARE(second->size, first->size);

    return order ? order : gang_compare_ages(first->gang, second->gang);
}

/* Finds room for a lifted gang, and takes it. A window must not drive the gang off again. */
static bool place(struct sched *sched, struct move *move)
{
    uint32_t resource = 0;
    struct ask ask;

    if (!gang_may_move(move->gang))
        return false;
    ask_init(&ask, sched, move->gang);
    ask.access.closed |= ask.access.risky;
    if (ask_fits(sched, &ask, &move->plan, NULL) &&
        !ask_encroaches(sched, &ask, &move->plan, &resource)) {
        move->room = reservation_create(sched, &ask, &move->plan, true);
        reservation_lift(sched, move->room, -1);
    }
    ask_clear(&ask);
    return move->room != NULL;
}

/* Gives each a plan, and leaves the ledger as it was. Returns the first that has none, or NULL. */
static struct gang *place_all(struct sched *sched, struct moves *moves)
{
    struct gang *stuck = NULL;

    VEC_SORT(moves, compare_moves);
    lift_stopping_pods(sched, 1);
    VEC_EACH (move, moves)
        gang_lift(sched, move->gang, 1);
    VEC_EACH (move, moves)
        stuck = stuck || place(sched, move) ? stuck : move->gang;
    VEC_EACH (move, moves) {
        if (move->room) {
            reservation_lift(sched, move->room, 1);
            reservation_destroy(move->room);
            move->room = NULL;
        }
        gang_lift(sched, move->gang, -1);
    }
    lift_stopping_pods(sched, -1);
    return stuck;
}

static struct gang *first_beyond_budgets(const struct sched *sched, const struct eviction *eviction)
{
    struct disruptions disruptions;
    struct gang *found = NULL;

    disruptions_init(&disruptions, sched);
    VEC_EACH (victim, &eviction->victims) {
        if (!found && !disruptions_try_add(&disruptions, victim))
            found = victim->gang;
    }
    disruptions_clear(&disruptions);
    return found;
}

static void lift_own_reservation(struct sched *sched, const struct gang *gang, int sign)
{
    if (gang->wait.reservation)
        reservation_lift(sched, gang->wait.reservation, sign);
}

/* One of the victims that cannot be moved, or NULL. Moves that were decided before keep their
 * room. */
static struct gang *first_stuck(struct sched *sched, const struct ask *ask,
                                const struct eviction *eviction)
{
    struct reservation *wanted = reservation_create(sched, ask, &eviction->plan, true);
    struct moves moves = {0};

    add_deferred_moves(sched, &moves);
    VEC_EACH (victim, &eviction->victims)
        add_move(sched, &moves, victim->gang);
    lift_own_reservation(sched, ask->gang, 1);
    reservation_lift(sched, wanted, -1);

    struct gang *stuck = place_all(sched, &moves);

    reservation_lift(sched, wanted, 1);
    lift_own_reservation(sched, ask->gang, -1);
    reservation_destroy(wanted);
    moves_clear(&moves);
    if (stuck && stuck->links.deferred.list)
        return VEC_LAST(&eviction->victims).gang;
    return stuck ? stuck : first_beyond_budgets(sched, eviction);
}

static bool any_is_under_way(const struct sched *sched)
{
    LIST_EACH (gang, &sched->lists.deferred, struct gang, links.deferred) {
        if (gang->setbacks.deferral.cause == EVICTED_TO_MOVE)
            return true;
    }
    LIST_EACH (reservation, &sched->reservations, struct reservation, link) {
        if (gang_is_moving(reservation->gang))
            return true;
    }
    return false;
}

bool moves_find(struct sched *sched, struct ask *ask, struct eviction *eviction)
{
    uint32_t resource = 0;

    while (eviction->stuck.len < TRIES_MAX && victims_find(sched, ask, GROUND_MOVE, eviction) &&
           !ask_encroaches(sched, ask, NULL, &resource)) {
        /* Room that is on its way back goes by the order. But a restart may have lost the
         * reservation that moves were begun for. */
        if (!eviction->victims.len)
            return any_is_under_way(sched);

        struct gang *stuck = first_stuck(sched, ask, eviction);

        if (!stuck)
            return true;
        VEC_PUSH(&eviction->stuck, stuck);
    }
    return false;
}

static bool any_is_due(const struct sched *sched, const struct moves *moves)
{
    VEC_EACH (move, moves) {
        if (deferral_is_over(sched, move->gang))
            return true;
    }
    return false;
}

bool moves_carry_out(struct sched *sched)
{
    struct moves moves = {0};

    add_deferred_moves(sched, &moves);

    bool is_due = any_is_due(sched, &moves);
    bool has_room = is_due && sched->tree->config->preemption_enabled && !place_all(sched, &moves);

    VEC_EACH (move, &moves) {
        if (has_room && deferral_is_over(sched, move->gang)) {
            deferral_carry_out(sched, move->gang);
            reservation_promise(sched, move->gang, &move->plan);
        } else if (is_due && !has_room) {
            deferral_forget(sched, move->gang);
            gang_touch(sched, move->gang);
        }
    }
    moves_clear(&moves);
    return is_due;
}
