#include "sched/gang/recall.h"

#include "base/atom.h"
#include "gpu/claimed.h"
#include "sched/admission/ask.h"
#include "sched/admission/waiting.h"
#include "sched/gang/clock.h"
#include "sched/gang/gang.h"
#include "sched/gang/member.h"
#include "sched/gang/seat.h"
#include "sched/launch/attempt.h"
#include "sched/reservation/restore.h"
#include "sched/scale_up/scale_up.h"
#include "sched/time/limit.h"
#include "sched/usage/accrual.h"

static void list_sizes(const struct gang *gang, struct role_sizes *sizes)
{
    VEC_EACH (role, &gang->roles) {
        uint32_t size = role->required;

        while (gang->phase == GANG_RUNNING && size > 0 && !role->members[size - 1].has_joined)
            size--;
        role_sizes_set(sizes, role->name,
                       MAX(role_sizes_get(sizes, role->name), size ? role->first + size : 0));
    }
}

static void list_seats(const struct gang *gang, struct role_sizes *seats)
{
    VEC_EACH (role, &gang->roles) {
        uint32_t count = 0;

        MEMBERS_EACH (member, role)
            count += member_state(member) != MEMBER_OPEN && member_state(member) != MEMBER_LEAVING;
        if (count > role->required)
            role_sizes_set(seats, role->name,
                           MAX(role_sizes_get(seats, role->name), role->first + count));
    }
}

void sched_gang_memory(const struct sched *sched, const char *uid, struct gang_memory *memory)
{
    const struct gang *gang = strmap_get(&sched->gangs, uid);
    bool admitted = gang_is_admitted(gang);

    gang_memory_clear(memory);
    *memory = (struct gang_memory){
        .attempt = gang->attempt.number,
        .admitted = admitted,
        .running = gang->phase == GANG_RUNNING,
        .loan_at = admitted ? gang->attempt.backfilled : 0,
        .lost_since = admitted ? gang->attempt.lost_since : 0,

        .clock = gang->charge.clock,
        .untraced = gang->charge.untraced,
        .is_stopping = !admitted && gang->charge.clock.held && !gang_stuck_pod(gang),
        .time = gang->time,
        .after_met = atom_hold(gang->sequence.met),
    };
    if (admitted || gang->phase == GANG_FINISHED) {
        memory->queue = atom_hold(gang->charge.queue_path);
        memory->admitted_at = gang->attempt.admitted_at;
    }
    if (admitted)
        list_sizes(gang, &memory->sizes);
    if (admitted && gang->elastic && !gang->terms.is_array)
        list_seats(gang, &memory->seats);
    reservation_remember(gang, &memory->reservation);
    if (gang->scale_up)
        scale_up_memory_copy(&memory->scale_up, &gang->scale_up->memory);
    gang_setbacks_copy(&memory->setbacks, &gang->setbacks);
    if (gang->setbacks.backoff)
        memory->setbacks.backoff_until = sched->now + gang->setbacks.backoff;
    memory->setbacks.backoff = 0;
}

void recall_past(struct sched *sched, struct gang *gang, const struct gang_spec *spec)
{
    const struct gang_memory *memory = &spec->memory;
    uint32_t count = gang->setbacks.count;

    gang_setbacks_copy(&gang->setbacks, &memory->setbacks);
    gang->setbacks.count = count;
    limit_recall(gang, memory);
    if (memory->after_met)
        atom_replace(&gang->sequence.met, memory->after_met);

    clock_restore(sched, gang, memory);
    accrual_recall(sched, gang, &memory->use);
    scale_up_recall(sched, gang, memory);
    sched->reserving.stamp =
        MAX(sched->reserving.stamp, MAX(memory->reservation.since, memory->loan_at));
    if (gang->phase == GANG_WAITING) {
        reservation_recall(gang, &memory->reservation);
    } else if (gang->phase == GANG_FINISHED) {
        gang->attempt.admitted_at = memory->admitted_at;
    }
}

static void recall_loan(struct sched *sched, struct gang *gang, int64_t loan_at)
{
    struct link *after = NULL;

    gang->attempt.backfilled = loan_at;
    LIST_EACH (other, &sched->lists.backfilling, struct gang, links.backfilling) {
        if (other->attempt.backfilled <= loan_at)
            after = &other->links.backfilling;
    }
    list_insert(&sched->lists.backfilling, after, &gang->links.backfilling);
}

void recall_attempt(struct sched *sched, struct gang *gang, const struct gang_spec *spec)
{
    const struct gang_memory *memory = &spec->memory;

    if (gang->attempt.recall != RECALL_OPEN)
        return;
    gang->attempt.number = memory->attempt;
    if (memory->admitted && spec->intent == GANG_RUN) {
        waiting_end(sched, gang);
        attempt_restore(sched, gang, memory);
        for (size_t i = 0; i < memory->seats.len; i++)
            role_sizes_set(&gang->attempt.recalled_seats, memory->seats.items[i].role,
                           memory->seats.items[i].members);
        if (memory->loan_at)
            recall_loan(sched, gang, memory->loan_at);
    } else if (spec->intent != GANG_RUN && !gang->charge.queue_path) {
        gang->charge.queue_path = atom_get(memory->queue);
    }
}

/* What another member of the role costs, else what the cheapest GPUs would. */
static void price_member(const struct sched *sched, const struct ask *ask, struct role *role,
                         struct resources *cost)
{
    MEMBERS_EACH (member, role) {
        const struct seat *seat = member_seat(member);

        if (seat && seat->account && shapes_take_same_room(seat->booking.shape, role->shape)) {
            resources_copy(cost, &seat->cost);
            return;
        }
    }
    ask_cost(sched, ask, NULL, cost);
}

/* A role gets back as many seats as it had. So a member beyond the minimum keeps its seat between
 * two pods, and one that others stand in for only waits. */
static void mark_lost(const struct gang *gang, struct role *role)
{
    uint32_t had = MAX(role_sizes_get(&gang->attempt.recalled_seats, role->name),
                       role->first + role->required);
    uint32_t have = role->first;

    MEMBERS_EACH (member, role)
        have += (member_state(member) != MEMBER_OPEN && member->fate != FATE_LEAVING) ||
                member->fate == FATE_LOST;
    MEMBERS_EACH (member, role) {
        if (member_state(member) != MEMBER_OPEN)
            continue;
        if (have > had && member->fate == FATE_LOST) {
            member->fate = FATE_NONE;
            have--;
        } else if (have < had && member->fate == FATE_NONE &&
                   (member->has_joined || !member_is_required(member))) {
            member->fate = FATE_LOST;
            have++;
        }
    }
}

/* A gang whose end was not yet stored is restored too, and takes a moment to give its room back. */
#define RESTORED_PATIENCE_MS (2 * SECOND_MS)

/* The attempt may have ended just before the restart, and its quota gone to another gang. */
static void vacate_role(struct sched *sched, struct ask *ask, struct role *role)
{
    struct gang *gang = ask->gang;
    struct resources cost = {0};
    struct overrun ignored;

    mark_lost(gang, role);
    ask_for_members(ask, (size_t)(role - gang->roles.items), 1);
    MEMBERS_EACH (member, role) {
        if (member->fate != FATE_LOST || member_state(member) != MEMBER_OPEN)
            continue;
        if (!cost.len)
            price_member(sched, ask, role, &cost);
        if (account_allows(gang->charge.account, &cost, false, false, &ignored))
            member_take_vacancy(sched, gang, member, &cost);
    }
    resources_clear(&cost);
}

/* Devices that no slice shows are taken for whole GPUs, but the record knows what the gang held. */
static void recall_prices(struct sched *sched, struct gang *gang)
{
    int64_t guessed = 0;

    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (gpu_cost_is_guessed(&pod->seat.booking))
            guessed += resources_get(&pod->seat.cost, RESOURCE_PHYSICAL_GPU);
    }

    int64_t known = resources_get(&gang->charge.used, RESOURCE_PHYSICAL_GPU) - guessed;
    int64_t recorded = gang->charge.clock.held - known;
    struct resources cost = {0};

    if (recorded <= 0 || recorded >= guessed)
        return;
    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (!pod->seat.account || !gpu_cost_is_guessed(&pod->seat.booking))
            continue;
        resources_copy(&cost, &pod->seat.cost);
        resources_set(
            &cost, RESOURCE_PHYSICAL_GPU,
            (int64_t)((quantity)resources_get(&cost, RESOURCE_PHYSICAL_GPU) * recorded / guessed));
        seat_set_cost(sched, &pod->seat, &cost);
    }
    resources_clear(&cost);
}

static bool is_on_a_silent_node(const struct gang *gang)
{
    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (pod->seat.booking.node && pod->seat.booking.node->spec.silent)
            return true;
    }
    return false;
}

void recall_vacancies(struct sched *sched, struct gang *gang)
{
    struct ask ask;

    if (!gang_has_shapes(gang))
        return;
    gang->attempt.recall = RECALL_DONE;

    recall_prices(sched, gang);
    if (is_on_a_silent_node(gang))
        sched->preemption.not_before = sched->now + RESTORED_PATIENCE_MS;
    ask_init(&ask, sched, gang);
    VEC_EACH (role, &gang->roles)
        vacate_role(sched, &ask, role);
    ask_clear(&ask);
    role_sizes_clear(&gang->attempt.recalled_seats);
}
