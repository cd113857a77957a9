/* controller.c - start-up, the watches on other controllers' objects, and the work queue. */
#include "base/duration.h"
#include "base/text.h"
#include "kube/kind_watch.h"
#include "kube/mirror.h"
#include "launch/gated/group.h"
#include "launch/own/watch_kind.h"
#include "workload/scope.h"
#include "workload/shapes.h"

#define GROUPS_PER_TURN 256
#define START_CHECK_MS 50
#define SHAPES_AWAITED_MS (10 * SECOND_MS)

struct watch {
    struct gated_controller *controller;
    const struct style *style;
    const char *kind;
    const char *plural;
    const char *api_version;
    const char *fallback_version; /* or NULL */
    struct kind_watch *objects;
};

static bool is_empty(const struct group *group)
{
    return !group->object && strmap_len(&group->pods) == 0;
}

static void submit_or_drop(struct group *group)
{
    struct gated_controller *controller = group->controller;

    list_remove(&group->in_stale);
    if (!is_empty(group)) {
        group_submit(group);
        list_append(&controller->due, &group->in_due);
        return;
    }
    sched_drop_gang(driver_change(controller->link.driver), group->uid);
    group_destroy(group);
}

static void work(void *context)
{
    struct gated_controller *controller = context;
    bool deciding = driver_is_deciding(controller->link.driver);

    if (controller->lists_awaited > 0)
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

static void check_start(void *context)
{
    struct gated_controller *controller = context;
    bool loaded = controller->stale.len == 0 && shape_cache_pending(controller->shapes) == 0;

    if (controller->holds_driver &&
        (loaded || loop_now(controller->loop) >= controller->hold_until)) {
        controller->holds_driver = false;
        driver_release(controller->link.driver);
    }
    if (!driver_is_deciding(controller->link.driver))
        timer_after(&controller->start_timer, START_CHECK_MS);
    task_schedule(&controller->task);
}

static void sort_all_pods(struct gated_controller *controller)
{
    STRMAP_EACH (each, &controller->pods)
        pod_sort(controller, each.value);
}

static void list_done(void *context)
{
    struct gated_controller *controller = context;

    if (--controller->lists_awaited > 0)
        return;
    sort_all_pods(controller);
    LIST_EACH (group, &controller->stale, struct group, in_stale)
        submit_or_drop(group);
    controller->hold_until = loop_now(controller->loop) + SHAPES_AWAITED_MS;
    timer_after(&controller->start_timer, 0);
}

static struct group *group_of(const struct watch *watch, const struct object_ref *ref, bool add)
{
    return group_find(watch->controller, watch->style, watch->kind, ref->namespace, ref->name, add);
}

static void object_deleted(void *context, const struct object_ref *ref, json_object *last)
{
    struct group *group = group_of(context, ref, false);

    (void)last;
    if (!group || !json_text_is(group->object, "metadata.uid", ref->uid))
        return;
    if (group->style == &job_style) {
        group->style->clear(group);
        group_close(group);
    }
    kube_calls_cancel(&group->calls);
    json_free(group->object);
    group->object = NULL;
    group_touch(group);
}

/* A job that muster has gated stays its own when the scope shrinks, or it could never run. */
static bool is_gated(const struct watch *watch, json_object *object)
{
    struct outline outline;
    bool gated = false;

    outline_read(&outline, watch->kind, object, NULL);
    VEC_EACH (set, &outline.sets)
        gated |= pod_is_gated(set->template);
    outline_clear(&outline);
    return gated;
}

static bool is_wanted(const struct watch *watch, json_object *object)
{
    struct scope *scope = watch->controller->link.scope;
    bool in_scope = scope_manages(scope, object_ref_of(object).namespace);

    if (watch->style != &job_style)
        return in_scope;
    if (in_scope && outline_applies(scope, watch->kind, object))
        return true;
    return !json_text_is(controller_ref(object), "kind", "JobSet") &&
           !json_text_is(controller_ref(object), "kind", "MPIJob") && is_gated(watch, object);
}

/* Items of a list of a built-in kind name none. */
static const char *version_of(const struct watch *watch, json_object *object)
{
    const char *fallback = watch->fallback_version;

    return fallback && json_text_is(object, "apiVersion", fallback) ? fallback : watch->api_version;
}

static void object_changed(void *context, json_object *object)
{
    const struct watch *watch = context;
    struct gated_controller *controller = watch->controller;
    struct object_ref ref = object_ref_of(object);

    if (!is_wanted(watch, object)) {
        object_deleted(context, &ref, NULL);
        return;
    }

    struct group *group = group_of(watch, &ref, true);
    bool may_have_pods =
        !group->object && watch->style == &job_style && !annotation_of(object, HELD_KEY);

    json_free(group->object);
    group->object = json_hold(object);
    group->api_version = version_of(watch, object);
    group->plural = watch->plural;
    group->object_changed = true;
    group_touch(group);
    if (may_have_pods && controller->lists_awaited == 0)
        sort_all_pods(controller);
}

static void watch_synced(void *context)
{
    list_done(((struct watch *)context)->controller);
}

static void follow(struct gated_controller *controller, const struct style *style, const char *kind,
                   const char *plural, const char *api_version, const char *fallback_version)
{
    if (scope_mode(controller->link.scope, kind) != KIND_ADMIT_ONLY)
        return;

    struct watch *watch = xcalloc(1, sizeof(*watch));
    char *path = xasprintf("/apis/%s/%s", api_version, plural);
    char *fallback = fallback_version ? xasprintf("/apis/%s/%s", fallback_version, plural) : NULL;
    const struct informer_spec spec = {
        .path = path,
        .changed = object_changed,
        .deleted = object_deleted,
        .synced = watch_synced,
        .context = watch,
    };

    *watch = (struct watch){controller, style, kind, plural, api_version, fallback_version, NULL};
    watch->objects = kind_watch_create(controller->link.client, &spec, fallback);
    VEC_PUSH(&controller->watches, watch);
    controller->lists_awaited++;
    free(fallback);
    free(path);
}

static void follow_all(struct gated_controller *controller)
{
    follow(controller, &job_style, "Job", "jobs", "batch/v1", NULL);
    follow(controller, &job_style, "JobSet", "jobsets", "jobset.x-k8s.io/v1alpha2", NULL);
    for (const struct job_kind *const *kind = job_kinds; *kind; kind++) {
        follow(controller, &job_style, (*kind)->name, (*kind)->plural, "kubeflow.org/v1",
               job_kind_fallback_version(*kind));
    }
    follow(controller, &coscheduling_style, "PodGroup", "podgroups", "scheduling.x-k8s.io/v1alpha1",
           NULL);
    follow(controller, &volcano_style, "PodGroup", "podgroups", "scheduling.volcano.sh/v1beta1",
           NULL);
}

static void scope_changed(void *context)
{
    struct gated_controller *controller = context;

    VEC_EACH (watch, &controller->watches)
        kind_watch_replay((*watch)->objects);
    mirror_replay_pods(controller->link.mirror);
}

struct gated_controller *gated_controller_create(const struct cluster_link *link,
                                                 const struct job_controller *jobs,
                                                 const struct routing *routing)
{
    struct gated_controller *controller = xcalloc(1, sizeof(*controller));

    controller->link = *link;
    controller->jobs = jobs;
    controller->routing = *routing;
    controller->loop = kube_client_loop(link->client);
    controller->shapes = shape_cache_create(link->client, link->mirror, &suspended_shape_client);
    task_init(&controller->task, controller->loop, work, controller);
    timer_init(&controller->start_timer, controller->loop, check_start, controller);

    controller->holds_driver = true;
    driver_hold(link->driver);
    controller->lists_awaited = 1;
    mirror_listen(link->mirror,
                  &(struct mirror_listener){.synced = list_done, .context = controller});
    pod_watch_start(controller);
    follow_all(controller);
    scope_listen(link->scope, scope_changed, controller);
    return controller;
}

void gated_controller_destroy(struct gated_controller *controller)
{
    if (!controller)
        return;
    VEC_EACH (watch, &controller->watches) {
        kind_watch_destroy((*watch)->objects);
        free(*watch);
    }
    VEC_CLEAR(&controller->watches);
    LIST_EACH (group, &controller->groups, struct group, in_all)
        group_destroy(group);
    pods_clear(controller);
    shape_cache_destroy(controller->shapes);
    task_cancel(&controller->task);
    timer_stop(&controller->start_timer);
    free(controller);
}
