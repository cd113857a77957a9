/* repair.c - plans missing members a role at a time, in batches that halve until they fit. A
 * replacement may use reserved room, and a surplus member may not. */
#include "sched/launch/repair.h"

#include "cluster/mounts.h"
#include "queue/share.h"
#include "sched/gang/clock.h"
#include "sched/gang/gang.h"
#include "sched/gang/member.h"
#include "sched/gang/notices.h"
#include "sched/gang/seat.h"
#include "sched/launch/attempt.h"
#include "sched/launch/refusals.h"
#include "sched/reservation/reserve.h"

/* One gang's search for nodes, a role at a time. */
struct search {
    struct sched *sched;
    struct gang *gang;
    struct ask ask;
    struct plan plan;
    bool passes_reservations;
    VEC(struct member *) members; /* those to place now, all of one role */
    VEC(struct node *) seated;    /* a run for each role */
};

static void search_clear(struct search *search)
{
    ask_clear(&search->ask);
    plan_clear(&search->plan);
    VEC_CLEAR(&search->members);
    VEC_CLEAR(&search->seated);
}

/* Tells the planner where the members are now, so that newcomers match them. */
static void list_seated(struct search *search)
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

static void begin(struct search *search)
{
    if (!search->ask.gang)
        ask_init(&search->ask, search->sched, search->gang);
}

static bool fits(struct search *search)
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

/* Whether these members, who all have a seat of their own or all have none, fit together. */
static bool plan_members(struct search *search, struct member *const *members, size_t count)
{
    struct resources kept = {0};

    begin(search);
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
static size_t seat_members(struct search *search)
{
    size_t seated = 0;
    size_t batch = search->members.len;

    while (batch) {
        struct member **members = search->members.items + seated;

        if (!plan_members(search, members, batch)) {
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

static size_t seat_where(struct search *search, struct role *role,
                         bool (*wanted)(const struct search *search, const struct member *member),
                         size_t most)
{
    MEMBERS_EACH (member, role) {
        if (search->members.len < most && wanted(search, member))
            VEC_PUSH(&search->members, member);
    }
    return seat_members(search);
}

static bool is_vacant(const struct search *search, const struct member *member)
{
    (void)search;
    return member_state(member) == MEMBER_VACANT;
}

static bool is_missed(const struct search *search, const struct member *member)
{
    return member_state(member) == MEMBER_OPEN && member_is_required(member) &&
           (member->fate == FATE_LOST || search->gang->phase == GANG_LAUNCHING);
}

static bool is_on_avoided_node(const struct search *search, const struct member *member)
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
static void move_members(struct search *search, struct role *role)
{
    bool any = false;

    MEMBERS_EACH (member, role)
        any |= member->fate == FATE_MOVING;
    if (!any)
        return;
    begin(search);
    search->ask.must_avoid = true;
    seat_where(search, role, is_on_avoided_node, SIZE_MAX);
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
static void follow_volumes(struct search *search, struct member *member)
{
    struct sched *sched = search->sched;
    const struct storage *storage = &sched->cluster->storage;
    struct pod *pod = member_working_pod(member);

    if (!pod || pod->node || pod->binding != BINDING_NONE || !pod->seat.booking.node ||
        !mounts_out_of_reach(storage, pod->shape, pod->seat.booking.node))
        return;
    begin(search);

    size_t avoided = search->ask.avoid.len;

    VEC_EACH (node, &sched->cluster->nodes) {
        if (*node && mounts_out_of_reach(storage, pod->shape, *node))
            VEC_PUSH(&search->ask.avoid, *node);
    }
    search->ask.must_avoid = true;
    seat_lift(sched, &pod->seat, 1);

    bool found = plan_members(search, &member, 1);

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

static struct headcount count_heads(const struct search *search, const struct role *role)
{
    struct headcount count = {0};

    MEMBERS_EACH (member, role) {
        enum member_state state = member_state(member);

        count.present += state == MEMBER_SEATED || state == MEMBER_DONE;
        count.missed += state == MEMBER_VACANT || is_missed(search, member);
        count.open += state == MEMBER_OPEN;
    }
    return count;
}

/* Once a role has its minimum, it gives up the quota that it kept for lost members. */
static void give_up_on_missed(struct search *search, struct role *role)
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
static void miss_again(const struct search *search, struct role *role)
{
    if (count_heads(search, role).present >= role->required)
        return;
    for (uint32_t i = 0; i < role->required; i++) {
        struct member *member = &role->members[i];

        if (member->has_joined && member_state(member) == MEMBER_OPEN)
            member->fate = FATE_LOST;
    }
}

static bool lacks_minimum(const struct search *search, const struct role *role)
{
    for (uint32_t i = 0; search->gang->phase == GANG_LAUNCHING && i < role->required; i++) {
        if (is_vacant(search, &role->members[i]) || is_missed(search, &role->members[i]))
            return true;
    }

    struct headcount count = count_heads(search, role);

    return count.missed && count.present < role->required;
}

/* A gang that restarts keeps all its seats, and its minimum has first call on them. */
static void take_surplus_seats(struct search *search, struct role *role)
{
    struct member *spare = role->members + role->count;

    for (struct member *member = role->members; member < role->members + role->required; member++) {
        if (!is_vacant(search, member) && !is_missed(search, member))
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

    int64_t deadline = gang->phase == GANG_RUNNING
                           ? gang->attempt.lost_since + sched->options.replace_timeout
                           : gang->attempt.patient_until;

    if (sched->now < deadline) {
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
    struct search search = {.sched = sched, .gang = gang, .passes_reservations = true};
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
        seat_where(&search, role, is_vacant, SIZE_MAX);
        seat_where(&search, role, is_missed, SIZE_MAX);
        if (gang->phase == GANG_LAUNCHING && role->required < role->count)
            take_surplus_seats(&search, role);
        if (lacks_minimum(&search, role))
            lacking = role;
        else
            give_up_on_missed(&search, role);
        short_handed |= lacking || count_heads(&search, role).open;
    }
    search_clear(&search);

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

static bool may_join(const struct search *search, const struct member *member)
{
    return member_state(member) == MEMBER_OPEN && !is_missed(search, member);
}

static bool takes_turns(const struct gang *gang)
{
    return gang_policy(gang)->sort == QUEUE_SORT_FAIR;
}

static struct member *first_to_join(const struct search *search, const struct role *role)
{
    MEMBERS_EACH (member, role) {
        if (may_join(search, member))
            return member;
    }
    return NULL;
}

/* While queues compete, a role grows in about this many steps, with the shares compared between. */
#define GROWTH_STEPS 64

/* The gangs that may yet grow, by priority and then age. */
struct growth {
    struct sched *sched;
    VEC(struct gang *) gangs;
    const struct queue *rival; /* the leaf of a waiting gang that is next; may be NULL */
    bool contested;            /* they are of several leaves */
    bool reserved;             /* a waiting gang has reserved what one of them would have taken */
};

static size_t step_size(const struct growth *growth, const struct gang *gang,
                        const struct role *role)
{
    if (takes_turns(gang))
        return 1;
    bool has_rival = growth->rival && growth->rival != gang_leaf(gang);

    return growth->contested || has_rival ? 1 + role->count / GROWTH_STEPS : SIZE_MAX;
}

static bool grow_gang(struct growth *growth, struct gang *gang)
{
    struct search search = {.sched = growth->sched, .gang = gang};
    bool grew = false;

    VEC_EACH (role, &gang->roles) {
        struct member *member = first_to_join(&search, role);

        if (!member || !plan_members(&search, &member, 1))
            continue;
        growth->reserved = reserve_ahead_of(growth->sched, gang);
        if (growth->reserved)
            break;
        grew |= seat_where(&search, role, may_join, step_size(growth, gang, role)) > 0;
    }
    search_clear(&search);
    return grew;
}

/* The place in the list of the gang whose turn it is. */
static size_t next_to_grow(struct growth *growth)
{
    struct queue_job best = {0};
    size_t place = 0;

    growth->contested = false;
    for (size_t i = 0; i < growth->gangs.len; i++) {
        const struct gang *gang = growth->gangs.items[i];
        const struct queue_job job = {gang_leaf(gang), gang->terms.priority, NULL};

        if (job.leaf == best.leaf)
            continue;
        growth->contested = i > 0;
        if (i == 0 || queue_job_comes_first(growth->sched->tree, &job, &best)) {
            best = job;
            place = i;
        }
    }
    return place;
}

/* Returns whether a gang grew. One that cannot leaves the list. */
static bool take_turn(struct growth *growth)
{
    size_t place = next_to_grow(growth);
    struct gang *gang = growth->gangs.items[place];
    bool grew = grow_gang(growth, gang);

    if (grew)
        gang_touch(growth->sched, gang);
    if (!grew || takes_turns(gang))
        VEC_REMOVE(&growth->gangs, place);
    if (grew && takes_turns(gang))
        VEC_PUSH(&growth->gangs, gang);
    return grew;
}

static int compare_growers(const void *a, const void *b)
{
    const struct gang *first = *(struct gang *const *)a;
    const struct gang *second = *(struct gang *const *)b;

    if (first->terms.priority != second->terms.priority)
        return COMPARE(second->terms.priority, first->terms.priority);
    return gang_compare_ages(first, second);
}

/* Whether any one more member would fit, which costs less to ask than whose turn it is. */
static bool could_grow(struct sched *sched, struct gang *gang)
{
    struct search search = {.sched = sched, .gang = gang};
    bool found = false;

    if (gang->attempt.clearing || gang->attempt.lost_since || !gang_has_shapes(gang) ||
        gang_policy(gang)->hold)
        return false;
    VEC_EACH (role, &gang->roles) {
        struct member *member = first_to_join(&search, role);

        found = found || (member && plan_members(&search, &member, 1));
    }
    search_clear(&search);
    return found;
}

static void drop_those_that_cannot(struct growth *growth)
{
    size_t kept = 0;

    VEC_EACH (gang, &growth->gangs) {
        if (could_grow(growth->sched, *gang))
            growth->gangs.items[kept++] = *gang;
    }
    growth->gangs.len = kept;
}

bool grow_gangs(struct sched *sched)
{
    struct growth growth = {.sched = sched};
    bool changed = false;

    if (sched->seen.grown_at == sched->freed.level)
        return false;
    LIST_EACH (gang, &sched->lists.short_handed, struct gang, links.short_handed)
        VEC_PUSH(&growth.gangs, gang);
    drop_those_that_cannot(&growth);
    VEC_SORT(&growth.gangs, compare_growers);
    while (growth.gangs.len && !growth.reserved) {
        if (take_turn(&growth))
            changed = true;
        else
            drop_those_that_cannot(&growth);
    }
    VEC_CLEAR(&growth.gangs);
    changed |= growth.reserved;
    if (!changed)
        sched->seen.grown_at = sched->freed.level;
    return changed;
}

static bool is_ahead(const struct sched *sched, const struct gang *array, const struct gang *other)
{
    const struct queue_job own = {gang_leaf(array), array->terms.priority, NULL};
    const struct queue_job others = {gang_leaf(other), other->terms.priority, NULL};
    const struct rank rank = gang_rank(array);

    if (own.leaf != others.leaf)
        return queue_job_comes_first(sched->tree, &own, &others);
    return !takes_turns(array) && rank_is_ahead(own.leaf, &rank, &other->wait.waiter.rank);
}

bool grow_arrays_ahead_of(struct sched *sched, const struct gang *other)
{
    struct growth growth = {.sched = sched};
    bool grew = false;

    if (other->wait.reservation || sched->seen.grown_at == sched->freed.level)
        return false;
    LIST_EACH (gang, &sched->lists.short_handed, struct gang, links.short_handed) {
        if (gang->terms.is_array && is_ahead(sched, gang, other))
            VEC_PUSH(&growth.gangs, gang);
    }
    drop_those_that_cannot(&growth);
    VEC_SORT(&growth.gangs, compare_growers);
    growth.rival = gang_leaf(other);
    if (growth.gangs.len)
        grew = take_turn(&growth);
    VEC_CLEAR(&growth.gangs);
    return grew || growth.reserved;
}
