/* reservation.c - owns each struct reservation and its effect on the ledger. Its seats may overlap
 * those of running gangs, so a node's free room can be negative. */
#include "cluster/fit.h"
#include "queue/share.h"
#include "sched/admission/waiting.h"
#include "sched/gang/gang.h"
#include "sched/gang/notices.h"
#include "sched/gang/seat.h"
#include "sched/inventory/space.h"
#include "sched/reservation/kept_out.h"
#include "sched/reservation/reserve.h"

static int compare_priority(const struct gang *a, const struct gang *b)
{
    const struct queue_job first = {gang_leaf(a), a->terms.priority, NULL};
    const struct queue_job second = {gang_leaf(b), b->terms.priority, NULL};

    if (first.leaf == second.leaf && !first.leaf->settings.policy.sort_by_priority)
        return 0;
    return queue_job_compare_priority(&first, &second);
}

uint64_t reservation_windows(const struct sched *sched, const struct reservation *reservation)
{
    uint64_t set = 0;

    for (size_t i = 0; i < reservation->seat_count; i++) {
        const struct seat *seat = &reservation->seats[i];

        set |= windows_of_node(sched, seat->lifts ? seat->lifted_from : seat->booking.node);
    }
    return set;
}

static uint64_t windows_in_the_way(const struct sched *sched, const struct reservation *reservation,
                                   int64_t time)
{
    return windows_access(sched, reservation->gang, time).closed &
           reservation_windows(sched, reservation);
}

bool reservation_is_closed(const struct sched *sched, const struct reservation *reservation)
{
    return sched->windows.count &&
           windows_in_the_way(sched, reservation, MAX(sched->now, reservation->until));
}

/* A reservation that waits out a window must not keep out those whom the window is for. */
static bool yields_to_window(const struct sched *sched, const struct reservation *reservation,
                             const struct gang *gang)
{
    uint64_t own = sched->windows.count ? windows_access(sched, gang, sched->now).own : 0;

    return own && (own & windows_in_the_way(sched, reservation, sched->now));
}

/* kept_out_add() must know of each ground here. */
enum pass reservation_pass(const struct sched *sched, const struct reservation *reservation,
                           const struct gang *gang)
{
    const struct reservation *own = gang->wait.reservation;

    if (reservation->gang == gang)
        return PASS_RIGHT;
    if (reservation->firm)
        return PASS_NONE;

    int advantage = compare_priority(gang, reservation->gang);
    int claim = own || advantage > 0 ? queue_compare_claims(sched->tree, gang_leaf(gang),
                                                            gang_leaf(reservation->gang))
                                     : 0;

    /* Of two that have both reserved, one must come first, or each would wait for the other. */
    if (claim < 0 || (claim > 0 && own))
        advantage = claim;
    if (advantage > 0 || (own && own->firm && !own->is_hold) ||
        (advantage == 0 && gang->wait.first_reservation &&
         gang->wait.first_reservation < reservation->serial))
        return PASS_RIGHT;
    if (gang->terms.runtime > 0 && sched->now + gang->terms.runtime <= reservation->until)
        return PASS_BACKFILL;
    if (sched->tree->config->preemption_enabled && gang_is_evictable(gang))
        return PASS_BACKFILL;
    return yields_to_window(sched, reservation, gang) ? PASS_BACKFILL : PASS_NONE;
}

void reservation_lift_quota(struct reservation *reservation, int sign)
{
    struct gang *gang = reservation->gang;

    reservation->quota_lifts += (uint32_t)sign;
    if (reservation->quota_lifts != (sign > 0))
        return;
    account_reserve(gang->charge.account, &reservation->cost, reservation->reach, reservation->firm,
                    -sign);
    VEC_EACH (role, &gang->roles) {
        if (role->required && gang->launch != LAUNCH_GATED)
            resource_quotas_count(&gang->space->quotas, role->shape, PODS_RESERVED,
                                  -sign * (int64_t)role->required);
    }
}

void reservation_lift(struct sched *sched, struct reservation *reservation, int sign)
{
    reservation->lifts += (uint32_t)sign;
    if (reservation->lifts != (sign > 0))
        return;
    for (size_t i = 0; i < reservation->seat_count; i++)
        seat_lift(sched, &reservation->seats[i], sign);
    reservation_lift_quota(reservation, sign);
}

void reservations_lift(struct sched *sched, const struct gang *gang, enum pass least, int sign)
{
    LIST_EACH (reservation, &sched->reservations, struct reservation, link) {
        if (gang ? reservation_pass(sched, reservation, gang) >= least : !reservation->firm)
            reservation_lift(sched, reservation, sign);
    }
}

void reservations_lift_future_quota(struct sched *sched, int sign)
{
    LIST_EACH (reservation, &sched->reservations, struct reservation, link) {
        if (!reservation->is_hold)
            reservation_lift_quota(reservation, sign);
    }
}

void holds_lift_promises(struct sched *sched, const struct queue *leaf, int sign)
{
    LIST_EACH (hold, &sched->reservations, struct reservation, link) {
        if (!hold->is_hold || hold->quota_lifts || gang_leaf(hold->gang) == leaf)
            continue;
        VEC_EACH (meter, &hold->gang->charge.account->meters)
            (sign > 0 ? resources_subtract : resources_add)(&(*meter)->promised, &hold->cost);
    }
}

int64_t reservation_next_stamp(const struct sched *sched)
{
    return MAX(sched->reserving.stamp + 1, sched->now);
}

struct reservation *reservation_create(struct sched *sched, const struct ask *ask,
                                       const struct plan *plan, bool with_seats)
{
    struct reservation *reservation = xcalloc(1, sizeof(*reservation));
    struct gang *gang = ask->gang;

    reservation->gang = gang;
    reservation->serial =
        gang->wait.first_reservation ? gang->wait.first_reservation : reservation_next_stamp(sched);
    reservation->planned_at = sched->now;
    reservation->made_in_run = sched->runs;
    reservation->moved_in = -1;
    reservation->reach = gang->charge.account->meters.len;
    reservation->lifts = reservation->quota_lifts = 1;
    ask_cost(sched, ask, plan, &reservation->cost);
    if (!with_seats || !plan->nodes.len)
        return reservation;

    reservation->seats = xcalloc(plan->nodes.len, sizeof(*reservation->seats));
    VEC_EACH (role, &gang->roles) {
        for (uint32_t i = 0; i < role->required; i++, reservation->seat_count++) {
            reservation->seats[reservation->seat_count] = (struct seat){
                .booking = {.shape = role->shape, .labels = &role->labels, .reservation = true},
                .gang = gang,
                .lifts = 1,
                .lifted_from = plan->nodes.items[reservation->seat_count],
            };
        }
    }
    return reservation;
}

void reservation_destroy(struct reservation *reservation)
{
    resources_clear(&reservation->cost);
    free(reservation->seats);
    free(reservation);
}

void reservation_drop(struct sched *sched, struct gang *gang)
{
    struct reservation *reservation = gang->wait.reservation;

    if (!reservation)
        return;
    reservation_lift(sched, reservation, 1);
    for (size_t i = 0; i < reservation->seat_count; i++)
        note_room_freed(sched, reservation->seats[i].lifted_from);
    note_quota_freed(sched, gang->charge.account);
    note_space_eased(sched, gang->space);
    list_remove(&reservation->link);
    sched->scaling.holds -= reservation->is_hold;
    reservation_destroy(reservation);
    gang->wait.reservation = NULL;
    gang_announce(sched, gang);
    sched->admission.reasons_stale = true;
    sched->fit_epoch++;
}

void reservation_commit(struct sched *sched, struct reservation *reservation)
{
    struct gang *gang = reservation->gang;
    struct link *after = NULL;

    reservation_drop(sched, gang);
    if (!gang->wait.first_reservation)
        gang->wait.first_reservation = reservation->serial = sched->reserving.stamp =
            reservation_next_stamp(sched);
    LIST_EACH (other, &sched->reservations, struct reservation, link) {
        if (other->serial <= reservation->serial)
            after = &other->link;
    }
    list_insert(&sched->reservations, after, &reservation->link);
    gang->wait.reservation = reservation;
    sched->reserving.made++;
    sched->scaling.holds += reservation->is_hold;
    gang_announce(sched, gang);
    reservation_lift(sched, reservation, -1);
    waiting_single_out(sched, gang);
    /* A gang that an earlier reservation stopped may end in time for this one. */
    kept_out_reopen_passers(sched, reservation);
}

/* What would be left of a resource if only the reservation, and pods with no end in sight, were
 * there. */
static int64_t left_in_the_end(const struct node *node, uint32_t id, const struct gang *gang)
{
    int64_t left = resources_get(&node->spec.allocatable, id);

    SEATS_EACH (seat, node) {
        bool stays = !seat->gang || seat->gang == gang ||
                     (seat->gang->phase == GANG_FINISHED && !seat->booking.leaving &&
                      !seat->gang->terms.winds_down);

        if (stays && left >= 0)
            left -= resources_get(&seat->booking.shape->request, id);
    }
    return left;
}

bool reservation_is_sound(struct sched *sched, const struct reservation *reservation)
{
    for (size_t i = 0; i < reservation->seat_count; i++) {
        const struct booking *booking = &reservation->seats[i].booking;

        if (eligibility_check(eligibility_get(sched->cluster, booking->shape), booking->node))
            return false;
        VEC_EACH (entry, &booking->shape->request) {
            if (entry->amount > 0 &&
                left_in_the_end(booking->node, entry->id, reservation->gang) < 0)
                return false;
        }
    }
    return !reservation_is_closed(sched, reservation);
}

bool reservation_is_ripe(const struct reservation *reservation)
{
    for (size_t i = 0; i < reservation->seat_count; i++) {
        const struct booking *booking = &reservation->seats[i].booking;

        if (booking_is_short(booking, true))
            return false;
    }
    return true;
}
