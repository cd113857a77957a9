/* repair.c - a replacement may use reserved room. */
#include "sched/launch/repair.h"

#include "cluster/mounts.h"
#include "sched/gang/clock.h"
#include "sched/gang/gang.h"
#include "sched/gang/member.h"
#include "sched/gang/notices.h"
#include "sched/gang/seat.h"
#include "sched/launch/attempt.h"
#include "sched/launch/refusals.h"
#include "sched/launch/seating.h"

static bool is_vacant(const struct seating *search, const struct member *member)
{
    (void)search;
    return member_state(member) == MEMBER_VACANT;
}

static bool is_on_avoided_node(const struct seating *search, const struct member *member)
{
    if (member->fate != FATE_MOVING)
        return false;
    VEC_EACH (node, &search->ask.avoid) {
        if (*node == member->seat.booking.node)
            return true;
    }
    return false;
}

/* Members that have failed try other nodes, and stay if none has room, unless they are barred. */
static void move_members(struct seating *search, struct role *role)
{
    bool any = false;

    MEMBERS_EACH (member, role)
        any |= member->fate == FATE_MOVING;
    if (!any)
        return;
    seating_begin(search);
    search->ask.must_avoid = true;
    seating_seat_where(search, role, is_on_avoided_node, SIZE_MAX);
    search->ask.must_avoid = false;
    MEMBERS_EACH (member, role) {
        if (member->fate == FATE_MOVING && member->seat.booking.node &&
            gang_is_barred_from(search->sched, search->gang, member->seat.booking.node->spec.name))
            seat_vacate(search->sched, &member->seat);
        member_unmark(member, FATE_MOVING);
        if (member->seat.booking.node && member_working_pod(member))
            pod_link(search->sched, member->pod);
    }
    gang_announce(search->sched, search->gang);
}

/* An ephemeral claim of a class that binds at once gets its volume without regard to the plan. The
 * member then follows it, if there is room. */
static void follow_volumes(struct seating *search, struct member *member)
{
    struct sched *sched = search->sched;
    const struct storage *storage = &sched->cluster->storage;
    struct pod *pod = member_working_pod(member);

    if (!pod || pod->node || pod->binding != BINDING_NONE || !pod->seat.booking.node ||
        !mounts_out_of_reach(storage, pod->shape, pod->seat.booking.node))
        return;
    seating_begin(search);

    size_t avoided = search->ask.avoid.len;

    VEC_EACH (node, &sched->cluster->nodes) {
        if (*node && mounts_out_of_reach(storage, pod->shape, *node))
            VEC_PUSH(&search->ask.avoid, *node);
    }
    search->ask.must_avoid = true;
    seat_lift(sched, &pod->seat, 1);

    bool found = seating_plan(search, &member, 1);

    seat_lift(sched, &pod->seat, -1);
    search->ask.must_avoid = false;
    search->ask.avoid.len = avoided;
    if (found) {
        pod_dismiss(sched, pod, "its volume is out of reach there");
        member_assign(sched, search->gang, member, search->plan.nodes.items[0]);
    }
}

struct headcount {
    uint32_t present; /* seated or done */
    uint32_t missed;  /* vacant, or required and lost */
    uint32_t open;
};

static struct headcount count_heads(const struct seating *search, const struct role *role)
{
    struct headcount count = {0};

    MEMBERS_EACH (member, role) {
        enum member_state state = member_state(member);

        count.present += state == MEMBER_SEATED || state == MEMBER_DONE;
        count.missed += state == MEMBER_VACANT || seating_misses(search, member);
        count.open += state == MEMBER_OPEN;
    }
    return count;
}

/* Once a role has its minimum, it gives up the quota that it kept for lost members. */
static void give_up_on_missed(struct seating *search, struct role *role)
{
    bool any = false;

    MEMBERS_EACH (member, role) {
        any |= member_state(member) == MEMBER_VACANT || member->fate == FATE_LOST;
        if (member_state(member) == MEMBER_VACANT)
            member_release(search->sched, member, NULL);
        member_unmark(member, FATE_LOST);
    }
    /* Or a restart would give it the seat back, ahead of waiting gangs. */
    if (any && search->gang->elastic && !search->gang->terms.is_array)
        clock_store_now(search->sched, search->gang);
}

/* Members beyond the minimum have stood in for a lost one, and may since have gone. */
static void miss_again(const struct seating *search, struct role *role)
{
    if (count_heads(search, role).present >= role->required)
        return;
    for (uint32_t i = 0; i < role->required; i++) {
        struct member *member = &role->members[i];

        if (member->has_joined && member_state(member) == MEMBER_OPEN)
            member->fate = FATE_LOST;
    }
}

static bool lacks_minimum(const struct seating *search, const struct role *role)
{
    for (uint32_t i = 0; search->gang->phase == GANG_LAUNCHING && i < role->required; i++) {
        if (is_vacant(search, &role->members[i]) || seating_misses(search, &role->members[i]))
            return true;
    }

    struct headcount count = count_heads(search, role);

    return count.missed && count.present < role->required;
}

/* A gang that restarts keeps all its seats, and its minimum has first call on them. */
static void take_surplus_seats(struct seating *search, struct role *role)
{
    struct member *spare = role->members + role->count;

    for (struct member *member = role->members; member < role->members + role->required; member++) {
        if (!is_vacant(search, member) && !seating_misses(search, member))
            continue;
        do
            spare--;
        while (!member_is_required(spare) && (spare->pod || !spare->seat.booking.node));
        if (member_is_required(spare))
            return;
        member_pass_seat(search->sched, search->gang, spare, member);
    }
}

static void watch_loss(struct sched *sched, struct gang *gang, const struct role *role)
{
    struct buffer why = {0};

    if (!gang->attempt.lost_since) {
        gang->attempt.lost_since = sched->now;
        gang_announce(sched, gang);
    }

    int64_t deadline = gang->attempt.lost_since + sched->options.replace_timeout;

    if (gang->phase == GANG_RUNNING && sched->now < deadline) {
        gang_wake_at(sched, gang, deadline);
        return;
    }
    bool was_refused =
        gang_is_barred_from(sched, gang, NULL) && gang->setbacks.last == SETBACK_REPLANNED;

    if (was_refused)
        buffer_printf(&why, "%s No other node had room", gang->setbacks.text);
    else
        buffer_printf(&why, "a member of %s lost its node, and no other had room", role->name);
    if (gang->phase == GANG_RUNNING) {
        buffer_puts(&why, " within ");
        duration_format(&why, sched->options.replace_timeout);
    }
    attempt_fail(sched, gang, was_refused ? SETBACK_LAUNCH_FAILED : SETBACK_MEMBER_LOST,
                 buffer_text(&why));
    buffer_clear(&why);
}

/* A seat that kube-scheduler may refuse again does not yet end the wait for a replacement. */
static bool retries_after_refusal(const struct gang *gang)
{
    if (!gang->attempt.lost_since || gang->setbacks.last != SETBACK_REPLANNED)
        return false;
    GANG_MEMBERS_EACH (member, gang) {
        const struct pod *pod = member_working_pod(member);

        if (member_is_required(member) && member_state(member) == MEMBER_SEATED &&
            !(pod && pod->node))
            return true;
    }
    return false;
}

void repair_gang(struct sched *sched, struct gang *gang)
{
    struct seating search = {.sched = sched, .gang = gang, .passes_reservations = true};
    const struct role *lacking = NULL;
    bool short_handed = false;

    if (!gang_has_shapes(gang))
        return;
    VEC_EACH (role, &gang->roles) {
        role_gather_seats(sched, gang, role);
        for (uint32_t i = 0; shape_has_unnamed_claims(role->shape) && i < role->count; i++)
            follow_volumes(&search, &role->members[i]);
        move_members(&search, role);
        miss_again(&search, role);
        seating_seat_where(&search, role, is_vacant, SIZE_MAX);
        seating_seat_where(&search, role, seating_misses, SIZE_MAX);
        if (gang->phase == GANG_LAUNCHING && role->required < role->count)
            take_surplus_seats(&search, role);
        if (lacks_minimum(&search, role))
            lacking = role;
        else
            give_up_on_missed(&search, role);
        short_handed |= lacking || count_heads(&search, role).open;
    }
    seating_clear(&search);

    if (short_handed) {
        list_append(&sched->lists.short_handed, &gang->links.short_handed);
        sched->seen.grown_at = -1;
    } else {
        list_remove(&gang->links.short_handed);
    }
    if (lacking)
        watch_loss(sched, gang, lacking);
    else if (!retries_after_refusal(gang))
        gang->attempt.lost_since = 0;
}
