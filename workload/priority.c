#include "workload/priority.h"

#include "base/error.h"
#include "base/strmap.h"
#include "kube/mirror/mirror.h"
#include "kube/watch/kind_watch.h"

#define CLASSES_PATH(version) "/apis/kueue.x-k8s.io/" version "/workloadpriorityclasses"

#define USER_PRIORITY_MAX 1000000000

struct priorities {
    const struct mirror *mirror;
    struct shape_cache *shapes;
    loop_callback *changed;
    void *context;
    struct kind_watch *watch;
    struct strmap values; /* of Kueue's classes, by name; each an int32_t */
};

static void class_changed(void *context, json_object *object)
{
    struct priorities *priorities = context;
    const char *name = object_ref_of(object).name;
    int32_t value = (int32_t)json_int(object, "value", 0);

    free(strmap_remove(&priorities->values, name));
    strmap_put(&priorities->values, name, xmemdup(&value, sizeof(value)));
    priorities->changed(priorities->context);
}

static void class_deleted(void *context, const struct object_ref *ref)
{
    struct priorities *priorities = context;

    free(strmap_remove(&priorities->values, ref->name));
    priorities->changed(priorities->context);
}

struct priorities *priorities_create(const struct cluster_link *link, struct shape_cache *shapes,
                                     loop_callback *changed, void *context)
{
    struct priorities *priorities = xcalloc(1, sizeof(*priorities));
    const struct informer_spec spec = {
        .path = CLASSES_PATH("v1beta2"),
        .changed = class_changed,
        .deleted = class_deleted,
        .context = priorities,
    };

    *priorities = (struct priorities){
        .mirror = link->mirror, .shapes = shapes, .changed = changed, .context = context};
    /* Start-up does not wait for these: they may need Kueue's conversion webhook, which may be
     * gone. A job that names a class waits until it is known. */
    priorities->watch = kind_watch_create(link->client, &spec, CLASSES_PATH("v1beta1"));
    mirror_listen(link->mirror,
                  &(struct mirror_listener){.priorities_changed = changed, .context = context});
    return priorities;
}

void priorities_destroy(struct priorities *priorities)
{
    kind_watch_destroy(priorities->watch);
    strmap_clear(&priorities->values, free);
    free(priorities);
}

/* The system's classes are for the cluster's own pods, and anyone can name them. */
static int32_t countable(int32_t priority)
{
    return priority > USER_PRIORITY_MAX ? 0 : priority;
}

static bool is_a_gain(const struct priority_class *class, const struct gang_spec *gang)
{
    return countable(class->value) > gang->pods_priority ||
           (gang->never_preempts && !class->never_preempts);
}

static void take_class(const struct priorities *priorities, const char *name,
                       struct gang_spec *gang)
{
    const struct priority_class *class =
        name ? mirror_priority_class(priorities->mirror, name) : NULL;

    if (!class)
        return;
    gang->priority = countable(class->value);
    gang->priority_class = name;
    gang->never_preempts = class->never_preempts;
}

static bool take_class_if_allowed(const struct priorities *priorities, const char *name,
                                  struct class_check *check, struct gang_spec *gang,
                                  struct error *err)
{
    bool is_answered = true;

    if (gang->intent == GANG_FINISH)
        class_check_stop(check);
    else
        is_answered = class_check_ask(check, priorities->shapes, name, err);
    take_class(priorities, class_check_granted(check), gang);
    return is_answered;
}

bool priorities_apply(const struct priorities *priorities, const struct job_request *request,
                      struct class_check *check, struct gang_spec *gang, struct error *err)
{
    const int32_t *value = strmap_get(&priorities->values, request->workload_class);
    const char *name = value ? NULL : job_request_class(request);
    const struct priority_class *class =
        name ? mirror_priority_class(priorities->mirror, name) : NULL;

    gang->pods_priority = countable(gang->priority);
    gang->priority = value ? *value : gang->pods_priority;
    if (class && is_a_gain(class, gang))
        return take_class_if_allowed(priorities, name, check, gang, err);
    class_check_clear(check);
    take_class(priorities, name, gang);
    return class || !name ||
           error_set(err, "there is no %sPriorityClass named %s",
                     request->workload_class ? "WorkloadPriorityClass or " : "", name);
}
