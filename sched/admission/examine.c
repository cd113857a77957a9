/* examine.c - runs the cheap checks first, then the planner. Only after a failure does it work out
 * what is to blame. */
#include "sched/admission/examine.h"

#include "cluster/fit.h"
#include "sched/admission/needs.h"
#include "sched/gang/roles.h"
#include "sched/preemption/lending.h"
#include "sched/reservation/reserve.h"
#include "sched/usage/spending.h"

struct exam {
    struct sched *sched;
    struct gang *gang;
    struct gang_class *eqclass;
    struct verdict *verdict;
    size_t passed; /* reservations that the gang may use */
    size_t kept;   /* those that it may not */
};

/* Notes the reason and the waitlist. Always false, for `return wait_for(...)`. */
static bool wait_for(struct exam *exam, enum reason reason, struct waitlist *waitlist,
                     int64_t threshold)
{
    exam->verdict->reason = reason;
    exam->verdict->waitlist = waitlist;
    exam->verdict->threshold = threshold;
    return false;
}

static bool wait_for_tick(struct exam *exam, enum reason reason, struct waitlist *waitlist)
{
    return wait_for(exam, reason, waitlist, waitlist->level + 1);
}

static enum reason quota_reason(const struct overrun *overrun)
{
    if (overrun->meter->kind != METER_QUEUE)
        return REASON_USER_LIMIT;
    if (overrun->resource == METER_JOBS)
        return REASON_TOO_MANY_JOBS;
    return overrun->for_ever ? REASON_EXCEEDS_QUEUE : REASON_QUEUE_FULL;
}

/* Most classes are turned down on what they have stored, so the ask is built only when needed. That
 * saves about 5% of the core's instructions. */
static struct ask *ask_of(const struct exam *exam)
{
    if (!exam->verdict->ask.gang)
        ask_init(&exam->verdict->ask, exam->sched, exam->gang);
    return &exam->verdict->ask;
}

static bool quota_allows(const struct exam *exam, bool with_reserved, struct obstacle *obstacle)
{
    const struct gang *gang = exam->gang;

    if (!exam->eqclass || gang->space->quotas.quotas.len)
        return ask_has_quota(ask_of(exam), with_reserved, obstacle);
    obstacle->kind = OBSTACLE_QUOTA;
    return account_allows(gang->charge.account, &exam->eqclass->needs->total, true, with_reserved,
                          &obstacle->overrun);
}

static bool has_quota(struct exam *exam, bool with_reserved)
{
    struct obstacle *obstacle = &exam->verdict->obstacle;
    struct overrun *overrun = &obstacle->overrun;

    if (quota_allows(exam, with_reserved, obstacle))
        return true;
    if (obstacle->kind == OBSTACLE_RESOURCE_QUOTA)
        return wait_for_tick(exam, with_reserved ? REASON_RESERVED : REASON_RESOURCE_QUOTA,
                             &exam->gang->space->eased);
    return wait_for(exam, with_reserved ? REASON_RESERVED : quota_reason(overrun),
                    meter_waitlist(overrun->meter, overrun->resource, with_reserved),
                    overrun->asked);
}

static void blame_role(struct exam *exam, size_t role)
{
    struct verdict *verdict = exam->verdict;

    verdict->role = role;
    verdict->wanted = exam->eqclass ? exam->eqclass->needs->roles[role].wanted
                                    : ask_count_alike(&verdict->ask, role);
}

/* Whether the class's rooms leave any chance. */
static bool may_have_room(struct exam *exam, bool unreserved)
{
    for (size_t i = 0; exam->eqclass && i < exam->eqclass->needs->role_count; i++) {
        struct room *room = exam->eqclass->needs->roles[i].room;
        int64_t wanted = exam->eqclass->needs->roles[i].wanted;

        if (room_has(room, wanted, unreserved))
            continue;
        blame_role(exam, i);
        return wait_for(exam,
                        unreserved ? REASON_RESERVED : copies_reason(room_survey(room), wanted),
                        room_waitlist(room, unreserved), wanted);
    }
    return true;
}

/* Likewise on the nodes that no window closes, so that room freed on the others wakes nobody. */
static bool may_have_open_room(struct exam *exam)
{
    const struct needs *needs =
        exam->eqclass && exam->sched->windows.count ? exam->eqclass->needs : NULL;
    uint64_t closed = needs ? windows_access(exam->sched, exam->gang, exam->sched->now).closed : 0;

    for (size_t i = 0; closed && i < needs->role_count; i++) {
        struct room *open = room_outside(needs->roles[i].room, closed);

        room_survey(open);
        if (room_has(open, needs->roles[i].wanted, false))
            continue;
        for (size_t each = 0; each < needs->role_count; each++)
            room_survey(needs->roles[each].room);
        return may_have_room(exam, false) &&
               wait_for(exam, REASON_WINDOW, room_waitlist(open, false), needs->roles[i].wanted);
    }
    return true;
}

/* For the blamed role. */
static enum reason lack_of_room(const struct exam *exam)
{
    const struct verdict *verdict = exam->verdict;
    struct survey survey;

    if (exam->eqclass) {
        struct room *room = exam->eqclass->needs->roles[verdict->role].room;
        const struct copies *copies = room_survey(room);

        return room_has(room, verdict->wanted, false) ? REASON_NONE
                                                      : copies_reason(copies, verdict->wanted);
    }
    survey_take(&survey, exam->sched->planner, exam->sched->cluster,
                &verdict->ask.roles.items[verdict->role], false);
    survey_clear(&survey);
    return survey.copies.now >= verdict->wanted ? REASON_NONE
                                                : copies_reason(&survey.copies, verdict->wanted);
}

/* Surveys every role, so that one that can never fit is the one blamed. */
static bool each_role_has_room(struct exam *exam)
{
    struct verdict *verdict = exam->verdict;
    enum reason reason = REASON_NONE;
    size_t blamed = 0;

    for (size_t i = 0; i < verdict->ask.roles.len && reason != REASON_NEVER_FITS; i++) {
        blame_role(exam, i);
        if (!verdict->ask.roles.items[i].count)
            continue;

        enum reason lack = lack_of_room(exam);

        if (lack && (!reason || lack == REASON_NEVER_FITS)) {
            reason = lack;
            blamed = i;
        }
    }
    if (!reason)
        return true;
    blame_role(exam, blamed);
    return wait_for(exam, reason,
                    exam->eqclass ? room_waitlist(exam->eqclass->needs->roles[blamed].room, false)
                                  : NULL,
                    verdict->wanted);
}

static bool fits_past(struct exam *exam, enum pass least, struct plan *plan,
                      struct obstacle *obstacle)
{
    reservations_lift(exam->sched, exam->gang, least, 1);

    bool fits = ask_fits(exam->sched, &exam->verdict->ask, plan, obstacle);

    reservations_lift(exam->sched, exam->gang, least, -1);
    return fits;
}

/* Reserved room is taken only if there is no other. */
static bool fits(struct exam *exam)
{
    struct verdict *verdict = exam->verdict;
    bool by_right = false;
    bool by_backfill = false;

    LIST_EACH (reservation, &exam->sched->reservations, struct reservation, link) {
        enum pass pass = reservation_pass(exam->sched, reservation, exam->gang);

        by_right |= pass == PASS_RIGHT;
        by_backfill |= pass == PASS_BACKFILL;
    }
    if (!exam->gang->wait.reservation &&
        ask_fits(exam->sched, &verdict->ask, &verdict->plan, &verdict->obstacle)) {
        if (exam->sched->preemption.possible)
            lending_place(exam->sched, &verdict->ask, &verdict->plan);
        return true;
    }
    if (by_right && fits_past(exam, PASS_RIGHT, &verdict->plan, &verdict->obstacle))
        return true;
    verdict->backfill =
        by_backfill && fits_past(exam, PASS_BACKFILL, &verdict->plan, &verdict->obstacle);
    return verdict->backfill;
}

static void blame_gpu_quota(struct exam *exam)
{
    struct verdict *verdict = exam->verdict;
    struct overrun *overrun = &verdict->obstacle.overrun;
    struct resources cost = {0};
    uint32_t resource = verdict->plan.resource;

    ask_cost(exam->sched, &verdict->ask, NULL, &cost);
    *overrun = (struct overrun){account_tightest(exam->gang->charge.account, resource), resource,
                                resources_get(&cost, resource), false};
    overrun->for_ever = overrun->asked > resources_get(overrun->meter->max, resource) &&
                        resource == RESOURCE_PHYSICAL_GPU;
    verdict->obstacle.kind = OBSTACLE_QUOTA;
    resources_clear(&cost);

    /* If even the cheapest units cost too much, only quota can help. */
    if (resource == RESOURCE_PHYSICAL_GPU && !gang_shares_claims(exam->gang) &&
        overrun->asked > meter_headroom(overrun->meter, resource, false))
        wait_for(exam, quota_reason(overrun), meter_waitlist(overrun->meter, resource, false),
                 overrun->asked);
    else
        wait_for_tick(exam, quota_reason(overrun), &exam->sched->freed);
}

static void blame_device_quota(struct exam *exam)
{
    struct verdict *verdict = exam->verdict;
    const struct obstacle obstacle = verdict->obstacle;
    bool is_reserved = exam->kept && fits_past(exam, PASS_NONE, &verdict->plan, &verdict->obstacle);

    verdict->obstacle = obstacle;
    wait_for_tick(exam, is_reserved ? REASON_RESERVED : quota_reason(&obstacle.overrun),
                  &exam->sched->freed);
}

static bool minds_neighbours(const struct exam *exam)
{
    VEC_EACH (role, &exam->verdict->ask.roles) {
        struct neighbours *others =
            neighbours_create(exam->sched->cluster, role->shape, role->labels);

        neighbours_destroy(others);
        if (others)
            return true;
    }
    return false;
}

static bool exceeds_cluster(const struct exam *exam)
{
    return resources_first_short(&exam->sched->tree->capacity, &exam->verdict->ask.need) != NULL;
}

/* Each role has room when counted alone, and yet the planner has failed. */
static void blame_plan(struct exam *exam)
{
    struct verdict *verdict = exam->verdict;

    blame_role(exam, verdict->plan.role);
    if (minds_neighbours(exam)) {
        wait_for_tick(exam, REASON_CONSTRAINED, &exam->sched->moved);
        return;
    }
    if (verdict->plan.outcome == PLAN_NO_ROOM &&
        verdict->plan.rebuff.refusal == REFUSAL_DEVICES_TAKEN) {
        wait_for_tick(exam, REASON_SHORTAGE, &exam->sched->freed);
        return;
    }
    verdict->together = verdict->plan.outcome == PLAN_NO_ROOM && verdict->ask.roles.len > 1;
    if (!verdict->together)
        wait_for_tick(exam, REASON_CONSTRAINED, &exam->sched->freed);
    else
        wait_for_tick(exam, exceeds_cluster(exam) ? REASON_NEVER_FITS : REASON_SHORTAGE,
                      &exam->sched->freed);
}

/* Returns whether the gang would fit if there were no windows. */
static bool blame_windows(struct exam *exam)
{
    struct verdict *verdict = exam->verdict;
    const struct access access = verdict->ask.access;
    struct plan plan = {0};

    if (!access.closed)
        return false;
    verdict->ask.access = (struct access){.risky = access.closed};
    if (fits_past(exam, PASS_NONE, &plan, NULL))
        verdict->windows = windows_of_plan(exam->sched, &plan) & access.closed;
    verdict->ask.access = access;
    plan_clear(&plan);
    if (verdict->windows)
        wait_for_tick(exam, REASON_WINDOW,
                      minds_neighbours(exam) ? &exam->sched->moved : &exam->sched->freed);
    return verdict->windows != 0;
}

static void diagnose(struct exam *exam)
{
    struct verdict *verdict = exam->verdict;
    bool over_quota =
        verdict->obstacle.kind == OBSTACLE_PLAN && verdict->plan.outcome == PLAN_OVER_QUOTA;

    if (verdict->obstacle.kind == OBSTACLE_DEVICE_QUOTA) {
        blame_device_quota(exam);
        return;
    }
    if (!over_quota && !each_role_has_room(exam))
        return;
    if (!exam->passed && exam->kept && !may_have_room(exam, true))
        return;
    if (exam->kept && fits_past(exam, PASS_NONE, &verdict->plan, &verdict->obstacle))
        wait_for_tick(exam, REASON_RESERVED, &exam->sched->freed);
    else if (blame_windows(exam))
        return;
    else if (verdict->plan.outcome == PLAN_OVER_QUOTA)
        blame_gpu_quota(exam);
    else
        blame_plan(exam);
}

/* With no plan, its GPUs are priced as the cheapest. */
static bool spares_guarantees(struct exam *exam, const struct plan *plan)
{
    return !exam->gang->terms.never_borrows ||
           !ask_encroaches(exam->sched, ask_of(exam), plan,
                           &exam->verdict->obstacle.overrun.resource) ||
           wait_for_tick(exam, REASON_GUARANTEED, &exam->sched->freed);
}

static bool has_budget(struct exam *exam)
{
    struct accrual *accrual = &exam->sched->accrual;
    int64_t until = gang_over_budget_until(exam->sched, exam->gang);

    if (!until)
        return true;
    if (until == TIME_NEVER || !exam->eqclass)
        return wait_for(exam, REASON_OVER_BUDGET, NULL, 0);
    accrual->renews_at = MIN(accrual->renews_at, until);
    return wait_for_tick(exam, REASON_OVER_BUDGET, &accrual->renewed);
}

/* The checks that cost next to nothing. */
static bool has_a_chance(struct exam *exam)
{
    if (gang_policy(exam->gang)->hold)
        return wait_for(exam, REASON_QUEUE_HELD, NULL, 0);
    if (!has_budget(exam))
        return false;
    /* Room comes before guarantees, since a new node may supply both. */
    if (!has_quota(exam, false) || !may_have_room(exam, false) || !may_have_open_room(exam) ||
        !spares_guarantees(exam, NULL))
        return false;
    if (!may_reserve(exam->sched))
        exam->verdict->blocked_by = overdue_in_leaf(exam->sched, exam->gang);
    if (exam->verdict->blocked_by)
        return wait_for(exam, REASON_RESERVED, NULL, 0);
    LIST_EACH (reservation, &exam->sched->reservations, struct reservation, link) {
        if (reservation_pass(exam->sched, reservation, exam->gang))
            exam->passed++;
        else
            exam->kept++;
    }
    return exam->passed || !exam->kept || (has_quota(exam, true) && may_have_room(exam, true));
}

void examine(struct sched *sched, struct gang *gang, struct gang_class *eqclass,
             struct verdict *verdict)
{
    struct exam exam = {sched, gang, eqclass, verdict, 0, 0};
    bool has_hold = gang->wait.reservation && gang->wait.reservation->is_hold;

    *verdict = (struct verdict){.obstacle.kind = OBSTACLE_PLAN};
    if (has_hold)
        reservations_lift_future_quota(sched, 1);

    bool has_chance = has_a_chance(&exam);

    if (has_chance || !eqclass)
        ask_of(&exam);
    if (has_chance && !fits(&exam))
        diagnose(&exam);
    else if (has_chance)
        spares_guarantees(&exam, &verdict->plan);
    if (has_hold)
        reservations_lift_future_quota(sched, -1);
}

void verdict_clear(struct verdict *verdict)
{
    ask_clear(&verdict->ask);
    plan_clear(&verdict->plan);
}
