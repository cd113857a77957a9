#include "launch/gated/pods.h"

#include <stdio.h>

#include "base/atom.h"
#include "base/text.h"
#include "kinds/table.h"
#include "kube/mirror/mirror.h"
#include "launch/eviction.h"
#include "launch/gated/evict.h"
#include "launch/gated/interruptions.h"
#include "launch/gated/replicas/parent.h"
#include "launch/gated/roles.h"
#include "launch/gated/styles/job_roles.h"
#include "launch/gated/submit.h"
#include "launch/own/controller.h"
#include "net/timestamp.h"
#include "workload/scope.h"

/* A gang that is never put. It keeps the extender from placing a pod before that has its group. */
#define UNSORTED "unsorted"

static const struct style *const pod_styles[] = {&native_group_style, &kueue_style,
                                                 &coscheduling_style, &volcano_style,
                                                 &yunikorn_style,     &replicas_style};

static const struct style *style_named_by(json_object *pod)
{
    for (size_t i = 0; i < ARRAY_LEN(pod_styles); i++) {
        if (pod_styles[i]->group_name(pod))
            return pod_styles[i];
    }
    return NULL;
}

struct gang_name pod_gang_name(json_object *pod)
{
    const struct style *style = style_named_by(pod);
    struct replica_id id;
    const struct kind *parent = parent_kind_of(pod, &id);
    struct gang_name gang = {.kind = style ? style->kind : parent ? parent : &pod_kind};

    snprintf(gang.name, sizeof(gang.name), "%s",
             style    ? style->group_name(pod)
             : parent ? id.parent
                      : object_ref_of(pod).name);
    return gang;
}

static const struct style *style_of(const struct gated_controller *controller, json_object *pod)
{
    const struct style *style = style_named_by(pod);

    return style && scope_mode(controller->link.scope, style->kind) != KIND_OFF ? style : NULL;
}

static bool has_parent(const struct gated_controller *controller, json_object *pod)
{
    const struct kind *kind = parent_kind_of(pod, &(struct replica_id){0});

    return kind && scope_mode(controller->link.scope, kind) != KIND_OFF;
}

static bool is_routed(const struct gated_controller *controller, json_object *pod)
{
    struct scope *scope = controller->link.scope;
    bool named = routing_has_scheduler(&controller->routing, json_text(pod, "spec.schedulerName"));

    if (pod_is_gated(pod))
        return true;
    if (!(named || scope_observes(scope)) || !scope_manages(scope, object_ref_of(pod).namespace))
        return false;
    return style_of(controller, pod) ||
           ((named || names_a_queue(pod)) &&
            (scope_mode(scope, &pod_kind) != KIND_OFF || has_parent(controller, pod)));
}

static bool is_of_interest(struct gated_controller *controller, json_object *pod)
{
    const char *namespace = object_ref_of(pod).namespace;
    struct pod_owner owner;
    bool is_owned = pod_owner_read(pod, &owner);

    if (job_controller_has_pod(controller->jobs, pod))
        return false;
    if (is_routed(controller, pod))
        return true;
    /* A gated job is muster's in any namespace, and at start-up it may be listed later. */
    if (is_owned && (controller->shared->is_loading ||
                     group_find(controller, &job_style, owner.kind, namespace, owner.name, false)))
        return true;
    return (is_owned || pod_uses_gpus(pod)) && scope_manages(controller->link.scope, namespace);
}

/* Its controller would give a replacement the same name, or there is to be none. */
static bool is_irreplaceable(json_object *pod)
{
    json_object *owner = controller_ref(pod);

    return (owner && (json_text_is(owner, "kind", "StatefulSet") ||
                      !json_text(pod, "metadata.generateName"))) ||
           text_equal(annotation_of(pod, ON_DISRUPTION_KEY), "fail");
}

static void identify(void *context, json_object *object, struct pod_spec *spec)
{
    const struct gated_controller *controller = context;
    const struct group_pod *pod = strmap_get(&controller->pods, spec->uid);

    /* A member's pod is dropped from the core as it ends, which leaves its room to the member. */
    if (pod && pod->spec.gang && (spec->state == POD_LIVE || pod->spec.index == NO_INDEX)) {
        spec->gang = pod->spec.gang;
        spec->role = pod->spec.role;
        spec->index = pod->spec.index;
    } else if (spec->state == POD_LIVE && !spec->node && is_routed(controller, object)) {
        spec->gang = UNSORTED;
    }
    spec->gated = pod_is_gated(object);
    spec->irreplaceable |= spec->terminating && is_irreplaceable(object);
    /* Only muster's own pins stand for a plan, and pod_submit() reports those. */
    spec->pinned = NULL;
}

static void leave_group(struct group_pod *pod)
{
    if (!pod->group)
        return;
    strmap_remove(&pod->group->pods, pod->spec.name);
    group_touch(pod->group);
    pod->group = NULL;
    atom_replace(&pod->role, NULL);
    pod->counted = pod->was_member = false;
}

void pod_join(struct group_pod *pod, struct group *group, const char *set)
{
    leave_group(pod);
    pod->group = group;
    atom_replace(&pod->set, set ? set : DEFAULT_SET);
    strmap_put(&group->pods, pod->spec.name, pod);
}

static bool join_owner(struct gated_controller *controller, struct group_pod *pod)
{
    struct pod_owner owner;
    struct group *group = pod->group;

    if (!pod_owner_read(pod->object, &owner))
        return false;
    if (group && group->key && group->style == &job_style && text_equal(group->name, owner.name))
        return true;
    group = group_find(controller, &job_style, owner.kind, pod->spec.namespace, owner.name, false);
    if (!group || !group_owns_pod(group, pod, &owner))
        return false;
    pod_join(pod, group, owner.set);
    return true;
}

/* NULL for a service account, which all who submit in its namespace can use. */
static const char *person_of(json_object *object)
{
    const char *user = annotation_of(object, STAMP_USER_KEY);

    return user && !text_starts_with(user, "system:") ? user : NULL;
}

/* A group has one user, whose limit and access another person's pod must not use. */
static bool is_anothers(struct gated_controller *controller, const struct style *style,
                        const struct group_pod *pod)
{
    const char *person = person_of(pod->object);
    const struct group *group = group_find(controller, style, style->kind, pod->spec.namespace,
                                           style->group_name(pod->object), false);
    const struct group_pod *first = group ? group_first_pod(group) : NULL;
    const char *other = first && pod_is_active(first) ? person_of(first->object) : NULL;

    const char *owner = json_text(controller_ref(pod->object), "uid");

    /* In a rolling update, a colleague's pods take over from the author's. */
    return person && other && !text_equal(person, other) &&
           !(owner && json_text_is(controller_ref(first->object), "uid", owner));
}

static void join_peers(struct gated_controller *controller, struct group_pod *pod)
{
    struct scope *scope = controller->link.scope;
    const struct style *style = pod->routed ? style_of(controller, pod->object) : NULL;
    bool is_charged = pod->uses_gpus && pod->spec.node && pod->spec.state == POD_LIVE &&
                      scope_mode(scope, &pod_kind) != KIND_OFF &&
                      scope_manages(scope, pod->spec.namespace);

    if (!style && (pod->routed || is_charged) && has_parent(controller, pod->object)) {
        pod_join(pod, replica_group_for(controller, pod), NULL);
        return;
    }
    if (style ? is_anothers(controller, style, pod) : pod->routed || is_charged)
        style = &single_style;
    if (style)
        pod_join(pod,
                 group_find(controller, style, style->kind, pod->spec.namespace,
                            style->group_name(pod->object), true),
                 NULL);
}

void pod_sort(struct gated_controller *controller, struct group_pod *pod)
{
    if (!join_owner(controller, pod) && !pod->group && !controller->is_shadow)
        join_peers(controller, pod);
    if (pod->group)
        group_touch(pod->group);
}

static void pod_destroy(void *value)
{
    struct group_pod *pod = value;
    const struct pod_spec *spec = &pod->spec;

    ATOMS_RELEASE(spec->uid, spec->namespace, spec->name, spec->node, spec->gang, spec->role,
                  spec->pinned, pod->set, pod->role, pod->said);
    kube_calls_cancel(&pod->calls);
    kube_calls_cancel(&pod->eviction_calls);

    shape_release(spec->shape);
    shape_release(pod->shape);
    labels_clear(&pod->labels);
    pod_health_clear(&pod->health);
    json_free(pod->object);
    json_free(pod->terms);
    json_free(pod->tolerations);
    free(pod);
}

static void pod_deleted(void *context, const struct object_ref *ref)
{
    struct gated_controller *controller = context;
    struct group_pod *pod = strmap_remove(&controller->pods, ref->uid);

    if (pod) {

        leave_group(pod);
        pod_destroy(pod);
    }
}

static struct group_pod *pod_create(struct gated_controller *controller, json_object *object)
{
    struct group_pod *pod = xcalloc(1, sizeof(*pod));
    struct object_ref ref = object_ref_of(object);
    json_object *queued = json_find(json_array(object, "status.conditions"), "type", "Queued");

    pod->spec = (struct pod_spec){
        .uid = atom_get(ref.uid),
        .namespace = atom_get(ref.namespace),
        .name = atom_get(ref.name),
        .labels = &pod->labels,
        .index = NO_INDEX,
    };
    pod->created_at = timestamp_parse(json_text(object, "metadata.creationTimestamp"), 0);
    pod->priority = (int32_t)json_int(object, "spec.priority", 0);
    pod->never_preempts = json_text_is(object, "spec.preemptionPolicy", "Never");
    pod->uses_gpus = pod_uses_gpus(object);
    pod_notice_read(&pod->notice, object);

    pod->said = atom_get(json_text(queued, "message"));
    /* Only a pod that muster pinned before a restart can be new to it and have a pin. */
    if (controller->shared->is_loading && !json_text(object, "spec.nodeName") &&
        !pod_is_gated(object))
        pod->spec.pinned = atom_get(annotation_of(object, PINNED_KEY));
    if (controller->shared->is_loading)
        pod_recall_eviction(pod, object);
    strmap_put(&controller->pods, ref.uid, pod);
    return pod;
}

static void replace_shape(const struct pod_shape **slot, const struct pod_shape *shape)
{
    shape_hold(shape);
    shape_release(*slot);
    *slot = shape;
}

static void pod_update(const struct mirror *mirror, struct group_pod *pod, json_object *object,
                       const struct pod_spec *spec)
{
    replace_shape(&pod->spec.shape, spec->shape);
    if (!pod->shape || (!spec->node && !pod->spec.pinned)) {
        const struct pod_shape *old = pod->shape;

        pod->shape = mirror_shape_of_peers(mirror, object, spec);
        shape_release(old);
    }
    labels_copy(&pod->labels, spec->labels);
    atom_replace(&pod->spec.node, spec->node);
    pod->spec.state = pod->stranded ? POD_FAILED : spec->state;
    pod->has_ended = spec->state != POD_LIVE;
    pod->spec.irreplaceable = spec->irreplaceable;
    pod->spec.started_at = spec->started_at;
    pod->spec.ended_at = spec->ended_at;
    pod->spec.gone_by = spec->gone_by;
    pod->spec.deleted_at = spec->deleted_at;
    pod->spec.grace = spec->grace;
    pod->spec.checkpointed_at = spec->checkpointed_at;
    pod->spec.terminating = spec->terminating;
    pod->spec.awaits_volumes = spec->awaits_volumes;
    pod->spec.gated = pod_is_gated(object);
    pod->grace = pod_grace(object);
    pod->running = json_text_is(object, "status.phase", "Running");

    json_free(pod->object);
    pod->object = json_object_new_object();
    json_set(pod->object, "metadata", json_hold(json_map(object, "metadata")));
    if (json_map(object, "spec.schedulingGroup"))
        json_set(pod->object, "spec.schedulingGroup",
                 json_hold(json_map(object, "spec.schedulingGroup")));
    json_free(pod->terms);
    pod->terms = pod->spec.gated ? json_hold(json_array(object, TERMS_PATH)) : NULL;
}

static void follow_health(struct gated_controller *controller, struct group_pod *pod,
                          json_object *object)
{
    bool had_started = pod->health.has_started;
    int64_t exited_at = pod->health.exit.time;

    pod_health_update(&pod->health, object, NULL);
    /* A container that restarts in place may fail again. */
    pod->failure_is_told &= pod->health.exit.time <= exited_at;
    if (!pod->failure_rank && (pod->health.has_failed || pod->health.exit.code))
        pod->failure_rank = ++controller->pods_failed;
    if (pod->group && pod->health.has_started && !had_started)
        pod_note_start(pod);
}

/* A patch can only replace the whole list. */
static void keep_tolerations(const struct gated_controller *controller, struct group_pod *pod,
                             json_object *object)
{
    bool needs_them = pod->spec.gated && controller->shared->dedicates_nodes;

    json_free(pod->tolerations);
    pod->tolerations = needs_them ? json_hold(json_array(object, "spec.tolerations")) : NULL;
}

/* A pod that is deleted before it is bound leaves its room to its member, as one that ends does. */
static void release_if_withdrawn(struct group_pod *pod)
{
    if (!pod->group || !pod->group->replica || !pod->spec.terminating || pod->spec.node ||
        pod->spec.index == NO_INDEX)
        return;
    sched_drop_ended_pod(driver_change(pod->group->controller->link.driver), pod->spec.uid);
    pod_submit(pod, NO_INDEX);
}

static void pod_changed(void *context, json_object *object)
{
    struct gated_controller *controller = context;
    struct object_ref ref = object_ref_of(object);
    struct group_pod *pod = strmap_get(&controller->pods, ref.uid);
    bool is_member = pod && pod->group && (pod->routed || kind_is_job(pod->group->kind));
    struct decoded_pod decoded;

    /* A pod that muster has begun to schedule is seen through, whatever becomes of the scope. */
    if (is_member ? job_controller_has_pod(controller->jobs, object)
                  : !is_of_interest(controller, object)) {
        pod_deleted(controller, &ref);
        if (pod)
            mirror_put_pod(controller->link.mirror, object);
        return;
    }
    if (mirror_decode_pod(controller->link.mirror, object, &decoded, NULL)) {
        pod = pod ? pod : pod_create(controller, object);

        bool had_ended = pod->has_ended;

        pod_update(controller->link.mirror, pod, object, &decoded.spec);
        keep_tolerations(controller, pod, object);
        follow_health(controller, pod, object);
        if (!had_ended)
            pod_note_fate(pod, object);
        pod->routed |= is_routed(controller, object);
        if (pod->spec.state != POD_LIVE && pod->spec.index != NO_INDEX)
            pod_submit(pod, NO_INDEX);
        release_if_withdrawn(pod);
        if (!controller->shared->is_loading)
            pod_sort(controller, pod);
        /* Otherwise the room of pods that end together could be given out in portions. */
        if (pod->has_ended && !had_ended)
            driver_wait_for_tasks(controller->link.driver);
    }
    decoded_pod_clear(&decoded);
}

void pod_watch_start(struct gated_controller *controller)
{
    mirror_listen(controller->link.mirror, &(struct mirror_listener){.identify = identify,
                                                                     .pod_changed = pod_changed,
                                                                     .pod_deleted = pod_deleted,
                                                                     .context = controller});
}

void pods_clear(struct gated_controller *controller)
{
    strmap_clear(&controller->pods, pod_destroy);
}
