#include "launch/gated/shadow.h"

#include "base/text.h"
#include "kinds/table.h"
#include "launch/gated/roles.h"
#include "launch/gated/styles/job.h"

static struct group *group_of(struct gated_controller *controller, const struct kind *kind,
                              json_object *job)
{
    struct object_ref ref = object_ref_of(job);
    struct group *group = group_find(controller, &job_style, kind, ref.namespace, ref.name, false);

    return group && text_equal(group->uid, ref.uid) ? group : NULL;
}

void gated_shadow_follow(struct gated_controller *controller, const struct kind *kind,
                         json_object *job)
{
    struct group *group = group_of(controller, kind, job);

    if (group && annotation_of(job, HELD_KEY) && group_status(group).phase == GANG_RUNNING) {
        sched_drop_gang(driver_change(controller->link.driver), group->uid);
        group_touch(group);
    }
}

bool gated_shadow_counts_job(struct gated_controller *controller, const struct kind *kind,
                             json_object *job)
{
    const struct group *group = group_of(controller, kind, job);

    return group && !group->in_stale.list && group->roles.len > 0 &&
           !shape_uses_are_awaited(group_shapes(group)) &&
           !class_check_is_awaited(&group->class_check);
}

uint32_t gated_shadow_bound_pods(struct gated_controller *controller, const struct kind *kind,
                                 json_object *job)
{
    const struct group *group = group_of(controller, kind, job);

    return group ? group_count(group, NULL).bound : 0;
}

const struct startup *gated_shadow_startup(struct gated_controller *controller,
                                           const struct kind *kind, json_object *job)
{
    const struct group *group = group_of(controller, kind, job);

    return group ? &group->startup : NULL;
}

bool gated_shadow_has_live_pods(const struct gated_controller *controller, const struct kind *kind,
                                const char *namespace, const char *name)
{
    STRMAP_EACH (each, &controller->pods) {
        const struct group_pod *pod = each.value;
        struct pod_owner owner;

        if (pod->has_ended || !text_equal(pod->spec.namespace, namespace))
            continue;
        if (pod->group && pod->group->kind == kind && text_equal(pod->group->name, name))
            return true;
        if (pod_owner_read(pod->object, &owner) && owner.kind == kind &&
            text_equal(owner.name, name))
            return true;
    }
    return false;
}
