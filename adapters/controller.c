/* controller.c - start-up, the watches on other controllers' objects, and the work queue. */
#include "adapters/group.h"
#include "base/duration.h"
#include "base/text.h"
#include "jobs/shapes.h"
#include "jobs/watch_kind.h"
#include "kube/kind_watch.h"
#include "kube/mirror.h"
#include "kube/scope.h"

#define GROUPS_PER_TURN 256
#define START_CHECK_MS 50
#define SHAPES_AWAITED_MS (10 * SECOND_MS)

struct watch {
    struct adapters *adapters;
    const struct adapter *adapter;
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
    struct adapters *adapters = group->adapters;

    list_remove(&group->in_stale);
    if (!is_empty(group)) {
        group_submit(group);
        list_append(&adapters->due, &group->in_due);
        return;
    }
    sched_drop_gang(driver_change(adapters->link.driver), group->uid);
    group_destroy(group);
}

static void work(void *context)
{
    struct adapters *adapters = context;
    bool deciding = driver_is_deciding(adapters->link.driver);

    if (adapters->lists_awaited > 0)
        return;
    for (size_t left = MIN(adapters->due.len, GROUPS_PER_TURN); deciding && left > 0; left--) {
        struct group *group = LIST_ITEM(adapters->due.first, struct group, in_due);

        list_remove(&group->in_due);
        if (!is_empty(group))
            group_act(group);
    }
    for (size_t left = MIN(adapters->stale.len, GROUPS_PER_TURN); left > 0; left--)
        submit_or_drop(LIST_ITEM(adapters->stale.first, struct group, in_stale));
    /* This puts the task behind the core's pass. */
    task_cancel(&adapters->task);
    if (adapters->stale.len > 0 || (deciding && adapters->due.len > 0))
        task_schedule(&adapters->task);
}

static void check_start(void *context)
{
    struct adapters *adapters = context;
    bool loaded = adapters->stale.len == 0 && shape_cache_pending(adapters->shapes) == 0;

    if (adapters->holds_driver && (loaded || loop_now(adapters->loop) >= adapters->hold_until)) {
        adapters->holds_driver = false;
        driver_release(adapters->link.driver);
    }
    if (!driver_is_deciding(adapters->link.driver))
        timer_after(&adapters->start_timer, START_CHECK_MS);
    task_schedule(&adapters->task);
}

static void sort_all_pods(struct adapters *adapters)
{
    STRMAP_EACH (each, &adapters->pods)
        pod_sort(adapters, each.value);
}

static void list_done(void *context)
{
    struct adapters *adapters = context;

    if (--adapters->lists_awaited > 0)
        return;
    sort_all_pods(adapters);
    LIST_EACH (group, &adapters->stale, struct group, in_stale)
        submit_or_drop(group);
    adapters->hold_until = loop_now(adapters->loop) + SHAPES_AWAITED_MS;
    timer_after(&adapters->start_timer, 0);
}

static struct group *group_of(const struct watch *watch, const struct object_ref *ref, bool add)
{
    return group_find(watch->adapters, watch->adapter, watch->kind, ref->namespace, ref->name, add);
}

static void object_deleted(void *context, const struct object_ref *ref, json_object *last)
{
    struct group *group = group_of(context, ref, false);

    (void)last;
    if (!group || !json_text_is(group->object, "metadata.uid", ref->uid))
        return;
    if (group->adapter == &suspended_adapter) {
        group->adapter->clear(group);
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
    struct scope *scope = watch->adapters->link.scope;
    bool in_scope = scope_manages(scope, object_ref_of(object).namespace);

    if (watch->adapter != &suspended_adapter)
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
    struct adapters *adapters = watch->adapters;
    struct object_ref ref = object_ref_of(object);

    if (!is_wanted(watch, object)) {
        object_deleted(context, &ref, NULL);
        return;
    }

    struct group *group = group_of(watch, &ref, true);
    bool may_have_pods =
        !group->object && watch->adapter == &suspended_adapter && !annotation_of(object, HELD_KEY);

    json_free(group->object);
    group->object = json_hold(object);
    group->api_version = version_of(watch, object);
    group->plural = watch->plural;
    group->object_changed = true;
    group_touch(group);
    if (may_have_pods && adapters->lists_awaited == 0)
        sort_all_pods(adapters);
}

static void watch_synced(void *context)
{
    list_done(((struct watch *)context)->adapters);
}

static void follow(struct adapters *adapters, const struct adapter *adapter, const char *kind,
                   const char *plural, const char *api_version, const char *fallback_version)
{
    if (scope_mode(adapters->link.scope, kind) != KIND_ADMIT_ONLY)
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

    *watch = (struct watch){adapters, adapter, kind, plural, api_version, fallback_version, NULL};
    watch->objects = kind_watch_create(adapters->link.client, &spec, fallback);
    VEC_PUSH(&adapters->watches, watch);
    adapters->lists_awaited++;
    free(fallback);
    free(path);
}

static void follow_all(struct adapters *adapters)
{
    follow(adapters, &suspended_adapter, "Job", "jobs", "batch/v1", NULL);
    follow(adapters, &suspended_adapter, "JobSet", "jobsets", "jobset.x-k8s.io/v1alpha2", NULL);
    for (const struct job_kind *const *kind = job_kinds; *kind; kind++) {
        follow(adapters, &suspended_adapter, (*kind)->name, (*kind)->plural, "kubeflow.org/v1",
               job_kind_fallback_version(*kind));
    }
    follow(adapters, &coscheduling_adapter, "PodGroup", "podgroups", "scheduling.x-k8s.io/v1alpha1",
           NULL);
    follow(adapters, &volcano_adapter, "PodGroup", "podgroups", "scheduling.volcano.sh/v1beta1",
           NULL);
}

static void scope_changed(void *context)
{
    struct adapters *adapters = context;

    VEC_EACH (watch, &adapters->watches)
        kind_watch_replay((*watch)->objects);
    mirror_replay_pods(adapters->link.mirror);
}

struct adapters *adapters_create(const struct cluster_link *link, const struct job_controller *jobs,
                                 const struct routing *routing)
{
    struct adapters *adapters = xcalloc(1, sizeof(*adapters));

    adapters->link = *link;
    adapters->jobs = jobs;
    adapters->routing = *routing;
    adapters->loop = kube_client_loop(link->client);
    adapters->shapes = shape_cache_create(link->client, link->mirror, &suspended_shape_client);
    task_init(&adapters->task, adapters->loop, work, adapters);
    timer_init(&adapters->start_timer, adapters->loop, check_start, adapters);

    adapters->holds_driver = true;
    driver_hold(link->driver);
    adapters->lists_awaited = 1;
    mirror_listen(link->mirror,
                  &(struct mirror_listener){.synced = list_done, .context = adapters});
    pod_watch_start(adapters);
    follow_all(adapters);
    scope_listen(link->scope, scope_changed, adapters);
    return adapters;
}

void adapters_destroy(struct adapters *adapters)
{
    if (!adapters)
        return;
    VEC_EACH (watch, &adapters->watches) {
        kind_watch_destroy((*watch)->objects);
        free(*watch);
    }
    VEC_CLEAR(&adapters->watches);
    LIST_EACH (group, &adapters->groups, struct group, in_all)
        group_destroy(group);
    pods_clear(adapters);
    shape_cache_destroy(adapters->shapes);
    task_cancel(&adapters->task);
    timer_stop(&adapters->start_timer);
    free(adapters);
}
