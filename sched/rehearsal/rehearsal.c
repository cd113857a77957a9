/* rehearsal.c - finds how many departures are needed: first by counting room, then by a doubling
 * and a binary search with the planner. */
#include "sched/rehearsal/rehearsal.h"

#include "sched/gang/member.h"
#include "sched/gang/seat.h"

void departure_lift(struct sched *sched, const struct departure *departure, int sign)
{
    if (departure->member)
        seat_lift(sched, member_seat(departure->member), sign);
    else
        gang_lift(sched, departure->gang, sign);
}

const struct resources *departure_cost(const struct departure *departure, struct resources *scratch)
{
    if (departure->member)
        return &member_seat(departure->member)->cost;
    if (!departure->gang->links.stopping.list)
        return &departure->gang->charge.used;
    scratch->len = 0;
    GANG_MEMBERS_EACH (member, departure->gang) {
        const struct seat *seat = member_seat(member);

        if (seat && member->fate != FATE_LEAVING)
            resources_add(scratch, &seat->cost);
    }
    return scratch;
}

static int compare_departures(const void *a, const void *b)
{
    const struct departure *first = a;
    const struct departure *second = b;

    for (size_t i = 0; i < ARRAY_LEN(first->order); i++) {
        if (first->order[i] != second->order[i])
            return COMPARE(first->order[i], second->order[i]);
    }
    if (first->gang != second->gang)
        return gang_compare_ages(second->gang, first->gang);
    if (first->member->role != second->member->role)
        return COMPARE(second->member->role, first->member->role);
    return COMPARE(second->member, first->member);
}

void rehearsal_sort(struct rehearsal *rehearsal)
{
    VEC_SORT(&rehearsal->departures, compare_departures);
}

void rehearsal_seek(struct sched *sched, struct rehearsal *rehearsal, size_t count)
{
    while (rehearsal->lifted < count)
        departure_lift(sched, &rehearsal->departures.items[rehearsal->lifted++], 1);
    while (rehearsal->lifted > count)
        departure_lift(sched, &rehearsal->departures.items[--rehearsal->lifted], -1);
}

/* `latest` keeps a run of seats on one node from counting it again. */
static int64_t copies_at(const struct screen *screen, const struct seat *seat,
                         const struct node **latest)
{
    const struct node *node = seat->lifts ? seat->lifted_from : seat->booking.node;

    if (!node || node == *latest)
        return 0;
    *latest = node;
    return screen_copies(screen, node);
}

/* The sum of screen_copies() over the departure's nodes, of which some may count twice. */
static int64_t copies_around(const struct screen *screen, const struct departure *departure)
{
    const struct node *latest = NULL;
    int64_t copies = 0;

    if (departure->member)
        return copies_at(screen, member_seat(departure->member), &latest);
    LIST_EACH (pod, &departure->gang->pods, struct pod, in_gang)
        copies += copies_at(screen, &pod->seat, &latest);
    GANG_MEMBERS_EACH (member, departure->gang)
        copies += copies_at(screen, &member->seat, &latest);
    return copies;
}

const struct plan_role *ask_largest_role(const struct ask *ask)
{
    const struct plan_role *largest = ask->roles.items;

    VEC_EACH (role, &ask->roles) {
        if (role->count > largest->count)
            largest = role;
    }
    return largest;
}

/* Lifts for as long as mere counting shows that the ask cannot fit. That costs far less than
 * planning, and is mostly all that has to be lifted: it halves the time of a large eviction. */
static void lift_until_plausible(struct sched *sched, struct rehearsal *rehearsal,
                                 const struct ask *ask)
{
    if (!ask->roles.len || !rehearsal->departures.len)
        return;

    const struct plan_role *role = ask_largest_role(ask);
    int64_t unplaced = planner_count_unplaced(sched->planner, role);
    const struct screen screen = planner_screen(sched->planner, role);
    struct obstacle ignored;

    while (unplaced > 0 && rehearsal->lifted < rehearsal->departures.len) {
        const struct departure *departure = &rehearsal->departures.items[rehearsal->lifted];

        unplaced += copies_around(&screen, departure);
        rehearsal_seek(sched, rehearsal, rehearsal->lifted + 1);
        unplaced -= copies_around(&screen, departure);
    }
    while (rehearsal->lifted < rehearsal->departures.len && !ask_has_quota(ask, true, &ignored))
        rehearsal_seek(sched, rehearsal, rehearsal->lifted + 1);
}

static bool fits_after(struct sched *sched, struct rehearsal *rehearsal, size_t count,
                       struct ask *ask, struct plan *plan)
{
    rehearsal_seek(sched, rehearsal, count);
    return ask_fits(sched, ask, plan, NULL);
}

bool rehearsal_search(struct sched *sched, struct rehearsal *rehearsal, struct ask *ask,
                      struct plan *plan)
{
    lift_until_plausible(sched, rehearsal, ask);

    size_t low = rehearsal->lifted; /* no fewer will do */
    size_t high = low;

    for (size_t step = 1; !fits_after(sched, rehearsal, high, ask, plan); step *= 2) {
        if (high == rehearsal->departures.len)
            return false;
        low = high + 1;
        high = MIN(high + step, rehearsal->departures.len);
    }
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (fits_after(sched, rehearsal, middle, ask, plan))
            high = middle;
        else
            low = middle + 1;
    }
    return rehearsal->lifted == high || fits_after(sched, rehearsal, high, ask, plan);
}

void rehearsal_clear(struct sched *sched, struct rehearsal *rehearsal)
{
    rehearsal_seek(sched, rehearsal, 0);
    VEC_CLEAR(&rehearsal->departures);
}

int64_t gang_declared_end(const struct gang *gang)
{
    /* A limit does not count an outage before the launch. */
    int64_t from = MAX(gang->attempt.admitted_at, gang->time.since);

    return gang->terms.runtime > 0 ? from + gang->terms.runtime : TIME_NEVER;
}

static const struct node *first_node(const struct gang *gang)
{
    GANG_MEMBERS_EACH (member, gang) {
        const struct seat *seat = member_seat(member);

        if (seat && seat->booking.node)
            return seat->booking.node;
    }
    return NULL;
}

void rehearsal_by_end(const struct sched *sched, const struct sample *gangs,
                      struct rehearsal *rehearsal)
{
    VEC_EACH (each, gangs) {
        struct gang *gang = *each;
        int64_t end = gang_declared_end(gang);
        const struct node *node = first_node(gang);

        /* With no end to go by, the node that has the fewest pods is the likeliest to empty. */
        VEC_PUSH(&rehearsal->departures,
                 (struct departure){.gang = gang,
                                    .order = {end > sched->now ? end : TIME_NEVER,
                                              node ? (int64_t)node->bookings.len : 0,
                                              node ? node->index : 0}});
    }
    rehearsal_sort(rehearsal);
}

void rehearsal_add_surplus(struct rehearsal *rehearsal, struct gang *gang)
{
    if (!gang->elastic)
        return;
    VEC_EACH (role, &gang->roles) {
        uint32_t present = 0;

        if (role->required == role->count)
            continue;

        /* Whichever members are there, the first `required` of them are the minimum. */
        MEMBERS_EACH (member, role) {
            enum member_state state = member_state(member);

            present += state == MEMBER_SEATED || state == MEMBER_DONE;
            if (state == MEMBER_SEATED && present > role->required && member_seat(member))
                VEC_PUSH(&rehearsal->departures,
                         (struct departure){.gang = gang, .member = member});
        }
    }
}

bool pod_is_stopping(const struct pod *pod)
{
    if (pod_is_stuck(pod))
        return false;
    if (pod->member)
        return pod->member->fate == FATE_LEAVING;
    return pod->terminating || !pod_is_wanted(pod) ||
           (pod->gang->phase == GANG_FINISHED && pod->gang->terms.winds_down);
}

void list_if_pod_stops(struct sched *sched, const struct pod *pod)
{
    if (pod->seat.booking.shape && pod_is_stopping(pod))
        list_append(&sched->lists.stopping, &pod->gang->links.stopping);
}

void list_if_stopping(struct sched *sched, struct gang *gang)
{
    bool was_listed = gang->links.stopping.list;

    list_remove(&gang->links.stopping);
    LIST_EACH (pod, &gang->pods, struct pod, in_gang)
        list_if_pod_stops(sched, pod);
    /* A search for victims that has failed may succeed with this room. */
    sched->epoch += !was_listed && gang->links.stopping.list;
}

void lift_stopping_pods(struct sched *sched, int sign)
{
    LIST_EACH (gang, &sched->lists.stopping, struct gang, links.stopping) {
        LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
            if (pod_is_stopping(pod))
                seat_lift(sched, &pod->seat, sign);
        }
    }
    LIST_EACH (gang, &sched->lists.deferred, struct gang, links.deferred)
        gang_lift(sched, gang, sign);
}
