/* report.c - groups as the API shows them. */
#include "launch/gated/replicas/replica.h"

static const struct group *group_of(const struct gang_owner *owner)
{
    return CONTAINER_OF(owner, const struct group, owner);
}

static void describe(const struct gang_owner *owner, struct workload *workload)
{
    const struct group *group = group_of(owner);

    *workload = group->outcome;
    if (group->object || group->style == &single_style) {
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
