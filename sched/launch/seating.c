#include "sched/launch/seating.h"

#include "sched/gang/member.h"
#include "sched/gang/seat.h"
#include "sched/reservation/reserve.h"

void seating_clear(struct seating *search)
{
    ask_clear(&search->ask);
    plan_clear(&search->plan);
    VEC_CLEAR(&search->members);
    VEC_CLEAR(&search->seated);
}

/* Tells the planner where the members are now, so that newcomers match them. */
static void list_seated(struct seating *search)
{
    struct gang *gang = search->gang;
    size_t start = 0;

    search->seated.len = 0;
    for (size_t i = 0; i < gang->roles.len; i++) {
        size_t before = search->seated.len;

        MEMBERS_EACH (member, &gang->roles.items[i]) {
            const struct seat *seat = member_seat(member);

            if (seat && seat->booking.node && seat->booking.node->present &&
                member->fate != FATE_LEAVING)
                VEC_PUSH(&search->seated, seat->booking.node);
        }
        search->ask.roles.items[i].seated_count = search->seated.len - before;
    }
    VEC_EACH (role, &search->ask.roles) {
        role->seated = role->seated_count ? search->seated.items + start : NULL;
        start += role->seated_count;
    }
}

void seating_begin(struct seating *search)
{
    if (!search->ask.gang)
        ask_init(&search->ask, search->sched, search->gang);
}

static bool fits(struct seating *search)
{
    struct sched *sched = search->sched;

    if (ask_fits(sched, &search->ask, &search->plan, NULL))
        return true;
    if (!search->passes_reservations || !sched->reservations.len)
        return false;
    reservations_lift(sched, NULL, PASS_NONE, 1);

    bool found = ask_fits(sched, &search->ask, &search->plan, NULL);

    reservations_lift(sched, NULL, PASS_NONE, -1);
    return found;
}

bool seating_plan(struct seating *search, struct member *const *members, size_t count)
{
    struct resources kept = {0};

    seating_begin(search);
    ask_for_members(&search->ask, (size_t)(members[0]->role - search->gang->roles.items),
                    (uint32_t)count);
    for (size_t i = 0; i < count; i++) {
        resources_add(&kept, &members[i]->seat.cost);
        seat_lift(search->sched, &members[i]->seat, 1);
    }
    search->ask.kept = members[0]->seat.booking.shape ? &kept : NULL;
    list_seated(search);

    uint32_t ignored;
    bool found =
        fits(search) && !ask_encroaches(search->sched, &search->ask, &search->plan, &ignored);

    for (size_t i = 0; i < count; i++)
        seat_lift(search->sched, &members[i]->seat, -1);
    search->ask.kept = NULL;
    resources_clear(&kept);
    return found;
}

/* Seats as many of `search->members` as fit, in ever smaller batches. Returns how many. */
static size_t seat_members(struct seating *search)
{
    size_t seated = 0;
    size_t batch = search->members.len;

    while (batch) {
        struct member **members = search->members.items + seated;

        if (!seating_plan(search, members, batch)) {
            batch /= 2;
            continue;
        }
        for (size_t i = 0; i < batch; i++)
            member_assign(search->sched, search->gang, members[i], search->plan.nodes.items[i]);
        seated += batch;
        batch = MIN(batch, search->members.len - seated);
    }
    search->members.len = 0;
    return seated;
}

size_t seating_seat_where(struct seating *search, struct role *role,
                          bool (*wanted)(const struct seating *search, const struct member *member),
                          size_t most)
{
    MEMBERS_EACH (member, role) {
        if (search->members.len < most && wanted(search, member))
            VEC_PUSH(&search->members, member);
    }
    return seat_members(search);
}

bool seating_misses(const struct seating *search, const struct member *member)
{
    return member_state(member) == MEMBER_OPEN && member_is_required(member) &&
           (member->fate == FATE_LOST || search->gang->phase == GANG_LAUNCHING);
}
