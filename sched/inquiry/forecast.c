/* forecast.c - a gang's place in its leaf, and when it would start. The estimate is a rehearsal:
 * running gangs leave at their declared ends, and waiting ones start in turn. */
#include "sched/rehearsal/rehearsal.h"
#include "sched/reservation/reserve.h"
#include "sched/time/clearing.h"
#include "sched/view.h"

/* An estimate looks no further than so many starts and ends of windows. */
#define WINDOW_CHANGES_MAX 128

/* A waiting gang that has started in the rehearsal. */
struct start {
    struct reservation *room;
    int64_t end;
};

struct future {
    struct sched *sched;
    int64_t time;
    struct rehearsal running; /* by their ends */
    VEC(struct start) started;
    int window_changes;
};

static int compare_places(const void *a, const void *b)
{
    const struct gang *first = *(struct gang *const *)a;
    const struct gang *second = *(struct gang *const *)b;

    return waiter_is_ahead(&first->wait.waiter, &second->wait.waiter) ? -1 : 1;
}

/* Moves on to the next declared end, or start or end of a window. Returns false if there is none.
 */
static bool pass_time(struct future *future)
{
    struct rehearsal *running = &future->running;
    int64_t next = TIME_NEVER;

    if (running->lifted < running->departures.len)
        next = running->departures.items[running->lifted].order[0];
    VEC_EACH (start, &future->started) {
        if (!start->room->lifts)
            next = MIN(next, start->end);
    }
    if (future->sched->windows.count && future->window_changes < WINDOW_CHANGES_MAX) {
        int64_t change = windows_next_change(future->sched, future->time);

        future->window_changes += change < next;
        next = MIN(next, change);
    }
    if (next == TIME_NEVER)
        return false;

    future->time = next;
    while (running->lifted < running->departures.len &&
           running->departures.items[running->lifted].order[0] <= next)
        rehearsal_seek(future->sched, running, running->lifted + 1);
    VEC_EACH (start, &future->started) {
        if (!start->room->lifts && start->end <= next) {
            reservation_lift(future->sched, start->room, 1);
            account_count_job(start->room->gang->charge.account, -1);
        }
    }
    return true;
}

static bool fits_then(const struct future *future, struct ask *ask, struct plan *plan)
{
    if (future->sched->windows.count)
        ask->access = windows_access(future->sched, ask->gang, future->time);
    return ask_fits(future->sched, ask, plan, NULL);
}

/* Returns false if the declared ends never make enough room. */
static bool start_in_turn(struct future *future, struct gang *gang)
{
    struct sched *sched = future->sched;
    struct plan plan = {0};
    struct ask ask;
    bool fits = false;

    ask_init(&ask, sched, gang);
    ask.view = QUOTA_WITHOUT_GANGS;
    while (!(fits = fits_then(future, &ask, &plan)) && pass_time(future))
        continue;
    if (fits) {
        struct start start = {reservation_create(sched, &ask, &plan, true),
                              gang->terms.runtime > 0 ? future->time + gang->terms.runtime
                                                      : TIME_NEVER};

        reservation_lift(sched, start.room, -1);
        account_count_job(gang->charge.account, 1);
        VEC_PUSH(&future->started, start);
    }
    plan_clear(&plan);
    ask_clear(&ask);
    return fits;
}

static void lift_leaf_reservations(struct sched *sched, const struct queue *leaf, int sign)
{
    LIST_EACH (reservation, &sched->reservations, struct reservation, link) {
        if (gang_leaf(reservation->gang) == leaf)
            reservation_lift(sched, reservation, sign);
    }
}

/* No job's end cures these, so such a gang holds nobody up and has no estimate itself. */
static bool is_stuck(const struct gang *gang)
{
    return gang->wait.reason == REASON_NEVER_FITS || gang->wait.reason == REASON_EXCEEDS_QUEUE ||
           gang->wait.reason == REASON_OVER_BUDGET || gang->wait.reason == REASON_QUEUE_HELD ||
           gang->wait.reason == REASON_RESOURCE_QUOTA || gang->wait.reason == REASON_PROVISIONING;
}

/* A gang that a window will requeue leaves its room to those whom the window is for. From any
 * others it would take the room back, and start over. */
static void foresee_clearing(const struct sched *sched, const struct queue *leaf,
                             struct rehearsal *running)
{
    VEC_EACH (departure, &running->departures) {
        size_t place = 0;

        if (clearing_due(sched, departure->gang, &place) >= departure->order[0])
            continue;

        const struct window *window = window_at(sched, place);

        departure->order[0] = window_admits(window, leaf->path)
                                  ? MAX(window_next(window, sched->now).start, sched->now)
                                  : TIME_NEVER;
    }
    rehearsal_sort(running);
}

/* Others pass a gang that waits for a window, unless it has reserved. */
static bool is_passed(const struct gang *gang, const struct gang *by)
{
    return is_stuck(gang) || (gang->wait.reason == REASON_WINDOW &&
                              by->wait.reason != REASON_WINDOW && !gang->wait.reservation);
}

/* The gang in question is the last of `turns`. */
static int64_t estimate_start(struct sched *sched, struct gang *const *turns, size_t count)
{
    const struct queue *leaf = gang_leaf(turns[0]);
    struct future future = {.sched = sched, .time = sched->now};
    struct sample running = {0};
    bool known = !is_stuck(turns[count - 1]);

    lift_leaf_reservations(sched, leaf, 1);
    lift_stopping_pods(sched, 1);
    sample_all(sched, &running);
    rehearsal_by_end(sched, &running, &future.running);
    VEC_CLEAR(&running);
    if (sched->windows.count)
        foresee_clearing(sched, leaf, &future.running);
    for (size_t i = 0; known && i < count; i++)
        known = is_passed(turns[i], turns[count - 1]) || start_in_turn(&future, turns[i]);

    VEC_EACH (start, &future.started) {
        if (!start->room->lifts) {
            reservation_lift(sched, start->room, 1);
            account_count_job(start->room->gang->charge.account, -1);
        }
        reservation_destroy(start->room);
    }
    VEC_CLEAR(&future.started);
    rehearsal_clear(sched, &future.running);
    lift_stopping_pods(sched, -1);
    lift_leaf_reservations(sched, leaf, -1);

    /* If it fits at once here, what it really waits for has no declared end. */
    return known && future.time > sched->now ? future.time : 0;
}

bool sched_forecast(struct sched *sched, const char *uid, bool estimate, struct forecast *forecast)
{
    struct gang *gang = strmap_get(&sched->gangs, uid);
    VEC(struct gang *) turns = {0};

    *forecast = (struct forecast){0};
    if (!gang || gang->presence != GANG_KNOWN || gang->phase != GANG_WAITING)
        return false;
    if (!gang->wait.waiter.eqclass)
        return true;

    const struct queue *leaf = gang_leaf(gang);

    VEC_EACH (eqclass, &leaf->classes) {
        forecast->waiting += (*eqclass)->waiters.handles.len;
        VEC_EACH (handle, &(*eqclass)->waiters.handles) {
            struct gang *other = CONTAINER_OF(*handle, struct gang, wait.waiter.handle);

            if (!waiter_is_ahead(&gang->wait.waiter, &other->wait.waiter) &&
                ++forecast->place <= FORECAST_DEPTH + 1)
                VEC_PUSH(&turns, other);
        }
    }
    if (estimate && forecast->place == turns.len) {
        VEC_SORT(&turns, compare_places);
        forecast->start = estimate_start(sched, turns.items, turns.len);
    }
    VEC_CLEAR(&turns);
    return true;
}
