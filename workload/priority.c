/* priority.c - the priority classes that a job can name itself: Kueue's, and Kubernetes' own. */
#include "base/error.h"
#include "kube/kind_watch.h"
#include "kube/mirror.h"
#include "launch/own/job.h"

#define CLASSES_PATH(version) "/apis/kueue.x-k8s.io/" version "/workloadpriorityclasses"

void priorities_changed(void *context)
{
    struct job_controller *controller = context;

    STRMAP_EACH (each, &controller->jobs) {
        struct job *job = each.value;

        if (job->request.workload_class || job->request.priority_class) {
            job->gang_current = false;
            job_wake(job);
        }
    }
}

static void class_changed(void *context, json_object *object)
{
    struct job_controller *controller = context;
    const char *name = object_ref_of(object).name;
    int32_t value = (int32_t)json_int(object, "value", 0);

    free(strmap_remove(&controller->workload_priorities, name));
    strmap_put(&controller->workload_priorities, name, xmemdup(&value, sizeof(value)));
    priorities_changed(controller);
}

static void class_deleted(void *context, const struct object_ref *ref, json_object *last)
{
    struct job_controller *controller = context;

    (void)last;
    free(strmap_remove(&controller->workload_priorities, ref->name));
    priorities_changed(controller);
}

void priority_watches_start(struct job_controller *controller)
{
    struct informer_spec spec = {
        .path = CLASSES_PATH("v1beta2"),
        .changed = class_changed,
        .deleted = class_deleted,
        .context = controller,
    };

    /* Start-up does not wait for these: they may need Kueue's conversion webhook, which may be
     * gone. A job that names a class waits until it is known. */
    controller->workload_classes =
        kind_watch_create(controller->kube, &spec, CLASSES_PATH("v1beta1"));
}

void priority_watches_stop(struct job_controller *controller)
{
    kind_watch_destroy(controller->workload_classes);
    strmap_clear(&controller->workload_priorities, free);
}

bool priority_by_name(const struct job_controller *controller, const struct job_request *request,
                      struct gang_spec *gang, struct error *err)
{
    const char *name = request->workload_class ? request->workload_class : request->priority_class;
    const int32_t *value = strmap_get(&controller->workload_priorities, request->workload_class);

    if (value)
        gang->priority = *value;
    if (value || !name)
        return true;

    const struct priority_class *class = mirror_priority_class(controller->mirror, name);
    if (!class) {
        return error_set(err, "there is no %sPriorityClass named %s",
                         request->workload_class ? "WorkloadPriorityClass or " : "", name);
    }
    gang->priority = class->value;
    gang->never_preempts = class->never_preempts;
    return true;
}
