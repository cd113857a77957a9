#include "sched/attempt.h"

#include "base/atom.h"
#include "sched/member.h"
#include "sched/notices.h"
#include "sched/roles.h"
#include "sched/seat.h"
#include "sched/space.h"

/* After running for this long, a gang's earlier failures no longer lengthen its back-off. */
#define FORGIVEN_AFTER (6 * HOUR_MS)

static void count_objects(struct sched *sched, struct gang *gang)
{
    const struct resources *unseen = gang->phase == GANG_LAUNCHING ? &gang->objects : &no_resources;
    struct resources *total = &gang->space->quotas.unseen_objects;

    if (resources_equal(unseen, &gang->unseen_objects))
        return;
    resources_subtract(total, &gang->unseen_objects);
    resources_add(total, unseen);
    if (gang->unseen_objects.len)
        note_space_eased(sched, gang->space);
    resources_copy(&gang->unseen_objects, unseen);
}

void attempt_count(struct sched *sched, struct gang *gang)
{
    bool counts = gang_is_admitted(gang) && gang->account;

    count_objects(sched, gang);
    if (counts == gang->counted)
        return;
    gang->counted = counts;
    account_count_job(gang->account, counts ? 1 : -1);
    if (!counts)
        note_quota_freed(sched, gang->account);
}

static void open_attempt(struct sched *sched, struct gang *gang)
{
    gang->phase = GANG_LAUNCHING;
    gang->was_admitted = true;
    gang->launch_began = 0;
    gang->lost_since = 0;
    gang->backfilled = 0;
    gang->clearing = gang->deferred = false;
    roles_open(gang);
    attempt_count(sched, gang);
    list_append(&sched->occupants, &gang->occupant);
    gang_touch(sched, gang);
    gang_announce(sched, gang);
    sched->reasons_stale = true;
    sched->epoch++;
}

static void link_pods(struct sched *sched, struct gang *gang)
{
    LIST_EACH (pod, &gang->pods, struct pod, in_gang)
        pod_link(sched, pod);
}

void attempt_begin(struct sched *sched, struct gang *gang, const struct plan *plan)
{
    size_t placed = 0;

    open_attempt(sched, gang);
    gang->attempt++;
    gang->admitted_at = sched->now;
    VEC_EACH (role, &gang->roles) {
        for (uint32_t i = 0; i < role->required; i++)
            member_hold(sched, gang, &role->members[i], plan->nodes.items[placed++]);
    }
    link_pods(sched, gang);
}

void attempt_restore(struct sched *sched, struct gang *gang, const struct gang_memory *memory)
{
    if (memory->queue) {
        account_release(gang->account);
        gang->account = NULL;
        atom_replace(&gang->queue_path, memory->queue);
    }
    gang->needs_placing = true;
    open_attempt(sched, gang);
    gang->restoring = true;
    gang->admitted_at = memory->admitted_at;

    bool running = memory->running || (memory->attempt == 0 && !gang->pods_wait);

    if (running)
        gang->phase = GANG_RUNNING;
    VEC_EACH (role, &gang->roles) {
        role->committed = running && role->stage == 0;
        for (uint32_t i = 0; i < role->required; i++)
            role->members[i].lost = true;
    }
    link_pods(sched, gang);
}

void attempt_end(struct sched *sched, struct gang *gang, enum gang_phase phase, const char *why)
{
    gang->phase = phase;
    gang->sent_back = false;
    gang->restoring = gang->has_evicted = false;
    gang->vain_claims = phase == GANG_WAITING ? gang->vain_claims : 0;
    gang->needs_placing |= phase == GANG_WAITING;
    gang->backoff = gang->backoff_until = 0;
    roles_close(sched, gang, why);
    attempt_count(sched, gang);
    list_remove(&gang->short_handed);
    list_remove(&gang->backfilling);
    gang_touch(sched, gang);
    gang_announce(sched, gang);
    sched->epoch++;
}

void attempt_note_setback(struct sched *sched, struct gang *gang, enum setback setback,
                          const char *why)
{
    char *text = xstrdup(why ? why : "no cause was given");

    free(gang->setback_text);
    gang->setback_text = text;
    gang->setback = setback;
    gang->setbacks++;
    gang_announce(sched, gang);
}

static int64_t next_backoff(const struct sched *sched, struct gang *gang)
{
    int64_t backoff = sched->options.backoff_first;

    if (sched->now - gang->admitted_at > FORGIVEN_AFTER)
        gang->failures = 0;
    for (uint32_t i = 0; i < gang->failures && backoff < sched->options.backoff_most; i++)
        backoff *= 2;
    gang->failures++;
    return MIN(backoff, sched->options.backoff_most);
}

void attempt_fail(struct sched *sched, struct gang *gang, enum setback setback, const char *why)
{
    bool own_fault = setback == SETBACK_LAUNCH_FAILED || setback == SETBACK_REQUEUED;

    gang->vain_claims += own_fault && gang->has_evicted;
    attempt_note_setback(sched, gang, setback, why);
    attempt_end(sched, gang, GANG_WAITING, "its gang has gone back to the queue");
    gang->sent_back = true;
    if (own_fault)
        gang->backoff = next_backoff(sched, gang);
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
    gang->attempt++;
    gang->phase = GANG_LAUNCHING;
    gang->clearing = true;
    gang->deferred = false;
    gang->launch_began = 0;
    VEC_EACH (role, &gang->roles) {
        role->committed = false;
        MEMBERS_EACH (member, role) {
            member->lost |= member->done;
            member->done = false;
            member->moving = member->seat.claim.node && gang->avoided.len;
            if (member->pod)
                pod_dismiss(sched, member->pod, "its gang is restarting");
        }
    }
    gang_touch(sched, gang);
}

void sched_defer_launch(struct sched *sched, const char *uid, bool deferred)
{
    struct gang *gang = admitted_gang(sched, uid, NULL, 0);

    if (!gang || gang->deferred == deferred)
        return;
    gang->deferred = deferred;
    if (!deferred) {
        gang->launch_began = 0;
        gang_touch(sched, gang);
    }
}
