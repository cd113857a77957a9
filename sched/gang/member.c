/* member.c - passes the seat between a member and its pod. The new seat is taken before the old one
 * is given up, so no waiting gang can slip in between. */
#include "sched/gang/member.h"

#include "base/atom.h"
#include "base/text.h"
#include "sched/gang/notices.h"
#include "sched/gang/seat.h"
#include "sched/inventory/space.h"
#include "sched/usage/accrual.h"

struct member *member_find(const struct gang *gang, const char *role, uint32_t index)
{
    VEC_EACH (each, &gang->roles) {
        if (each->members && index >= each->first && index - each->first < each->count &&
            text_equal(each->name, role))
            return &each->members[index - each->first];
    }
    return NULL;
}

bool member_is_required(const struct member *member)
{
    return member < member->role->members + member->role->required;
}

struct seat *member_seat(struct member *member)
{
    if (member->seat.booking.shape)
        return &member->seat;
    return member->pod && member->pod->seat.booking.shape ? &member->pod->seat : NULL;
}

struct pod *member_working_pod(const struct member *member)
{
    struct pod *pod = member->pod;

    return pod && pod->state == POD_LIVE && !pod->dismissed && !pod->terminating ? pod : NULL;
}

enum member_state member_state(const struct member *member)
{
    const struct pod *pod = member->pod;

    if (member->fate == FATE_DONE)
        return MEMBER_DONE;
    if (member->fate == FATE_LEAVING)
        return MEMBER_LEAVING;
    if (member->seat.booking.shape)
        return member->seat.booking.node ? MEMBER_SEATED : MEMBER_VACANT;
    if (pod && pod->seat.booking.shape)
        return MEMBER_SEATED;
    /* An adopted pod that is not bound yet is some other scheduler's to place. */
    return member_working_pod(member) && pod->gang->launch == LAUNCH_OWN ? MEMBER_SEATED
                                                                         : MEMBER_OPEN;
}

/* Forgets the oldest that is not barred, or at the second limit the oldest of all. */
static void make_room_to_avoid(struct gang_setbacks *setbacks)
{
    size_t oldest = 0;

    while (oldest < setbacks->avoided.len && setbacks->avoided.items[oldest].barred_until)
        oldest++;
    if (oldest == setbacks->avoided.len && oldest < BARRED_MAX)
        return;
    oldest %= setbacks->avoided.len;
    atom_release(setbacks->avoided.items[oldest].node);
    VEC_REMOVE(&setbacks->avoided, oldest);
}

struct avoided *gang_avoid(struct gang *gang, const char *node)
{
    VEC_EACH (avoided, &gang->setbacks.avoided) {
        if (text_equal(avoided->node, node)) {
            avoided->until = 0;
            return avoided;
        }
    }
    if (gang->setbacks.avoided.len >= AVOIDED_MAX)
        make_room_to_avoid(&gang->setbacks);
    VEC_PUSH(&gang->setbacks.avoided, (struct avoided){.node = atom_get(node)});
    return &VEC_LAST(&gang->setbacks.avoided);
}

static void count_unseen(const struct seat *seat, int change)
{
    if (seat->gang->launch != LAUNCH_GATED)
        resource_quotas_count(&seat->gang->space->quotas, seat->booking.shape, PODS_UNSEEN, change);
}

void member_release(struct sched *sched, struct member *member, const struct seat *heir)
{
    struct seat *seat = &member->seat;

    member_unmark(member, FATE_MOVING);
    if (!seat->booking.shape)
        return;
    count_unseen(seat, -1);
    if (!heir)
        note_space_eased(sched, seat->gang->space);
    seat_leave(sched, seat, heir);
}

static void take_seat(struct sched *sched, struct gang *gang, struct member *member,
                      struct node *node)
{
    member->seat.gang = gang;
    seat_take(sched, &member->seat, node, member->role->shape, &member->role->labels,
              gang->charge.account);
    count_unseen(&member->seat, 1);
    member_unmark(member, FATE_LOST);
}

void member_take_vacancy(struct sched *sched, struct gang *gang, struct member *member,
                         const struct resources *cost)
{
    member->seat.gang = gang;
    seat_take_quota(sched, &member->seat, member->role->shape, gang->charge.account, cost);
    count_unseen(&member->seat, 1);
    member_unmark(member, FATE_LOST);
}

/* Passes the member's seat on to its pod, if that can use it. */
static void seat_pod(struct sched *sched, struct member *member)
{
    struct pod *pod = member->pod;
    const struct node *node = member->seat.booking.node;

    if (!pod || pod->state != POD_LIVE || pod->dismissed)
        return;
    if (node && !pod->node && !pod->planned && !pod->terminating) {
        pod->planned = atom_hold(node->spec.name);
        if (!pod->gated)
            notify_wake(sched, pod->uid, pod->space->name, pod->name);
    }

    /* A pod that comes with a seat, from a member that is no more, leaves this one free. */
    const struct seat *heir = pod->seat.booking.shape ? NULL : &pod->seat;

    pod_reseat(sched, pod);
    if (!pod->seat.booking.shape)
        return;

    bool had_devices = member->seat.booking.holder != NULL;

    member_release(sched, member, heir);
    member_unmark(member, FATE_LOST);
    if (had_devices)
        seat_choose_devices_again(sched, &pod->seat);
}

void member_assign(struct sched *sched, struct gang *gang, struct member *member, struct node *node)
{
    member_release(sched, member, NULL);
    take_seat(sched, gang, member, node);
    seat_pod(sched, member);
    gang_announce(sched, gang);
}

void member_pass_seat(struct sched *sched, struct gang *gang, struct member *from,
                      struct member *to)
{
    const struct seat *seat = &from->seat;

    if (seat->booking.node)
        member_assign(sched, gang, to, seat->booking.node);
    else
        member_take_vacancy(sched, gang, to, &seat->cost);
    to->fate = from->fate == FATE_MOVING ? FATE_MOVING : FATE_NONE;
    member_release(sched, from, member_seat(to));
}

void role_gather_seats(struct sched *sched, struct gang *gang, struct role *role)
{
    struct member *open = role->members;

    if (gang->launch == LAUNCH_OWN || role->required == role->count)
        return;
    MEMBERS_EACH (member, role) {
        if (!member->seat.booking.shape)
            continue;
        while (open < member && member_state(open) != MEMBER_OPEN)
            open++;
        if (open < member)
            member_pass_seat(sched, gang, member, open);
    }
}

static bool may_link(const struct pod *pod, struct member *member)
{
    const struct gang *gang = pod->gang;

    if (gang->launch != LAUNCH_OWN)
        return !member->pod || (!member_working_pod(member) && pod->state == POD_LIVE &&
                                !pod->terminating && !member->pod->seat.booking.shape);
    /* An unbound pod with no seat waiting for it is a late report from a plan that has been given
     * up. */
    bool expected =
        member->seat.booking.shape || gang->attempt.recall == RECALL_RESTORING || pod->node;

    return !member->pod && pod->attempt == gang->attempt.number &&
           (expected || pod->state != POD_LIVE);
}

void pod_link(struct sched *sched, struct pod *pod)
{
    struct member *member = pod->member;

    if (!member && pod->gang && !pod->dismissed) {
        member = member_find(pod->gang, pod->role, pod->index);
        if (member && !may_link(pod, member))
            member = NULL;
    }
    if (member && !pod->member) {
        if (member->pod)
            pod_unlink(sched, member->pod, NULL);
        member->pod = pod;
        pod->member = member;
    }
    if (member && pod->state == POD_DONE && !pod->dismissed) {
        member->fate = FATE_DONE;
        member_release(sched, member, NULL);
    }
    if (member) {
        member->has_joined |= pod->node != NULL;
        seat_pod(sched, member);
    }
    if (member && pod->evicted && !pod->dismissed && pod_is_running(pod)) {
        member->fate = FATE_LEAVING;
        pod->dismissed = true;
    }
    pod_reseat(sched, pod);
}

static void call_off_binding(struct sched *sched, struct pod *pod, const char *why)
{
    if (pod->arrived && !pod->node && pod->binding != BINDING_SENT && why)
        notify_refusal(sched, pod, why);
    pod->arrived = false;
    pod->bind_by = pod->refused_at = pod->remind_at = pod->turn_by = 0;
    pod->awaits_its_turn = false;
    pod->refusal = NEWS_NONE;
    pod->was_tried_early |= !pod->gated;
    if (pod->gang->launch != LAUNCH_OWN && pod->binding == BINDING_NONE)
        atom_replace(&pod->planned, NULL);
}

void pod_unlink(struct sched *sched, struct pod *pod, const char *why)
{
    struct member *member = pod->member;

    if (!member)
        return;
    member->pod = NULL;
    member_unmark(member, FATE_LEAVING);
    pod->member = NULL;
    call_off_binding(sched, pod, why);
    pod_reseat(sched, pod);
}

void pod_dismiss(struct sched *sched, struct pod *pod, const char *why)
{
    /* A pod that can wait needs only a new plan. */
    pod->dismissed = pod->gang->launch == LAUNCH_OWN || pod->node || pod->binding != BINDING_NONE;
    call_off_binding(sched, pod, why);
    pod_reseat(sched, pod);
    gang_touch(sched, pod->gang);
    gang_announce(sched, pod->gang);
}

bool pod_is_wanted(const struct pod *pod)
{
    const struct gang *gang = pod->gang;

    if (!gang || gang->presence != GANG_KNOWN)
        return !gang || gang->presence == GANG_UNSEEN;
    if (gang->phase == GANG_FINISHED)
        return true;
    if (pod->dismissed)
        return false;
    return pod->member || (gang->launch != LAUNCH_OWN && (!pod->node || pod->state != POD_LIVE));
}

static const char *node_taken_by(const struct pod *pod)
{
    if (pod->state != POD_LIVE)
        return NULL;
    if (pod->node)
        return pod->node;
    if (pod->binding != BINDING_NONE)
        return pod->planned;
    if (!pod->gang)
        return pod->nominated;
    if (pod->gang->presence != GANG_KNOWN)
        return pod->gang->presence == GANG_DROPPED ? NULL : pod->planned;
    return pod->member && !pod->dismissed ? pod->planned : NULL;
}

/* The role's shape still has the rules between members, which are taken off the pods. Only the
 * pod's names its ephemeral claims. */
static const struct pod_shape *shape_taken_by(const struct pod *pod)
{
    const struct pod_shape *planned = pod->member ? pod->member->role->shape : NULL;

    if (planned && shapes_take_same_room(planned, pod->shape) && !shape_has_unnamed_claims(planned))
        return planned;
    return pod->shape;
}

/* Whether its role has its minimum without it. */
static bool has_stand_ins(const struct member *member)
{
    uint32_t others = 0;

    MEMBERS_EACH (other, member->role) {
        others += other != member && member_state(other) == MEMBER_SEATED;
        if (others == member->role->required)
            return true;
    }
    return false;
}

/* Lets a member that is to run again keep what its pod had. Returns its seat. */
static const struct seat *hand_back(struct sched *sched, struct pod *pod, const struct seat *old)
{
    struct member *member = pod->member;

    if (!member || member->fate == FATE_DONE || member->fate == FATE_LEAVING ||
        member->seat.booking.shape)
        return NULL;
    /* The next pod of an array waits its turn. */
    if (pod->gang->terms.is_array && has_stand_ins(member))
        return NULL;
    member->fate = FATE_LOST;
    if (!pod->gang->charge.account || !member->role->shape ||
        !shapes_take_same_room(member->role->shape, old->booking.shape))
        return NULL;
    take_seat(sched, pod->gang, member, old->booking.node);
    if (!old->booking.node->present && old->account)
        seat_set_cost(sched, &member->seat, &old->cost);
    if (pod->state == POD_FAILED && !pod->dismissed && !pod->terminating)
        gang_avoid(pod->gang, old->booking.node->spec.name);
    if (pod->gang->setbacks.avoided.len)
        member->fate = FATE_MOVING;
    return &member->seat;
}

void member_leave_pod(struct sched *sched, struct member *member)
{
    struct pod *pod = member->pod;

    if (hand_back(sched, pod, &pod->seat)) {
        seat_vacate(sched, &member->seat);
        member_unmark(member, FATE_MOVING);
    }
    gang_avoid(pod->gang, pod->node);
}

static void give_seat(struct sched *sched, struct pod *pod, struct node *node,
                      const struct pod_shape *shape, struct account *account)
{
    struct seat *seat = &pod->seat;
    struct seat next = {.gang = pod->gang,
                        .of_pod = true,
                        .booking = {.leaving = pod->terminating, .pod = pod->uid}};
    const struct seat *earlier = pod->member ? member_seat(pod->member) : seat;

    /* The new seat is taken first, so that only a real difference wakes anybody. */
    seat_take(sched, &next, node, shape, &pod->labels, account);

    bool expected = seats_take_same_room(earlier, &next);

    pod->has_grown_dearer |= !expected && earlier && earlier->booking.shape && next.booking.holder;

    seat_leave(sched, seat, &next);
    seat_move(sched, seat, &next);
    if (!expected && (booking_is_short(&seat->booking, true) || shape->ports.len))
        note_node_disturbed(sched, node);
    waitlist_tick(&sched->tree->wakeups, &sched->moved);
    accrual_note_pod(sched, pod);
}

void pod_reseat(struct sched *sched, struct pod *pod)
{
    /* If kube-scheduler has rejected the pod since, the binding was not written. */
    if (pod->binding == BINDING_UNSURE && pod->unschedulable && !pod->member) {
        pod->binding = BINDING_NONE;
        atom_replace(&pod->planned, NULL);
    }

    struct seat *seat = &pod->seat;
    const char *node = node_taken_by(pod);
    const struct pod_shape *shape = shape_taken_by(pod);
    struct account *account = pod->stranded ? NULL : seat->account;

    if (!node) {
        if (seat->booking.shape) {
            sched->fit_epoch += !pod->member;
            seat_leave(sched, seat, hand_back(sched, pod, seat));
        }
        return;
    }
    /* A pod stays charged where it began, unless it turns out to be another gang's. */
    if (pod->gang && (!account || seat->gang != pod->gang))
        account = pod->gang->charge.account;
    seat->booking.leaving = pod->terminating;
    if (seat->booking.shape != shape || seat->booking.node->spec.name != node ||
        seat->account != account || seat->gang != pod->gang)
        give_seat(sched, pod, cluster_name_node(sched->cluster, node), shape, account);
}
