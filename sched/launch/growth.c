/* growth.c - a member beyond the minimum may not use reserved room. */
#include "sched/launch/growth.h"

#include "queue/share.h"
#include "sched/gang/clock.h"
#include "sched/gang/gang.h"
#include "sched/gang/member.h"
#include "sched/gang/notices.h"
#include "sched/launch/seating.h"
#include "sched/reservation/reserve.h"

static bool may_join(const struct seating *search, const struct member *member)
{
    return member_state(member) == MEMBER_OPEN && !seating_misses(search, member);
}

static bool takes_turns(const struct gang *gang)
{
    return gang_policy(gang)->sort == QUEUE_SORT_FAIR;
}

static struct member *first_to_join(const struct seating *search, const struct role *role)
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
    struct seating search = {.sched = growth->sched, .gang = gang};
    bool grew = false;

    VEC_EACH (role, &gang->roles) {
        struct member *member = first_to_join(&search, role);

        if (!member || !seating_plan(&search, &member, 1))
            continue;
        growth->reserved = reserve_ahead_of(growth->sched, gang);
        if (growth->reserved)
            break;
        grew |= seating_seat_where(&search, role, may_join, step_size(growth, gang, role)) > 0;
    }
    seating_clear(&search);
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
    struct seating search = {.sched = sched, .gang = gang};
    bool found = false;

    if (gang->attempt.clearing || gang->attempt.lost_since || !gang_has_shapes(gang) ||
        gang_policy(gang)->hold)
        return false;
    VEC_EACH (role, &gang->roles) {
        struct member *member = first_to_join(&search, role);

        found = found || (member && seating_plan(&search, &member, 1));
    }
    seating_clear(&search);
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
