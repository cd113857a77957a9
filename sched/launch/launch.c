/* launch.c - checks an admitted gang's plan against the nodes, opens its barrier, repeats bindings
 * whose result is unknown, and keeps its deadlines. */
#include "sched/launch/launch.h"

#include <inttypes.h>

#include "cluster/devices/holder.h"
#include "cluster/fit.h"
#include "cluster/mounts.h"
#include "sched/gang/clock.h"
#include "sched/gang/gang.h"
#include "sched/gang/member.h"
#include "sched/gang/notices.h"
#include "sched/gang/recall.h"
#include "sched/gang/seat.h"
#include "sched/launch/attempt.h"
#include "sched/launch/refusals.h"
#include "sched/launch/repair.h"

#define BIND_RETRY_DELAY 500
#define TURN_PATIENCE_MS (10 * SECOND_MS)

static bool is_bound(const struct member *member)
{
    const struct pod *pod = member->pod;

    return member->fate == FATE_DONE || (pod && pod->node && !pod->dismissed);
}

/* Its pod, if that is live, has its seat and is not bound yet. */
static struct pod *unbound_pod(const struct member *member)
{
    struct pod *pod = member_working_pod(member);

    return pod && !pod->node && pod->seat.booking.node ? pod : NULL;
}

static bool passes_a_maximum(const struct gang *gang, const struct seat *seat, bool of_gpus)
{
    VEC_EACH (entry, &seat->cost) {
        const struct meter *meter = account_tightest(gang->charge.account, entry->id);

        if (entry->amount > 0 && meter && meter_headroom(meter, entry->id, false) < 0 &&
            (!of_gpus || resource_is_gpu(entry->id) || resource_is_physical_gpu(entry->id)))
            return true;
    }
    return false;
}

/* A pod can be larger than its dry run was, as when a webhook or a claim's template has changed
 * since. */
static bool has_outgrown_plan(const struct gang *gang, const struct pod *pod)
{
    const struct pod_shape *planned = pod->member->role->shape;
    const struct seat *seat = &pod->seat;

    if (planned && resources_first_short(&planned->request, &pod->shape->request))
        return booking_is_short(&seat->booking, false) || passes_a_maximum(gang, seat, false);
    /* A replacement has its quota already, even under a maximum that has been lowered. */
    return seat->booking.holder && !booking_floats(&seat->booking) &&
           (pod->has_grown_dearer || !pod->member->has_joined) &&
           passes_a_maximum(gang, seat, true);
}

static bool port_is_taken(const struct seat *seat)
{
    const struct node *node = seat->booking.node;

    if (!seat->booking.shape->ports.len)
        return false;
    SEATS_EACH (other, node) {
        if (other != seat && !other->booking.reservation &&
            shapes_clash_on_port(seat->booking.shape, other->booking.shape))
            return true;
    }
    return false;
}

/* The rules are the role's, since a pinned pod is reported without its own. */
static bool seat_is_broken(struct sched *sched, const struct role *role, const struct seat *seat)
{
    const struct node *node = seat->booking.node;
    enum refusal refusal =
        role->shape ? eligibility_check(eligibility_get(sched->cluster, role->shape), node)
                    : REFUSAL_NONE;

    /* Devices that are allocated stay the pod's, whatever becomes of their slice or its template.
     */
    if (refusal == REFUSAL_NO_DEVICE && seat->of_pod && !booking_floats(&seat->booking))
        return false;
    if (refusal)
        return true;
    return !node->present || booking_is_overcommitted(&seat->booking, false) ||
           port_is_taken(seat) ||
           (role->shape && mounts_out_of_reach(&sched->cluster->storage, role->shape, node));
}

/* Once there is a pod, kube-scheduler has the last word on its devices. They are sought for one
 * member after another, so a new plan may fall short as well, and the next then waits a moment. */
static bool has_lost_devices(struct sched *sched, struct gang *gang, const struct seat *seat,
                             bool may_replan)
{
    if (!booking_lacks_devices(&seat->booking))
        return false;
    gang->attempt.devices_lost_in = sched->runs;
    if (!may_replan)
        gang_wake_at(sched, gang, sched->now + SECOND_MS);
    return may_replan;
}

/* The pod that is to choose its devices first may never come. */
static void watch_turn(struct sched *sched, struct gang *gang, struct pod *pod)
{
    if (!pod->turn_by)
        pod->turn_by = sched->now + TURN_PATIENCE_MS;
    if (sched->now < pod->turn_by) {
        gang_wake_at(sched, gang, pod->turn_by);
        return;
    }
    pod->awaits_its_turn = false;
    pod->seat.booking.is_allocating = true;
    notify_wake(sched, pod->uid, pod->space->name, pod->name);
}

/* Gives up the seats that can no longer be bound. A pin cannot be changed, so the pod goes too. */
static void check_plan(struct sched *sched, struct gang *gang)
{
    bool may_replan = gang->attempt.devices_lost_in != sched->runs;

    GANG_MEMBERS_EACH (member, gang) {
        struct pod *pod = unbound_pod(member);

        if (pod && pod->awaits_its_turn)
            watch_turn(sched, gang, pod);
        if (pod && pod->binding == BINDING_NONE && !has_outgrown_plan(gang, pod) &&
            seat_is_broken(sched, member->role, &pod->seat))
            pod_dismiss(sched, pod, "its node can no longer take it");
        if (member->seat.booking.node &&
            (seat_is_broken(sched, member->role, &member->seat) ||
             has_lost_devices(sched, gang, &member->seat, may_replan))) {
            seat_vacate(sched, &member->seat);
            member_unmark(member, FATE_MOVING);
            gang_announce(sched, gang);
        }
    }
}

static bool may_bind(const struct gang *gang, const struct member *member)
{
    const struct pod *pod = unbound_pod(member);

    /* What its devices cost is known only once the watch has shown their allocation. */
    return pod && pod->arrived && !booking_floats(&pod->seat.booking) &&
           !has_outgrown_plan(gang, pod);
}

/* A bound member shows that binding began, even if it did before a restart. */
static bool stage_may_commit(const struct gang *gang, uint32_t stage)
{
    bool all_arrived = true;

    VEC_EACH (role, &gang->roles) {
        if (role->stage != stage)
            continue;
        MEMBERS_EACH (member, role) {
            if (is_bound(member) && member_working_pod(member))
                return true;
            all_arrived &=
                !member_is_required(member) || member->fate == FATE_DONE || may_bind(gang, member);
        }
    }
    return all_arrived;
}

static void bind_member(struct sched *sched, struct gang *gang, struct pod *pod)
{
    if (pod->binding == BINDING_UNSURE && !pod->bind_again_at)
        pod->bind_again_at = sched->now + BIND_RETRY_DELAY;
    if (pod->binding == BINDING_UNSURE && sched->now < pod->bind_again_at) {
        gang_wake_at(sched, gang, pod->bind_again_at);
    } else if (pod->binding != BINDING_SENT) {
        pod->binding = BINDING_SENT;
        pod->bind_again_at = 0;
        notify_bind(sched, pod, pod->planned);
    }
}

void launch_bind_arrivals(struct sched *sched)
{
    LIST_EACH (gang, &sched->lists.binding, struct gang, links.binding) {
        list_remove(&gang->links.binding);
        GANG_MEMBERS_EACH (member, gang) {
            if (member->role->committed && may_bind(gang, member))
                bind_member(sched, gang, member->pod);
        }
    }
}

static void count_due(const struct gang *gang, struct role *role)
{
    role->arrivals_due = role->bindings_due = 0;
    for (const struct member *member = role->members; member < role->members + role->required;
         member++) {
        role->arrivals_due += !is_bound(member) && !may_bind(gang, member);
        role->bindings_due += !is_bound(member);
    }
}

static void commit_stages(struct sched *sched, struct gang *gang)
{
    VEC_EACH (role, &gang->roles) {
        role->committed = role->committed || stage_may_commit(gang, role->stage);
        count_due(gang, role);
    }
    list_append(&sched->lists.binding, &gang->links.binding);
}

static uint32_t first_stage(const struct gang *gang)
{
    uint32_t stage = UINT32_MAX;

    VEC_EACH (role, &gang->roles)
        stage = MIN(stage, role->stage);
    return stage;
}

/* The required member of the first stage that best shows what holds the launch up, or NULL. */
static const struct member *laggard(const struct gang *gang)
{
    const struct member *found = NULL;
    uint32_t stage = first_stage(gang);
    int worst = 0;

    VEC_EACH (role, &gang->roles) {
        for (uint32_t i = 0; role->stage == stage && i < role->required; i++) {
            const struct member *member = &role->members[i];
            const struct pod *pod = unbound_pod(member);
            int lag = !is_bound(member);

            if (lag && !may_bind(gang, member))
                lag += 1 + (pod && (pod->unschedulable || pod->arrived));
            if (lag > worst) {
                worst = lag;
                found = member;
            }
        }
    }
    return found;
}

static void describe_laggard(struct buffer *out, const struct gang *gang,
                             const struct member *member)
{
    const struct pod *pod = unbound_pod(member);
    const struct role *role = member->role;

    if (!pod) {
        buffer_printf(out, "%s %" PRIu32 " had no pod", role->name,
                      role->first + (uint32_t)(member - role->members));
        return;
    }
    buffer_printf(out, "pod %s ", pod->name);
    if (has_outgrown_plan(gang, pod))
        buffer_puts(out, "asks for more than its dry run did, and does not fit");
    else if (pod->arrived)
        buffer_printf(out, "could not be bound to %s", pod->planned);
    else if (pod->unschedulable)
        buffer_printf(out, "was refused by kube-scheduler on %s: %s", pod->planned,
                      pod->unschedulable);
    else
        buffer_puts(out, "was not offered by kube-scheduler; is it running?");
}

static void time_out(struct sched *sched, struct gang *gang, const struct member *late)
{
    struct buffer why = {0};

    buffer_puts(&why, "the launch timed out after ");
    duration_format(&why, (sched->now - gang->attempt.launch_began) / SECOND_MS * SECOND_MS);
    buffer_puts(&why, ": ");
    describe_laggard(&why, gang, late);
    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (pod->member && unbound_pod(pod->member) && !pod->arrived)
            gang_avoid(gang, pod->planned);
    }
    attempt_fail(sched, gang, SETBACK_LAUNCH_FAILED, buffer_text(&why));
    buffer_clear(&why);
}

static int64_t launch_allowance(const struct sched *sched, const struct gang *gang)
{
    int64_t allowance = sched->options.launch_timeout;

    VEC_EACH (role, &gang->roles)
        allowance += sched->options.launch_per_member * role->count;
    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (pod->awaits_volumes)
            return allowance + sched->options.volume_timeout;
    }
    return allowance;
}

static void watch_launch(struct sched *sched, struct gang *gang)
{
    const struct member *late = laggard(gang);
    int64_t deadline = gang->attempt.launch_began + launch_allowance(sched, gang);

    if (!late) {
        attempt_run(sched, gang);
    } else if (gang->attempt.deferred) {
        return;
    } else if (sched->now >= deadline) {
        time_out(sched, gang, late);
    } else {
        gang_wake_at(sched, gang, deadline);
    }
}

/* A pod that joins a running gang and is not bound in time makes way for one on another node. */
static void watch_joiners(struct sched *sched, struct gang *gang)
{
    int64_t allowance = launch_allowance(sched, gang);

    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (!pod->member || !unbound_pod(pod->member) || pod->binding == BINDING_SENT ||
            (!pod->member->role->committed && !pod->unschedulable))
            continue;
        if (!pod->bind_by)
            pod->bind_by = sched->now + allowance;
        if (sched->now < pod->bind_by) {
            gang_wake_at(sched, gang, pod->bind_by);
            continue;
        }
        gang_avoid(gang, pod->planned);
        pod_dismiss(sched, pod, "it was not bound in time");
    }
}

/* Pods have fixed names, so those of a restarted gang wait until the old ones are gone. */
static bool still_clearing(struct sched *sched, struct gang *gang)
{
    bool was_clearing = gang->attempt.clearing;

    gang->attempt.clearing = false;
    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (gang->launch != LAUNCH_OWN ? pod->dismissed && pod->state == POD_LIVE
                                       : pod->attempt != gang->attempt.number)
            gang->attempt.clearing = was_clearing;
    }
    if (was_clearing && !gang->attempt.clearing) {
        gang->attempt.launch_began = sched->now;
        gang_announce(sched, gang);
    }
    return gang->attempt.clearing;
}

static void watch_clearing(struct sched *sched, struct gang *gang)
{
    int64_t deadline = gang->attempt.launch_began + sched->options.replace_timeout;

    if (sched->now < deadline)
        gang_wake_at(sched, gang, deadline);
    else
        attempt_fail(sched, gang, SETBACK_MEMBER_LOST, "its old pods did not stop in time");
}

void sched_excuse_outage(struct sched *sched, int64_t ms)
{
    LIST_EACH (gang, &sched->lists.occupants, struct gang, links.occupant) {
        if (gang->phase == GANG_LAUNCHING && gang->attempt.launch_began)
            gang->attempt.launch_began += ms;
    }
}

/* A stuck pod that is still the gang's cannot be replaced, so the others would wait for ever. */
static bool gives_up_for_stuck_pod(struct sched *sched, struct gang *gang)
{
    const struct pod *pod = gang_stuck_pod(gang);

    if (!pod || (!gang->attempt.clearing && !(pod->member && member_is_required(pod->member))))
        return false;

    char *why = xasprintf("pod %s on %s was lost with its node", pod->name, pod->node);

    attempt_fail(sched, gang, SETBACK_MEMBER_LOST, why);
    free(why);
    return true;
}

void launch_advance(struct sched *sched, struct gang *gang)
{
    if (!gang->attempt.launch_began)
        gang->attempt.launch_began = sched->now;
    if (gives_up_for_stuck_pod(sched, gang))
        return;
    if (gang->attempt.recall == RECALL_CHARGED)
        recall_vacancies(sched, gang);
    clock_watch(sched, gang);
    if (still_clearing(sched, gang)) {
        watch_clearing(sched, gang);
        return;
    }
    check_plan(sched, gang);
    refusals_review(sched, gang);
    refusals_watch_bar(sched, gang);
    repair_gang(sched, gang);
    if (gang_is_admitted(gang))
        commit_stages(sched, gang);
    if (gang->phase == GANG_LAUNCHING)
        watch_launch(sched, gang);
    if (gang->phase == GANG_RUNNING)
        watch_joiners(sched, gang);
}
