/* gang.c - applies each new spec to its gang. A change that bears on admission takes the gang out
 * of its class, and the next run queues it again with the same age. */
#include "sched/gang/gang.h"

#include <assert.h>

#include "base/atom.h"
#include "base/text.h"
#include "sched/admission/waiting.h"
#include "sched/gang/member.h"
#include "sched/gang/notices.h"
#include "sched/gang/recall.h"
#include "sched/gang/roles.h"
#include "sched/gang/submission.h"
#include "sched/inventory/space.h"
#include "sched/launch/attempt.h"
#include "sched/scale_up/scale_up.h"
#include "sched/time/sequence.h"
#include "sched/usage/accrual.h"

struct gang *gang_get(struct sched *sched, const char *uid)
{
    struct gang *gang = strmap_get(&sched->gangs, uid);

    if (!gang) {
        gang = xcalloc(1, sizeof(*gang));
        gang->uid = strmap_put(&sched->gangs, uid, gang);
        gang->serial = ++sched->serials;
    }
    return gang;
}

void gang_destroy(struct sched *sched, struct gang *gang)
{
    assert(!gang->pods.len && !gang->wait.waiter.eqclass && !gang->wait.reservation &&
           !gang->charge.counted);
    accrual_clear(sched, gang);
    scale_up_forget(sched, gang);
    heap_remove(&sched->lists.timers, &gang->links.timer);
    list_remove(&gang->links.dirty);
    list_remove(&gang->links.changed);
    list_remove(&gang->links.occupant);
    list_remove(&gang->links.short_handed);
    list_remove(&gang->links.binding);
    list_remove(&gang->links.stopping);
    list_remove(&gang->links.backfilling);
    list_remove(&gang->links.timed);
    list_remove(&gang->links.repriced);
    list_remove(&gang->links.claimant);
    list_remove(&gang->links.unstored);
    list_remove(&gang->links.deferred);
    list_remove(&gang->links.movable);
    sequence_leave(sched, gang);
    atom_release(gang->terms.priority_class);
    waitlist_leave(&gang->links.tier);
    account_release(gang->charge.account);
    space_release(sched, gang->space);
    roles_clear(gang);
    submission_release(sched, gang->submission);
    gang_setbacks_clear(&gang->setbacks);
    role_sizes_clear(&gang->attempt.recalled_seats);
    atom_release(gang->kind);
    atom_release(gang->charge.queue_path);
    resources_clear(&gang->terms.objects);
    resources_clear(&gang->charge.unseen_objects);
    resources_clear(&gang->charge.used);
    free(gang->name);
    free(gang->not_ready);
    free(gang->charge.no_queue);

    if (gang->uid)
        strmap_remove(&sched->gangs, gang->uid);
    free(gang);
}

bool gang_has_shapes(const struct gang *gang)
{
    VEC_EACH (role, &gang->roles) {
        if (!role->shape)
            return false;
    }
    return true;
}

bool gang_has_running_pods(const struct gang *gang)
{
    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (pod_is_running(pod))
            return true;
    }
    return false;
}

const struct pod *gang_stuck_pod(const struct gang *gang)
{
    const struct pod *found = NULL;

    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (pod_is_stuck(pod) && (!found || (pod->member && member_is_required(pod->member))))
            found = pod;
    }
    return found;
}

bool gang_is_evictable(const struct gang *gang)
{
    return gang->terms.evictable ||
           (gang_policy(gang)->evictable_backfill && !gang->terms.last_victim);
}

bool gang_never_preempts(const struct gang *gang)
{
    return gang->terms.never_preempts || gang->setbacks.wasted_evictions >= WASTED_EVICTIONS_MAX;
}

bool gang_was_evicted(const struct gang *gang)
{
    return gang->setbacks.sent_back && gang->setbacks.last == SETBACK_PREEMPTED;
}

bool gang_is_moving(const struct gang *gang)
{
    return gang->wait.recalled && gang->wait.recalled->is_firm && gang_was_evicted(gang);
}

void gang_describe(struct buffer *out, const struct gang *gang)
{
    buffer_printf(out, "%s %s/%s", gang->kind ? gang->kind : "job", gang->space->name, gang->name);
}

static bool same_terms(const struct gang *gang, const struct gang_spec *spec)
{
    return gang->terms.asked_priority == spec->priority &&
           gang->terms.pods_priority == spec->pods_priority &&
           text_equal(gang->terms.priority_class, spec->priority_class) &&
           gang->terms.never_borrows == spec->never_borrows &&
           gang->terms.replaces == spec->replaces && gang->terms.is_array == spec->is_array &&
           gang->terms.queued_at == spec->queued_at && gang->terms.asked_runtime == spec->runtime &&
           gang->terms.place_at == spec->place_at &&
           gang->terms.asked_limit == spec->runtime_limit &&
           gang->terms.is_endless == spec->is_endless && gang->terms.evictable == spec->evictable &&
           gang->terms.never_preempts == spec->never_preempts &&
           gang->terms.last_victim == spec->last_victim &&
           resources_equal(&gang->terms.objects, spec->objects ? spec->objects : &no_resources);
}

static void set_terms(struct gang *gang, const struct gang_spec *spec)
{
    gang->terms.priority = gang->terms.asked_priority = spec->priority;
    gang->terms.pods_priority = spec->pods_priority;
    atom_replace(&gang->terms.priority_class, spec->priority_class);
    gang->terms.never_borrows = spec->never_borrows;
    gang->terms.replaces = spec->replaces;
    gang->terms.is_array = spec->is_array;
    gang->terms.queued_at = spec->queued_at;
    gang->terms.place_at = spec->place_at;
    gang->terms.runtime = gang->terms.asked_runtime = spec->runtime;
    gang->terms.asked_limit = spec->runtime_limit;
    gang->terms.is_endless = spec->is_endless;
    gang->terms.evictable = spec->evictable;
    gang->terms.never_preempts = spec->never_preempts;
    gang->terms.last_victim = spec->last_victim;
    resources_copy(&gang->terms.objects, spec->objects ? spec->objects : &no_resources);
}

static void set_identity(struct sched *sched, struct gang *gang, const struct gang_spec *spec)
{
    if (gang->space)
        return;
    gang->space = space_get(sched, spec->namespace);
    gang->name = xstrdup(spec->name);
    gang->kind = atom_get(spec->kind);
    gang->terms.never_victim = spec->never_victim;
    if (spec->pods_wait)
        gang->launch = spec->pods_come_later ? LAUNCH_GATED_LATER : LAUNCH_GATED;
}

static void update_spec(struct sched *sched, struct gang *gang, const struct gang_spec *spec)
{
    struct submission *submission = submission_get(sched, gang->space, spec);
    bool resubmitted = submission != gang->submission;
    bool terms = same_terms(gang, spec);
    bool roles = roles_match(gang, spec);

    if (resubmitted || !terms || !roles)
        waiting_withdraw(sched, gang);
    submission_release(sched, gang->submission);
    gang->submission = submission;
    gang->charge.needs_placing |= resubmitted;

    gang->terms.runs_once = spec->runs_once;
    gang->terms.movable = spec->movable;
    gang->terms.checkpoint_every = spec->checkpoint_every;
    gang->terms.checkpointed_at = spec->checkpointed_at;
    gang->terms.notice = spec->notice;
    gang->terms.winds_down = spec->winds_down;
    gang->terms.stores_requeues = spec->stores_requeues;
    if (!terms)
        set_terms(gang, spec);
    if (!roles)
        roles_replace(sched, gang, spec);
    if (!text_equal(gang->not_ready, spec->not_ready)) {
        free(gang->not_ready);
        gang->not_ready = xstrdup(spec->not_ready);
    }
}

struct gang *gang_create_detached(struct sched *sched, const struct gang_spec *spec)
{
    struct gang *gang = xcalloc(1, sizeof(*gang));

    gang->serial = UINT64_MAX;
    set_identity(sched, gang, spec);
    update_spec(sched, gang, spec);
    sequence_update(sched, gang, spec);
    return gang;
}

static void follow_intent(struct sched *sched, struct gang *gang, enum gang_intent intent)
{
    enum gang_phase resting = intent == GANG_PAUSE ? GANG_PAUSED : GANG_FINISHED;

    if (intent != GANG_RUN && gang->phase != resting) {
        waiting_end(sched, gang);
        attempt_end(sched, gang, resting, "its gang has stopped");
    } else if (intent == GANG_RUN && gang->phase != GANG_WAITING && !gang_is_admitted(gang)) {
        /* What follows an end is a new run. */
        if (gang->phase == GANG_FINISHED)
            gang->time = (struct time_limit){0};
        attempt_end(sched, gang, GANG_WAITING, NULL);
    }
}

void sched_put_gang(struct sched *sched, const struct gang_spec *spec)
{
    struct gang *gang = gang_get(sched, spec->uid);
    bool is_new = gang->presence != GANG_KNOWN;

    gang->presence = GANG_KNOWN;
    gang->owner = spec->owner;
    set_identity(sched, gang, spec);
    update_spec(sched, gang, spec);
    follow_intent(sched, gang, spec->intent);
    if (is_new)
        recall_past(sched, gang, spec);
    recall_attempt(sched, gang, spec);
    sequence_update(sched, gang, spec);
    gang_touch(sched, gang);
    gang_show(sched, gang);
    sched->epoch++;
}

void sched_drop_gang(struct sched *sched, const char *uid)
{
    struct gang *gang = strmap_get(&sched->gangs, uid);

    if (!gang || gang->presence != GANG_KNOWN)
        return;
    waiting_end(sched, gang);
    gang->presence = GANG_DROPPED;
    gang->attempt.recall = RECALL_OPEN;
    gang->owner = NULL;
    sequence_leave(sched, gang);
    attempt_end(sched, gang, GANG_PAUSED, "its gang has been deleted");
    list_remove(&gang->links.changed);
}
