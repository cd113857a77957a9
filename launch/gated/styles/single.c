/* single.c - a pod of no group, as a gang of one. If another scheduler has placed it, it is only
 * charged to its queue. */
#include "kinds/table.h"
#include "launch/gated/act.h"
#include "launch/gated/roles.h"

static const char *group_name(json_object *pod)
{
    return object_ref_of(pod).uid;
}

static bool plan(struct group *group, struct gang_spec *gang, struct error *why)
{
    const struct group_pod *pod = group_first_pod(group);
    bool ready = plan_pods(group, pod->object, gang, why);

    gang->name = pod->spec.name;
    gang->never_victim |= !pod->routed;
    plan_volcano_queue(group, annotation_of(pod->object, VOLCANO_QUEUE_KEY), gang);
    roles_require(group, NULL, 1);
    return ready;
}

/* For a node autoscaler that muster does not ask, which ignores a gated pod. Without the gate
 * kube-scheduler finds it unschedulable, and the extender still holds it back. */
static void act(struct group *group, const struct gang_status *status)
{
    struct group_pod *pod = group_first_pod(group);

    if (status->phase == GANG_WAITING && reason_is_lack_of_room(status->reason) &&
        !status->is_autoscaled && group->said && pod_is_active(pod) && pod->spec.gated &&
        !pod->ungating)
        pod_ungate(pod, status, NULL);
}

const struct style single_style = {
    .kind = &pod_kind, .group_name = group_name, .plan = plan, .act = act};
