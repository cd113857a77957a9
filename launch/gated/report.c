/* report.c - groups as the API shows them, and manifests for its what-if questions. */
#include "base/text.h"
#include "kube/mirror.h"
#include "launch/gated/group.h"
#include "launch/own/controller.h"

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
        workload->plural = group->plural;
    }
    workload->suspendable = group->object && group->stops_itself;
    workload->application_id = group->request.application_id;
}

static void describe_pod(const struct gang_owner *owner, const char *name, struct workload_pod *pod)
{
    const struct group_pod *known = strmap_get(&group_of(owner)->pods, name);

    pod->running = known && known->running;
}

static struct workload_switch find_switch(const struct gang_owner *owner)
{
    return suspended_switch(group_of(owner));
}

const struct workload_class group_workload_class = {describe, describe_pod, find_switch};

static bool knows(json_object *manifest)
{
    return (json_text_is(manifest, "apiVersion", "batch/v1") &&
            json_text_is(manifest, "kind", "Job")) ||
           json_text_is(manifest, "kind", "JobSet");
}

/* The shapes come from the templates, without a dry run. */
static bool draft_roles(struct group *group, const struct outline *outline, struct gang_spec *gang,
                        struct error *err)
{
    const struct mirror *mirror = group->controller->link.mirror;
    const struct pod_shape **shapes = xcalloc(outline->sets.len + 1, sizeof(*shapes));
    bool ok = true;

    for (size_t i = 0; ok && i < outline->sets.len; i++) {
        const struct pod_set *set = &outline->sets.items[i];
        const struct priority_class *class =
            mirror_priority_class(mirror, json_text(set->template, "spec.priorityClassName"));

        if (class && (i == 0 || class->value > gang->priority))
            gang->priority = class->value;
        shapes[i] = mirror_shape(mirror, set->template, group->namespace, err);
        ok = shapes[i] || error_wrap(err, "the template of the %s pods", set->name);
    }
    roles_from_sets(group, outline, shapes);
    for (size_t i = 0; i < outline->sets.len; i++)
        shape_release(shapes[i]);
    free((void *)shapes);
    return ok && priority_by_name(group->controller->jobs, &group->request, gang, err);
}

static bool read_manifest(void *controller, json_object *manifest, workload_visitor *visit,
                          void *context, struct error *err)
{
    struct object_ref ref = object_ref_of(manifest);
    struct group group = {
        .controller = controller,
        .kind = json_text(manifest, "kind"),
        .namespace = *ref.namespace ? ref.namespace : "default",
        .name = ref.name,
    };
    struct gang_spec gang = {.pods_come_later = true};
    struct role_specs roles = {0};
    struct outline outline;
    bool ok = outline_read(&outline, group.kind, manifest, err);

    group.request = outline.request;
    group.queued_at = group_now(&group);
    ok = ok && draft_roles(&group, &outline, &gang, err);
    roles_list(&group, &roles);
    gang_from_group(&group, &gang);
    gang.roles = roles.items;
    gang.role_count = roles.len;
    if (ok && roles.len == 0)
        ok = error_set(err, "it asks for no pods");
    if (ok)
        visit(context, &gang,
              &(struct workload){.api_version = json_text(manifest, "apiVersion"),
                                 .plural = outline.plural});
    VEC_CLEAR(&roles);
    roles_forget(&group);
    outline_clear(&outline);
    return ok;
}

struct workload_reader gated_reader(struct gated_controller *controller)
{
    return (struct workload_reader){knows, read_manifest, controller};
}
