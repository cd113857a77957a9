/* replicas.c - the pods of one controller, as a group whose minimum Volcano's annotation gives. */
#include "base/duration.h"
#include "base/text.h"
#include "kinds/table.h"
#include "launch/gated/roles.h"

#define PATIENCE_MS MINUTE_MS

static const char *group_name(json_object *pod)
{
    return annotation_of(pod, VOLCANO_MINIMUM_KEY) ? json_text(controller_ref(pod), "name") : NULL;
}

static bool plan(struct group *group, struct gang_spec *gang, struct error *why)
{
    const struct group_pod *first = group_first_pod(group);
    const char *text = annotation_of(first->object, VOLCANO_MINIMUM_KEY);
    struct headcount count = group_count(group, NULL);
    bool ready = plan_pods(group, first->object, gang, why);
    int64_t minimum = 0;

    plan_volcano_queue(group, annotation_of(first->object, VOLCANO_QUEUE_KEY), gang);
    if (!text || !text_to_int(text, &minimum) || minimum < 1 || minimum > GANG_MEMBERS_MAX) {
        roles_require(group, NULL, count.bound);
        error_set(why, "%s must be a number from 1 to %d, not \"%s\"", VOLCANO_MINIMUM_KEY,
                  GANG_MEMBERS_MAX, text ? text : "");
        return group_complain(group, "InvalidGroup", why);
    }

    uint32_t need = (uint32_t)MAX(minimum - count.succeeded, 1);

    roles_require(group, NULL, need);
    return count.active < need ? plan_incomplete(group, count.active, need, PATIENCE_MS, why)
                               : ready;
}

const struct style replicas_style = {
    .kind = &pod_group_kind, .group_name = group_name, .plan = plan};
