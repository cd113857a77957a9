/* report.c - groups as the API shows them. */
#include "base/text.h"
#include "launch/gated/interruptions.h"
#include "launch/gated/replicas/replica.h"

static const struct group *group_of(const struct gang_owner *owner)
{
    return CONTAINER_OF(owner, const struct group, owner);
}

static bool speaks_of_a_deadline(const struct workload *workload)
{
    return text_equal(workload->reason, "DeadlineExceeded") ||
           (workload->message && strcasestr(workload->message, "deadline"));
}

/* muster fails another controller's job or pods by a deadline, which is then not the cause. */
static void name_cause(const struct group *group, struct workload *workload)
{
    bool is_out_of_time = group->record.gang.time.expired;

    if (group_is_doomed(group) && speaks_of_a_deadline(workload)) {
        workload->reason = is_out_of_time ? "OutOfTime" : "Interrupted";
        workload->message = group->record.doom;
    } else if (is_out_of_time && !kind_is_job(group->kind)) {
        workload->reason = "OutOfTime";
        workload->message = "it has used up its run-time limit";
    }
}

static void describe(const struct gang_owner *owner, struct workload *workload)
{
    const struct group *group = group_of(owner);

    *workload = group->outcome;
    if (workload->failed)
        name_cause(group, workload);
    /* To delete Kubernetes' own PodGroup would stop none of its pods. */
    if ((group->object && !group->style->is_native) || group->style == &single_style) {
        workload->api_version = group->api_version;
        workload->kind = group->kind;
    }
    workload->suspendable = group->object && group->stops_itself;
    workload->application_id = group->request.application_id;
    if (group->replica)
        replica_describe(group, workload);
}

static void describe_pod(const struct gang_owner *owner, const char *name, struct workload_pod *pod)
{
    const struct group_pod *known = strmap_get(&group_of(owner)->pods, name);

    pod->running = known && known->running;
}

static struct workload_switch find_switch(const struct gang_owner *owner)
{
    return (struct workload_switch){group_of(owner)->kind->suspend_path, false, HELD_KEY};
}

const struct workload_class group_workload_class = {describe, describe_pod, find_switch};
