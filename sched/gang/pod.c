/* pod.c - owns each struct pod, in a gang or not. Reports may come late or out of order: a pod that
 * is known to be bound, terminating or ended stays so. */
#include "sched/gang/pod.h"
#include "base/atom.h"
#include "base/text.h"
#include "sched/gang/clock.h"
#include "sched/gang/gang.h"
#include "sched/gang/member.h"
#include "sched/gang/notices.h"
#include "sched/inventory/space.h"
#include "sched/launch/progress.h"
#include "sched/launch/verbs.h"
#include "sched/rehearsal/rehearsal.h"
#include "sched/usage/accrual.h"

static void count_in_space(const struct pod *pod, int change)
{
    if (pod->shape && pod->state == POD_LIVE && !pod->stranded)
        resource_quotas_count(&pod->space->quotas, pod->shape, pod->counted_as, change);
}

static struct pod *pod_create(struct sched *sched, const struct pod_spec *spec)
{
    struct pod *pod = xcalloc(1, sizeof(*pod));

    pod->uid = strmap_put(&sched->pods, spec->uid, pod);
    pod->name = xstrdup(spec->name);
    pod->space = space_get(sched, spec->namespace);
    accrual_note_new_pod(sched, pod, spec);
    return pod;
}

/* Returns the gang, for the caller to mark, or NULL. */
static struct gang *leave_gang(struct sched *sched, struct pod *pod)
{
    struct gang *gang = pod->gang;

    if (!gang)
        return NULL;
    if (pod->member)
        gang_announce(sched, gang);
    pod_unlink(sched, pod, "the pod has left its gang");
    accrual_note_departure(sched, pod);
    list_remove(&pod->in_gang);
    atom_replace(&pod->role, NULL);
    pod->gang = NULL;
    pod->dismissed = false;
    return gang;
}

static void update_gang(struct sched *sched, struct pod *pod, const struct pod_spec *spec)
{
    if (pod->gang && text_equal(pod->gang->uid, spec->gang) && text_equal(pod->role, spec->role) &&
        pod->index == spec->index && pod->attempt == spec->attempt)
        return;
    if (pod->gang)
        gang_touch(sched, leave_gang(sched, pod));
    if (!spec->gang || pod->stranded)
        return;
    pod->gang = gang_get(sched, spec->gang);
    list_append(&pod->gang->pods, &pod->in_gang);
    pod->role = atom_get(spec->role);
    pod->index = spec->index;
    pod->attempt = spec->attempt;
}

/* Affinity reads a pod's labels, and spread does not count one that is terminating. */
static bool changes_for_neighbours(const struct pod *pod, const struct pod_spec *spec)
{
    return pod->seat.booking.node &&
           ((spec->terminating && !pod->terminating) ||
            !labels_equal(&pod->labels, spec->labels ? spec->labels : &no_labels));
}

/* A report can be older than a binding that muster has made, or than an earlier report. A pod never
 * leaves its node or comes back to life, so those facts are kept. */
static void update_facts(struct pod *pod, const struct pod_spec *spec)
{
    const struct pod_shape *old_shape = pod->shape;

    pod->shape = shape_hold(spec->shape);
    shape_release(old_shape);
    labels_copy(&pod->labels, spec->labels ? spec->labels : &no_labels);
    if (spec->state != POD_LIVE)
        pod->state = spec->state;
    pod->terminating |= spec->terminating;
    pod->gated = spec->gated;
    pod->awaits_volumes |= spec->awaits_volumes;
    pod->irreplaceable |= spec->irreplaceable;
    pod->evicted |= spec->evicted;
    pod->started_at = MAX(pod->started_at, spec->started_at);
    pod->ended_at = MAX(pod->ended_at, spec->ended_at);
    pod->gone_by = MAX(pod->gone_by, spec->gone_by);
    pod->deleted_at = MAX(pod->deleted_at, spec->deleted_at);
    pod->grace = MAX(pod->grace, spec->grace);
    atom_replace(&pod->nominated, spec->nominated);
    if (spec->node) {
        atom_replace(&pod->node, spec->node);
        pod->binding = BINDING_NONE;
    }

    if (spec->pinned && spec->gang && pod->binding == BINDING_NONE)
        atom_replace(&pod->planned, spec->pinned);
    pod->was_tried_early |= !pod->planned && !pod->gated;
    if (text_equal(pod->unschedulable, spec->unschedulable))
        return;
    pod->refusal = pod->planned ? NEWS_FRESH : NEWS_NONE;
    free(pod->unschedulable);
    pod->unschedulable = xstrdup(spec->unschedulable);
}

static void note_checkpoint(struct sched *sched, struct pod *pod, int64_t time)
{
    pod->checkpointed_at = time;
    if (!pod->gang)
        return;
    pod->gang->pods_report = true;
    gang_touch(sched, pod->gang);
}

void sched_put_pod(struct sched *sched, const struct pod_spec *spec)
{
    struct pod *pod = strmap_get(&sched->pods, spec->uid);
    enum progress before = pod ? pod_progress(pod) : new_pod_progress(sched, spec);

    if (!pod)
        pod = pod_create(sched, spec);

    const struct gang *gang = pod->gang;
    const struct node *seated_on = pod->seat.booking.node;
    bool was_live = pod->shape && pod->state == POD_LIVE;
    bool ran = pod_is_running(pod);
    bool had_ended = pod->shape && pod->state != POD_LIVE;

    if (changes_for_neighbours(pod, spec)) {
        waitlist_tick(&sched->tree->wakeups, &sched->moved);
        sched->epoch++;
    }
    count_in_space(pod, -1);
    update_gang(sched, pod, spec);
    update_facts(pod, spec);
    if (spec->checkpointed_at != pod->checkpointed_at ||
        (spec->checkpointed_at && pod->gang != gang))
        note_checkpoint(sched, pod, spec->checkpointed_at);
    /* Rehearsals leave out the pods of gangs, as those will end. One that waits for admission will
     * not. */
    pod->counted_as = spec->gang && (pod->node || spec->pinned) ? PODS_OF_GANGS : PODS_OF_OTHERS;
    count_in_space(pod, 1);
    if (pod->gang && pod->state != POD_LIVE && !had_ended)
        clock_note_end(sched, pod);
    accrual_note_pod(sched, pod);
    pod_link(sched, pod);

    if (was_live && pod->state != POD_LIVE)
        note_space_eased(sched, pod->space);
    if (pod->node)
        forget_turned_away(sched, pod->uid);
    if (seated_on && pod->seat.booking.node && pod->seat.booking.node != seated_on)
        before = PROGRESS_ASTRAY;
    if (gang && gang == pod->gang && !pod_is_stuck(pod) &&
        wind_down_is_routine(gang, ran, pod_is_running(pod)))
        list_if_pod_stops(sched, pod);
    else
        progress_note(sched, pod, before);
}

/* The pod takes its times with it. */
static void note_vanishing(struct sched *sched, const struct pod *pod)
{
    if (pod->gang && pod->started_at && gang_is_admitted(pod->gang))
        clock_store_now(sched, pod->gang);
}

void sched_drop_ended_pod(struct sched *sched, const char *uid)
{
    struct pod *pod = strmap_get(&sched->pods, uid);

    forget_turned_away(sched, uid);
    if (!pod)
        return;

    bool ran = pod_is_running(pod);

    count_in_space(pod, -1);
    if (pod->state == POD_LIVE) {
        note_space_eased(sched, pod->space);
        pod->state = POD_FAILED;
    }
    pod->terminating = true;
    pod_reseat(sched, pod);

    struct gang *gang = leave_gang(sched, pod);

    if (gang && !wind_down_is_routine(gang, ran, false))
        gang_touch(sched, gang);

    free(pod->name);
    space_release(sched, pod->space);
    shape_release(pod->shape);
    labels_clear(&pod->labels);
    free(pod->unschedulable);
    ATOMS_RELEASE(pod->node, pod->planned, pod->nominated);
    strmap_remove(&sched->pods, pod->uid);
    free(pod);
}

void sched_drop_pod(struct sched *sched, const char *uid)
{
    const struct pod *pod = strmap_get(&sched->pods, uid);

    if (pod)
        note_vanishing(sched, pod);
    sched_drop_ended_pod(sched, uid);
}

bool pod_may_be_stranded(const struct pod *pod)
{
    const struct gang *gang = pod->gang;

    return gang->presence != GANG_KNOWN || gang->phase == GANG_FINISHED ||
           gang->terms.never_victim || (!pod->irreplaceable && !gang->terms.runs_once);
}

/* Before a restart its member may have had the quota already, and given it up. The gang's memory
 * says. */
void pod_strand(struct sched *sched, struct pod *pod)
{
    struct member *member = pod->member;

    if (member && pod->gang->attempt.recall != RECALL_RESTORING) {
        member_leave_pod(sched, member);
        note_vanishing(sched, pod);
    } else if (member && member->has_joined && member_is_required(member)) {
        member->fate = FATE_LOST;
    }
    /* Kubernetes too stops counting it against ResourceQuotas. */
    count_in_space(pod, -1);
    note_space_eased(sched, pod->space);
    pod->stranded = true;
    gang_announce(sched, leave_gang(sched, pod));
    pod_reseat(sched, pod);
}

bool sched_pod_is_stranded(const struct sched *sched, const char *uid)
{
    const struct pod *pod = strmap_get(&sched->pods, uid);

    return pod && (pod->stranded || (!pod->gang && pod_is_stuck(pod) && !pod->irreplaceable));
}

const char *sched_pod_node(const struct sched *sched, const char *uid)
{
    const struct pod *pod = strmap_get(&sched->pods, uid);

    if (!pod)
        return NULL;
    return pod->node || !pod->seat.booking.node ? pod->node : pod->planned;
}

bool sched_pod_wanted(const struct sched *sched, const char *uid)
{
    const struct pod *pod = strmap_get(&sched->pods, uid);

    return !pod || pod_is_wanted(pod);
}

bool sched_all_pods_wanted(const struct sched *sched, const char *gang_uid)
{
    const struct gang *gang = strmap_get(&sched->gangs, gang_uid);

    if (!gang)
        return true;
    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (!pod_is_wanted(pod))
            return false;
    }
    return true;
}
