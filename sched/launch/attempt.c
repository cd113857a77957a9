/* attempt.c - the changes of a gang's phase, and the back-off after a failure that was its own. */
#include "sched/launch/attempt.h"

#include "base/atom.h"
#include "sched/gang/clock.h"
#include "sched/gang/member.h"
#include "sched/gang/notices.h"
#include "sched/gang/roles.h"
#include "sched/gang/seat.h"
#include "sched/inventory/space.h"
#include "sched/preemption/deferral.h"
#include "sched/time/limit.h"

/* After running for this long, a gang's earlier failures no longer lengthen its back-off. */
#define FORGIVEN_AFTER (6 * HOUR_MS)

/* A record that cannot be written must not stop the cluster. */
#define STORE_PATIENCE_MS (2 * SECOND_MS)

#define BINDING_AWAITED_MS SECOND_MS

static void count_objects(struct sched *sched, struct gang *gang)
{
    const struct resources *unseen =
        gang->phase == GANG_LAUNCHING ? &gang->terms.objects : &no_resources;
    struct resources *total = &gang->space->quotas.unseen_objects;

    if (resources_equal(unseen, &gang->charge.unseen_objects))
        return;
    resources_subtract(total, &gang->charge.unseen_objects);
    resources_add(total, unseen);
    if (gang->charge.unseen_objects.len)
        note_space_eased(sched, gang->space);
    resources_copy(&gang->charge.unseen_objects, unseen);
}

void attempt_count(struct sched *sched, struct gang *gang)
{
    bool counts = gang_is_admitted(gang) && gang->charge.account;

    count_objects(sched, gang);
    if (counts == gang->charge.counted)
        return;
    gang->charge.counted = counts;
    account_count_job(gang->charge.account, counts ? 1 : -1);
    if (!counts)
        note_quota_freed(sched, gang->charge.account);
}

static void open_attempt(struct sched *sched, struct gang *gang)
{
    gang->phase = GANG_LAUNCHING;
    gang->setbacks.sent_back = false;
    gang->attempt.recall = RECALL_DONE;
    role_sizes_clear(&gang->attempt.recalled_seats);
    gang->attempt.launch_began = 0;
    gang->attempt.lost_since = 0;
    gang->attempt.backfilled = 0;
    gang->attempt.clearing = gang->attempt.deferred = false;
    roles_open(gang);
    attempt_count(sched, gang);
    list_append(&sched->lists.occupants, &gang->links.occupant);
    gang_touch(sched, gang);
    gang_announce(sched, gang);
    sched->admission.reasons_stale = true;
    sched->epoch++;
}

/* A member may have a pod that is being deleted, and its replacement too. */
static void link_pods(struct sched *sched, struct gang *gang)
{
    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (!pod->terminating)
            pod_link(sched, pod);
    }
    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (pod->terminating)
            pod_link(sched, pod);
    }
}

void attempt_begin(struct sched *sched, struct gang *gang, const struct plan *plan)
{
    size_t placed = 0;

    open_attempt(sched, gang);
    gang->attempt.number++;
    gang->attempt.admitted_at = sched->now;
    limit_start(sched, gang);
    /* The first to be admitted pays for a shared claim, so no two may seem to be. */
    if (gang_shares_claims(gang))
        gang->attempt.admitted_at = sched->admission.last_sharer_at =
            MAX(sched->now, sched->admission.last_sharer_at + 1);
    VEC_EACH (role, &gang->roles) {
        for (uint32_t i = 0; i < role->required; i++)
            member_assign(sched, gang, &role->members[i], plan->nodes.items[placed++]);
    }
    link_pods(sched, gang);
}

void attempt_restore(struct sched *sched, struct gang *gang, const struct gang_memory *memory)
{
    if (memory->queue) {
        account_release(gang->charge.account);
        gang->charge.account = NULL;
        atom_replace(&gang->charge.queue_path, memory->queue);
    }
    gang->charge.needs_placing = true;
    open_attempt(sched, gang);
    gang->attempt.recall = RECALL_RESTORING;
    gang->attempt.admitted_at = memory->admitted_at;
    gang->attempt.lost_since = memory->lost_since;
    gang->setbacks.backoff_until = 0;

    bool running = memory->running || (memory->attempt == 0 && gang->launch == LAUNCH_OWN);

    if (running)
        gang->phase = GANG_RUNNING;
    VEC_EACH (role, &gang->roles) {
        uint32_t size =
            running && memory->sizes.len ? role_sizes_get(&memory->sizes, role->name) : UINT32_MAX;

        role->committed = running && role->stage == 0;
        for (uint32_t i = 0; i < role->required && role->first + i < size; i++) {
            role->members[i].fate = FATE_LOST;
            role->members[i].has_joined = running;
        }
    }
    link_pods(sched, gang);
}

void attempt_run(struct sched *sched, struct gang *gang)
{
    gang->phase = GANG_RUNNING;
    gang->setbacks.has_evicted = false;
    gang->setbacks.wasted_evictions = 0;
    VEC_EACH (role, &gang->roles) {
        for (uint32_t i = 0; i < role->required; i++)
            role->members[i].has_joined = true;
    }
    /* Until then only its pods show that it runs, and they may vanish. */
    if (gang->launch == LAUNCH_GATED_LATER)
        clock_store_later(sched, gang);
    attempt_count(sched, gang);
    gang_announce(sched, gang);
}

void attempt_end(struct sched *sched, struct gang *gang, enum gang_phase phase, const char *why)
{
    gang->phase = phase;
    gang->setbacks.sent_back = false;
    gang->setbacks.has_evicted = false;
    if (gang->attempt.recall != RECALL_OPEN)
        gang->attempt.recall = RECALL_DONE;
    gang->setbacks.wasted_evictions = phase == GANG_WAITING ? gang->setbacks.wasted_evictions : 0;
    gang->charge.needs_placing |= phase == GANG_WAITING;
    gang->setbacks.backoff = gang->setbacks.backoff_until = gang->charge.store_by = 0;
    roles_close(sched, gang, why);
    attempt_count(sched, gang);
    list_remove(&gang->links.short_handed);
    list_remove(&gang->links.backfilling);
    if (gang->setbacks.deferral.until)
        deferral_forget(sched, gang);
    gang_touch(sched, gang);
    gang_announce(sched, gang);
    sched->epoch++;
}

void attempt_note_setback(struct sched *sched, struct gang *gang, enum setback setback,
                          const char *why)
{
    atom_replace(&gang->setbacks.text, why ? why : "no cause was given");
    gang->setbacks.last = setback;
    gang->setbacks.count++;
    gang_announce(sched, gang);
}

static int64_t next_backoff(const struct sched *sched, struct gang *gang)
{
    int64_t backoff = sched->options.backoff_first;

    if (sched->now - gang->attempt.admitted_at > FORGIVEN_AFTER)
        gang->setbacks.failures = 0;
    for (uint32_t i = 0; i < gang->setbacks.failures && backoff < sched->options.backoff_most; i++)
        backoff *= 2;
    gang->setbacks.failures++;
    return MIN(backoff, sched->options.backoff_most);
}

/* To end a launch would cost the pods that it has bound, so a gang that is never evicted runs with
 * those. While a binding is under way, it is too early to tell. */
static bool outlasts_failed_launch(struct sched *sched, struct gang *gang)
{
    bool is_binding = false;

    if (!gang->terms.never_victim || gang->phase != GANG_LAUNCHING)
        return false;
    GANG_MEMBERS_EACH (member, gang) {
        const struct pod *pod = member_working_pod(member);

        if (pod && pod->node) {
            attempt_run(sched, gang);
            gang_touch(sched, gang);
            return true;
        }
        is_binding |= pod && pod->binding == BINDING_SENT;
    }
    if (is_binding)
        gang_wake_at(sched, gang, sched->now + BINDING_AWAITED_MS);
    return is_binding;
}

void attempt_fail(struct sched *sched, struct gang *gang, enum setback setback, const char *why)
{
    if (setback != SETBACK_REQUEUED && outlasts_failed_launch(sched, gang))
        return;

    bool own_fault = setback == SETBACK_LAUNCH_FAILED || setback == SETBACK_REQUEUED;
    struct resources held = {0};

    gang->setbacks.wasted_evictions += own_fault && gang->setbacks.has_evicted;
    if (setback == SETBACK_LAUNCH_FAILED)
        limit_excuse_launch(gang);
    attempt_note_setback(sched, gang, setback, why);
    resources_copy(&held, &gang->charge.used);
    attempt_end(sched, gang, GANG_WAITING, "its gang has gone back to the queue");
    gang->setbacks.sent_back = true;
    if (own_fault)
        gang->setbacks.backoff = next_backoff(sched, gang);
    /* Bound pods keep their room, and are deleted only once the record is stored. */
    if (gang->terms.stores_requeues && !resources_equal(&held, &gang->charge.used)) {
        gang->attempt.stored_by = sched->now + STORE_PATIENCE_MS;
        list_append(&sched->lists.unstored, &gang->links.unstored);
    }
    resources_clear(&held);
}

void attempt_watch_storing(struct sched *sched, struct gang *gang)
{
    if (!gang->links.unstored.list)
        return;
    if (gang->presence == GANG_KNOWN && sched->now < gang->attempt.stored_by)
        gang_wake_at(sched, gang, gang->attempt.stored_by);
    else
        list_remove(&gang->links.unstored);
}

bool sched_requeue_stored(struct sched *sched, const char *uid)
{
    struct gang *gang = sched->lists.unstored.len ? strmap_get(&sched->gangs, uid) : NULL;

    if (!gang || !gang->links.unstored.list)
        return false;
    list_remove(&gang->links.unstored);
    return true;
}

static struct gang *admitted_gang(struct sched *sched, const char *uid, const char *const *avoid,
                                  size_t avoid_count)
{
    struct gang *gang = strmap_get(&sched->gangs, uid);

    if (!gang || !gang_is_admitted(gang))
        return NULL;
    for (size_t i = 0; i < avoid_count; i++)
        gang_avoid(gang, avoid[i]);
    return gang;
}

void sched_requeue(struct sched *sched, const char *uid, const char *why, const char *const *avoid,
                   size_t avoid_count)
{
    struct gang *gang = admitted_gang(sched, uid, avoid, avoid_count);

    if (gang)
        attempt_fail(sched, gang, SETBACK_REQUEUED, why);
}

void sched_restart(struct sched *sched, const char *uid, const char *why, const char *const *avoid,
                   size_t avoid_count)
{
    struct gang *gang = admitted_gang(sched, uid, avoid, avoid_count);

    if (!gang)
        return;
    attempt_note_setback(sched, gang, SETBACK_RESTARTED, why);
    gang->attempt.number++;
    gang->phase = GANG_LAUNCHING;
    gang->attempt.clearing = true;
    gang->attempt.deferred = false;
    gang->attempt.launch_began = 0;
    VEC_EACH (role, &gang->roles) {
        role->committed = false;
        MEMBERS_EACH (member, role) {
            member_unmark(member, FATE_MOVING);
            if (member->fate == FATE_DONE)
                member->fate = FATE_LOST;
            else if (member->seat.booking.node && gang->setbacks.avoided.len)
                member->fate = FATE_MOVING;
            if (member->pod)
                pod_dismiss(sched, member->pod, "its gang is restarting");
        }
    }
    gang_touch(sched, gang);
}

void sched_avoid_node(struct sched *sched, const char *uid, const char *node)
{
    struct gang *gang = admitted_gang(sched, uid, &node, node ? 1 : 0);

    if (gang)
        gang_touch(sched, gang);
}

void sched_member_done(struct sched *sched, const char *uid, const char *role, uint32_t index)
{
    struct gang *gang = admitted_gang(sched, uid, NULL, 0);
    struct member *member = gang ? member_find(gang, role, index) : NULL;

    if (!member)
        return;
    member->fate = FATE_DONE;
    member->has_joined = true;
    member_release(sched, member, NULL);
    gang_touch(sched, gang);
}

void sched_defer_launch(struct sched *sched, const char *uid, bool deferred)
{
    struct gang *gang = admitted_gang(sched, uid, NULL, 0);

    if (!gang || gang->attempt.deferred == deferred)
        return;
    gang->attempt.deferred = deferred;
    if (!deferred) {
        gang->attempt.launch_began = 0;
        gang_touch(sched, gang);
    }
}
