/* controller.c - start-up, the watches on other controllers' objects, and the work queue. */
#include "base/atom.h"
#include "kinds/table.h"
#include "launch/gated/act.h"
#include "launch/gated/child_jobs.h"
#include "launch/gated/parts.h"
#include "launch/gated/pods.h"
#include "launch/gated/replicas/census.h"
#include "launch/gated/replicas/room_store.h"
#include "launch/gated/replicas/succession.h"
#include "launch/gated/submit.h"
#include "launch/own/job.h"
#include "workload/job_mark.h"
#include "workload/scope.h"

#define GROUPS_PER_TURN 256

static bool is_empty(const struct group *group)
{
    return (!group->object || group->style->is_native) && strmap_len(&group->pods) == 0 &&
           !group_is_vacant(group);
}

static void submit_or_drop(struct group *group)
{
    struct gated_controller *controller = group->controller;

    list_remove(&group->in_stale);
    if (group->replica)
        succession_advance(group);
    if (!is_empty(group)) {
        group_submit(group);
        if (group->replica)
            census_count(group->replica);
        list_append(&controller->due, &group->in_due);
        return;
    }
    sched_drop_gang(driver_change(controller->link.driver), group->uid);
    if (group->object)
        group_forget_gang(group);
    else
        group_destroy(group);
}

static void work(void *context)
{
    struct gated_controller *controller = context;
    bool deciding = driver_is_deciding(controller->link.driver);

    if (controller->shared->is_loading)
        return;
    for (size_t left = MIN(controller->due.len, GROUPS_PER_TURN); deciding && left > 0; left--) {
        struct group *group = LIST_ITEM(controller->due.first, struct group, in_due);

        list_remove(&group->in_due);
        if (!is_empty(group))
            group_act(group);
    }
    for (size_t left = MIN(controller->stale.len, GROUPS_PER_TURN); left > 0; left--)
        submit_or_drop(LIST_ITEM(controller->stale.first, struct group, in_stale));
    /* This puts the task behind the core's pass. */
    task_cancel(&controller->task);
    if (controller->stale.len > 0 || (deciding && controller->due.len > 0))
        task_schedule(&controller->task);
}

static int compare_ages(const void *a, const void *b)
{
    const struct group_pod *first = *(struct group_pod *const *)a;
    const struct group_pod *second = *(struct group_pod *const *)b;

    int order = COMPARE(first->created_at, second->created_at);

    return order ? order : strcmp(first->spec.name, second->spec.name);
}

/* A list comes in the order of names, and a group keeps its pods oldest first. */
static void sort_all_pods(struct gated_controller *controller)
{
    VEC(struct group_pod *) pods = {0};

    STRMAP_EACH (each, &controller->pods)
        VEC_PUSH(&pods, each.value);
    VEC_SORT(&pods, compare_ages);
    VEC_EACH (pod, &pods)
        pod_sort(controller, *pod);
    VEC_CLEAR(&pods);
}

bool gated_controller_is_synced(const struct gated_controller *controller)
{
    return room_store_is_loaded(controller->room_store);
}

void gated_controller_loaded(struct gated_controller *controller)
{
    sort_all_pods(controller);
    room_store_recall(controller->room_store);
    LIST_EACH (group, &controller->stale, struct group, in_stale)
        submit_or_drop(group);
}

bool gated_controller_is_idle(const struct gated_controller *controller)
{
    return controller->stale.len == 0;
}

void gated_controller_begin(struct gated_controller *controller)
{
    room_store_begin(controller->room_store);
    task_schedule(&controller->task);
}

void gated_controller_reprioritize(struct gated_controller *controller)
{
    LIST_EACH (group, &controller->groups, struct group, in_all) {
        if (job_request_class(&group->request))
            group_touch(group);
    }
}

static void object_deleted(void *context, const struct kind *kind, const struct object_ref *ref)
{
    struct group *group =
        group_find(context, style_of_kind(kind), kind, ref->namespace, ref->name, false);

    if (!group || !json_text_is(group->object, "metadata.uid", ref->uid))
        return;
    /* Its end may have come in the same batch of events, and others may come after it. */
    if (group->style == &job_style && group->object_changed && group_is_known(group))
        group_submit(group);
    if (group->style == &job_style) {
        group->style->clear(group);
        group_close(group);
    }
    kube_calls_cancel(&group->calls);
    json_free(group->object);
    group->object = NULL;
    group_touch(group);
}

static bool has_gated_template(const struct kind *kind, json_object *job)
{
    struct outline outline;
    bool gated = false;

    outline_read(&outline, kind, job, NULL);
    VEC_EACH (set, &outline.sets)
        gated |= pod_is_gated(set->template);
    outline_clear(&outline);
    return gated;
}

static bool is_wanted(struct scope *scope, const struct kind *kind, json_object *object)
{
    bool in_scope = scope_manages(scope, object_ref_of(object).namespace);

    if (!kind_is_job(kind))
        return in_scope;
    if (kind_has_marks(kind))
        return job_is_marked(kind, object);
    /* A job that muster has gated stays its own when the scope shrinks, or it could never run. */
    return (in_scope && job_is_gated_launch(scope, kind, object)) ||
           (!job_is_child(object) && has_gated_template(kind, object));
}

static void object_changed(void *context, const struct kind *kind, json_object *object)
{
    struct gated_controller *controller = context;
    struct object_ref ref = object_ref_of(object);

    if (!is_wanted(controller->link.scope, kind, object)) {
        object_deleted(controller, kind, &ref);
        return;
    }

    struct group *group =
        group_find(controller, style_of_kind(kind), kind, ref.namespace, ref.name, true);
    bool may_have_pods = !group->object && kind_is_job(kind) && !annotation_of(object, HELD_KEY);

    group_take_object(group, object);
    if (may_have_pods && !controller->shared->is_loading)
        sort_all_pods(controller);
}

struct gated_controller *gated_controller_create(struct launch_shared *shared,
                                                 const struct job_controller *jobs,
                                                 const struct routing *routing)
{
    struct gated_controller *controller = xcalloc(1, sizeof(*controller));
    const struct workload_listener listener = {object_changed, object_deleted, controller};
    const struct workload_listener of_parents = {parent_changed, parent_deleted, controller};

    controller->shared = shared;
    controller->link = shared->link;
    controller->jobs = jobs;
    controller->routing = *routing;
    controller->is_shadow = jobs->options.shadow;
    controller->loop = kube_client_loop(shared->link.client);
    task_init(&controller->task, controller->loop, work, controller);
    pod_watch_start(controller);
    controller->parts = parts_create(controller);
    controller->child_jobs = child_jobs_create(controller);
    if (jobs->options.namespace && !scope_observes(shared->link.scope))
        controller->room_store = room_store_create(controller, jobs->options.namespace);
    KINDS_EACH (kind) {
        if (controller->is_shadow && !kind_is_job(kind))
            continue;
        /* The mirror watches pods. */
        if (kind->versions[0] && kind != &pod_kind &&
            scope_mode(shared->link.scope, kind) == KIND_ADMIT_ONLY)
            workload_watch_follow(shared->watch, kind, kind->replication ? &of_parents : &listener);
    }
    return controller;
}

void gated_controller_destroy(struct gated_controller *controller)
{
    if (!controller)
        return;
    LIST_EACH (group, &controller->groups, struct group, in_all)
        group_destroy(group);
    pods_clear(controller);
    parts_destroy(controller->parts);
    child_jobs_destroy(controller->child_jobs);
    room_store_destroy(controller->room_store);
    parents_clear(controller);
    task_cancel(&controller->task);
    free(controller);
}
