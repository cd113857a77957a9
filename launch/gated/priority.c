#include "launch/gated/priority.h"

#include "gpu/resource.h"
#include "launch/gated/roles.h"
#include "launch/gated/styles/job.h"

static json_object *limits_like(const struct pod_shape *shape)
{
    json_object *limits = json_object_new_object();
    const struct resource *gpus = gpu_request(&shape->request);
    int64_t cpu = resources_get(&shape->request, RESOURCE_CPU);
    int64_t memory = resources_get(&shape->request, RESOURCE_MEMORY);

    if (cpu)
        json_set_textf(limits, "cpu", "%" PRId64 "m", cpu);
    if (memory)
        json_set_int(limits, "memory", memory);
    if (gpus)
        json_set_key(limits, resource_name(gpus->id), json_object_new_int64(gpus->amount));
    return limits;
}

/* A group of pods has no template, and the watch leaves out most of a pod. This one has the labels,
 * owner and size of the first, and meets every Pod Security Standard. */
static json_object *build_stand_in(const struct group *group)
{
    const struct group_pod *first = group_first_pod(group);
    json_object *like = first ? first->object : NULL;
    json_object *pod = JSON_OF("apiVersion", "v1", "kind", "Pod", "metadata.generateName", "probe-",
                               "metadata.namespace", group->namespace,
                               "spec.securityContext.seccompProfile.type", "RuntimeDefault");
    json_object *container = JSON_OF("name", "main", "image", "registry.k8s.io/pause:3.10");

    /* The webhook leaves such a dry run alone, and so need not be up. */
    json_set_text(pod, "spec.schedulerName", group->controller->routing.scheduler_name);
    json_set(pod, "metadata.labels", json_hold(json_map(like, "metadata.labels")));
    json_set(pod, "metadata.ownerReferences",
             json_hold(json_array(like, "metadata.ownerReferences")));
    json_set_flag(container, "securityContext.runAsNonRoot", true);
    json_set_flag(container, "securityContext.allowPrivilegeEscalation", false);
    json_push_text(json_ensure_array(container, "securityContext.capabilities.drop"), "ALL");
    json_set(container, "resources.limits", limits_like(group->roles.items[0].shape));
    json_push(json_ensure_array(pod, "spec.containers"), container);
    return pod;
}

static json_object *build_pod(void *owner)
{
    const struct group *group = owner;

    if (group->style == &job_style)
        return group_probe(group);
    return group->roles.len && group->roles.items[0].shape ? build_stand_in(group) : NULL;
}

static void answered(void *group)
{
    group_touch(group);
}

static void warn(void *owner, const char *reason, const char *text)
{
    const struct group *group = owner;

    if (!group->is_proposal)
        group_event(group, true, reason, "%s", text);
}

const struct class_client group_class_client = {build_pod, answered, warn};

bool group_apply_class(struct group *group, struct gang_spec *gang, struct error *why)
{
    return priorities_apply(group->controller->shared->priorities, &group->request,
                            &group->class_check, gang, why);
}
