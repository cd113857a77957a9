#include "sched/reservation/shift.h"

#include "sched/gang/notices.h"
#include "sched/gang/roles.h"
#include "sched/gang/seat.h"
#include "sched/rehearsal/rehearsal.h"
#include "sched/reservation/draft.h"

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
    moved = reservation_draft_after(sched, latecomers, &ask, &plan, true);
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
    drafts_ration(sched);
    if (moved)
        reservation_commit(sched, moved);
    return moved != NULL;
}

bool reservation_shift(struct sched *sched, struct reservation *reservation)
{
    return move_into_free_room(sched, reservation) || move_into_refilled_room(sched, reservation);
}
