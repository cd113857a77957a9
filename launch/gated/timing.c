#include "launch/gated/timing.h"

#include "base/buffer.h"
#include "base/duration.h"
#include "launch/gated/act.h"
#include "launch/gated/interruptions.h"
#include "launch/gated/roles.h"

/* The pods of another scheduler are only charged. */
static bool is_endless(const struct group *group)
{
    if (kind_is_job(group->kind) || group->kind->replication)
        return group->kind->is_endless || group->kind->replication;
    GROUP_PODS_EACH (pod, group) {
        if (pod->routed && !pod_is_server(pod->object))
            return false;
    }
    return strmap_len(&group->pods) > 0;
}

/* A pod that is being deleted may exit with 0 before its work is done. */
static enum gang_outcome outcome_of_pods(const struct group *group)
{
    bool has_succeeded = false;

    GROUP_PODS_EACH (pod, group) {
        if (pod->spec.state != POD_DONE || pod->interruption > INTERRUPTION_DELETED)
            return GANG_FAILED;
        has_succeeded |= !pod->interruption;
    }
    return has_succeeded ? GANG_SUCCEEDED : GANG_UNDECIDED;
}

void group_describe_timing(const struct group *group, struct gang_spec *gang)
{
    gang->is_endless = is_endless(group);
    /* Some kinds cannot be made to say that they have failed. */
    if (!gang->outcome && group_is_doomed(group))
        gang->outcome = GANG_FAILED;
    if (!kind_is_job(group->kind) && !gang->is_endless && gang->intent == GANG_FINISH)
        gang->outcome = group->record.gang.time.expired ? GANG_FAILED : outcome_of_pods(group);
}

static void stop_pods(struct group *group, const char *why)
{
    GROUP_PODS_EACH (pod, group) {
        if (pod->spec.node)
            pod_stop(pod);
        /* KubeRay keeps a failed job's cluster, and would replace such a pod again and again. */
        else if (!pod->spec.gated || !kind_has_marks(group->kind))
            pod_fail(pod, "OutOfTime", why);
    }
}

void group_enforce_limit(struct group *group, const struct gang_status *status)
{
    struct buffer why = {0};

    if (!status->expired_limit)
        return;
    buffer_puts(&why, "it has used up its run-time limit of ");
    duration_format(&why, status->expired_limit);
    if (status->phase != GANG_FINISHED) {
        struct error complaint;

        error_set(&complaint, "%s", why.data);
        group_complain(group, "OutOfTime", &complaint);
        group_doom_anyway(group, why.data);
    }
    /* An operator may leave the pods of a job that it has failed. */
    if (!kind_is_job(group->kind) || status->phase == GANG_FINISHED)
        stop_pods(group, why.data);
    buffer_clear(&why);
}
