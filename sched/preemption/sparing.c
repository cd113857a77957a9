#include "sched/preemption/sparing.h"

#include "sched/gang/member.h"
#include "sched/gang/seat.h"

/* Each victim that might be spared by another plan costs a run of the planner. */
#define REPLANS_MAX 4

static bool seat_is_in_the_way(const struct seat *seat, const struct reservation *reserved)
{
    const struct node *node = seat->booking.node;

    if (!node || !resources_get(&node->reserved, RESOURCE_PODS))
        return false;
    SEATS_EACH (other, node) {
        const struct pod_shape *shape = other->booking.shape;

        if (other->gang == reserved->gang && other->booking.reservation &&
            (booking_is_short(&other->booking, true) ||
             shapes_clash_on_port(shape, seat->booking.shape)))
            return true;
    }
    return false;
}

static bool quota_is_exceeded(const struct reservation *reserved)
{
    VEC_EACH (meter, &reserved->gang->charge.account->meters) {
        if (meter_headroom(*meter, METER_JOBS, true) < 1)
            return true;
        VEC_EACH (entry, &reserved->cost) {
            if (entry->amount > 0 && meter_headroom(*meter, entry->id, true) < 0)
                return true;
        }
    }
    return false;
}

bool departure_is_in_the_way(const struct departure *departure, const struct reservation *reserved)
{
    if (quota_is_exceeded(reserved))
        return true;
    if (departure->member)
        return seat_is_in_the_way(member_seat(departure->member), reserved);
    GANG_MEMBERS_EACH (member, departure->gang) {
        const struct seat *seat = member_seat(member);

        if (seat && seat_is_in_the_way(seat, reserved))
            return true;
    }
    return false;
}

void spare_by_counting(struct sched *sched, const struct ask *ask, struct rehearsal *rehearsal,
                       const struct plan *plan)
{
    struct reservation *reserved = reservation_create(sched, ask, plan, true);
    struct departure *departures = rehearsal->departures.items;
    size_t first_kept = rehearsal->lifted;

    reservation_lift(sched, reserved, -1);
    for (size_t i = rehearsal->lifted; i-- > 0;) {
        departure_lift(sched, &departures[i], -1);
        if (departure_is_in_the_way(&departures[i], reserved)) {
            departure_lift(sched, &departures[i], 1);
            departures[--first_kept] = departures[i];
        }
    }
    reservation_lift(sched, reserved, 1);
    reservation_destroy(reserved);
    rehearsal->lifted = rehearsal->departures.len = rehearsal->lifted - first_kept;
    if (rehearsal->lifted)
        memmove(departures, departures + first_kept, rehearsal->lifted * sizeof(*departures));
}

/* A plan may use one victim's room though the others free enough. The last was lifted because the
 * rest were too few. */
void spare_by_replanning(struct sched *sched, struct ask *ask, struct rehearsal *victims,
                         struct plan *plan)
{
    struct plan other = {0};

    for (size_t i = victims->lifted; i > 1 && victims->lifted <= REPLANS_MAX + 1; i--) {
        struct departure *departure = &victims->departures.items[i - 2];

        departure_lift(sched, departure, -1);
        if (!ask_fits(sched, ask, &other, NULL)) {
            departure_lift(sched, departure, 1);
            continue;
        }
        plan_clear(plan);
        *plan = other;
        other = (struct plan){0};
        memmove(departure, departure + 1, (victims->lifted - i + 1) * sizeof(*departure));
        victims->departures.len = --victims->lifted;
    }
    plan_clear(&other);
}
