/* status.c - tells a controller how its gang stands, and where each member's pod is to be made. */
#include "sched/gang/member.h"
#include "sched/gang/submission.h"
#include "sched/scale_up/scale_up.h"
#include "sched/time/clearing.h"
#include "sched/time/sequence.h"

static void count_members(const struct role *role, struct gang_status *status)
{
    status->members += role->count;
    status->required += role->required;
    MEMBERS_EACH (member, role) {
        const struct pod *pod = member_working_pod(member);

        status->seated += member_state(member) == MEMBER_SEATED;
        status->arrived += pod && (pod->arrived || pod->node);
        status->bound += pod && pod->node;
    }
}

static int64_t max_grace(const struct sched *sched, const struct gang *gang)
{
    if (!gang->charge.account || (gang->terms.never_victim && !gang->time.limit))
        return TIME_NEVER;

    const struct queue_config *config = sched->tree->config;
    bool has_grounds = sched->preemption.possible || config->quota_preemption_enabled;
    bool may_be_victim = has_grounds && gang_policy(gang)->preemption != QUEUE_PREEMPTION_DISABLED;

    bool may_lose =
        may_be_victim || gang->terms.movable || gang->attempt.backfilled || sched->windows.count;

    return (config->preemption_enabled && may_lose) || gang->time.limit
               ? gang_policy(gang)->max_grace
               : TIME_NEVER;
}

bool sched_gang_status(const struct sched *sched, const char *uid, struct gang_status *status)
{
    const struct gang *gang = strmap_get(&sched->gangs, uid);

    if (!gang || gang->presence != GANG_KNOWN)
        return false;
    *status = (struct gang_status){
        .phase = gang->phase,
        .reason = gang->phase == GANG_WAITING ? gang->wait.reason : REASON_NONE,
        .queue = gang->charge.queue_path,
        .detour = gang->phase <= GANG_LAUNCHING ? gang->submission->detour : NULL,
        .attempt = gang->attempt.number,
        .admitted_at = gang->attempt.admitted_at,
        .max_grace = max_grace(sched, gang),
        .evict_by = gang->setbacks.evict_by,
        .deferred_until = gang->setbacks.deferral.until,
        .deferred_text = gang->setbacks.deferral.text,
        .evict_at = gang_is_admitted(gang) ? gang->attempt.evict_at : 0,
        .clear_by = gang->phase == GANG_FINISHED && sched->windows.count
                        ? clearing_deadline(sched, gang)
                        : 0,
        .shares_gpus = gang->terms.gpus == GPUS_SPREAD,
        .setbacks = gang->setbacks.count,
        .setback = gang->setbacks.last,
        .setback_text = gang->setbacks.text,
        .expired_limit = gang->time.expired ? gang->time.limit : 0,
        .awaited = gang_asks_for_nodes(gang) ? gang->scale_up->story : gang->sequence.awaited,
        .has_dependents = sequence_has_dependents(gang),
        .has_end = !gang->terms.is_endless,
        .is_movable = gang->terms.movable,
        .is_autoscaled = sched->scaling.is_on,
        .scale_up_at =
            gang->scale_up && gang->scale_up->memory.is_queued ? gang->scale_up->memory.since : 0,
    };
    VEC_EACH (role, &gang->roles)
        count_members(role, status);
    return true;
}

const char *sched_member_node(const struct sched *sched, const char *uid, const char *role,
                              uint32_t index)
{
    const struct gang *gang = strmap_get(&sched->gangs, uid);
    const struct member *member = gang ? member_find(gang, role, index) : NULL;

    if (!member || member->pod || member->fate == FATE_MOVING || gang->attempt.clearing ||
        !member->seat.booking.node)
        return NULL;
    return member->seat.booking.node->spec.name;
}
