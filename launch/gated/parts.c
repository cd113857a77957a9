#include "launch/gated/parts.h"

#include "base/text.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "workload/job_mark.h"
#include "workload/scope.h"

struct parts {
    struct gated_controller *controller;
    struct strmap objects; /* by namespace and name, which are those of their jobs */
};

static void free_object(void *object)
{
    json_free(object);
}

static void part_deleted(void *context, const struct kind *kind, const struct object_ref *ref)
{
    struct parts *parts = context;

    (void)kind;
    json_free(strmap_remove(&parts->objects, object_key(ref->namespace, ref->name).text));
}

static void part_changed(void *context, const struct kind *kind, json_object *object)
{
    struct parts *parts = context;
    const struct object_ref ref = object_ref_of(object);

    part_deleted(parts, kind, &ref);
    if (!job_is_part(object))
        return;
    strmap_put(&parts->objects, object_key(ref.namespace, ref.name).text, json_hold(object));

    struct group *group = group_find(parts->controller, &job_style, kind_of(controller_ref(object)),
                                     ref.namespace, ref.name, false);

    if (group && group->object) {
        group->object_changed = true;
        group_touch(group);
    }
}

struct parts *parts_create(struct gated_controller *controller)
{
    struct parts *parts = xmemdup(&(struct parts){.controller = controller}, sizeof(*parts));
    const struct workload_listener listener = {part_changed, part_deleted, parts};
    const struct scope *scope = controller->link.scope;

    KINDS_EACH (kind) {
        if (kind->part.kind && scope_mode(scope, kind->part.kind) != KIND_OFF)
            workload_watch_follow(controller->shared->watch, kind->part.kind, &listener);
    }
    return parts;
}

void parts_destroy(struct parts *parts)
{
    strmap_clear(&parts->objects, free_object);
    free(parts);
}

json_object *parts_find(const struct parts *parts, json_object *job)
{
    const struct object_ref ref = object_ref_of(job);
    json_object *part = strmap_get(&parts->objects, object_key(ref.namespace, ref.name).text);

    return part && text_equal(job_mark_of(part), job_mark_of(job)) ? part : NULL;
}
