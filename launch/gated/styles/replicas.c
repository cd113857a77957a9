/* replicas.c - the pods of one controller, as a group whose minimum Volcano's annotation gives.
 * all_replicas.c has those of a parent. */
#include "base/duration.h"
#include "kinds/table.h"
#include "launch/gated/replicas/parent.h"
#include "launch/gated/roles.h"

#define PATIENCE_MS MINUTE_MS

static const char *group_name(json_object *pod)
{
    if (!annotation_of(pod, VOLCANO_MINIMUM_KEY) || parent_kind_of(pod, &(struct replica_id){0}))
        return NULL;
    return json_text(controller_ref(pod), "name");
}

static bool plan(struct group *group, struct gang_spec *gang, struct error *why)
{
    const struct group_pod *first = group_first_pod(group);
    struct headcount count = group_count(group, NULL);
    bool ready = plan_pods(group, first->object, gang, why);
    int64_t minimum = 0;

    plan_volcano_queue(group, annotation_of(first->object, VOLCANO_QUEUE_KEY), gang);
    if (!replicas_read_minimum(first->object, NULL, &minimum, why)) {
        roles_require(group, NULL, count.bound);
        return group_complain(group, "InvalidGroup", why);
    }

    uint32_t need = (uint32_t)MAX(minimum - count.succeeded, 1);

    roles_require(group, NULL, need);
    return count.active < need ? plan_incomplete(group, count.active, need, PATIENCE_MS, why)
                               : ready;
}

const struct style replicas_style = {
    .kind = &pod_group_kind, .group_name = group_name, .plan = plan};
