#include "launch/gated/child_jobs.h"

#include "base/text.h"
#include "kinds/jobset.h"
#include "kinds/table.h"
#include "workload/object.h"
#include "workload/scope.h"

struct child_jobs {
    struct gated_controller *controller;
    struct strmap by_name; /* with the namespace; only those that have had a success */
};

struct child_job {
    json_object *owner; /* the reference to its JobSet */
    int64_t successes;
};

static void child_job_destroy(void *value)
{
    struct child_job *job = value;

    json_free(job->owner);
    free(job);
}

/* A JobSet that is part of another job has that job's name. */
static void touch_owner(struct child_jobs *jobs, const char *namespace, const struct child_job *job)
{
    KINDS_EACH (kind) {
        if (kind != &jobset_kind && kind->part.kind != &jobset_kind)
            continue;

        struct group *group = group_find(jobs->controller, &job_style, kind, namespace,
                                         json_text_or_empty(job->owner, "name"), false);

        if (group)
            group_touch(group);
    }
}

static void job_deleted(void *context, const struct kind *kind, const struct object_ref *ref)
{
    struct child_jobs *jobs = context;
    struct child_job *job =
        strmap_remove(&jobs->by_name, object_key(ref->namespace, ref->name).text);

    (void)kind;
    if (!job)
        return;
    touch_owner(jobs, ref->namespace, job);
    child_job_destroy(job);
}

static int64_t successes_of(json_object *job)
{
    json_object *status = json_map(job, "status");

    if (object_is_deleting(job) || !jobset_is_exclusive(json_map(job, "spec.template")))
        return 0;
    return status_holding(status, "Complete") ? INT32_MAX
                                              : MIN(json_int(status, "succeeded", 0), INT32_MAX);
}

static void job_changed(void *context, const struct kind *kind, json_object *object)
{
    struct child_jobs *jobs = context;
    const struct object_ref ref = object_ref_of(object);
    struct child_job job = {controller_ref(object), successes_of(object)};

    job_deleted(jobs, kind, &ref);
    if (job.successes <= 0 || kind_of(job.owner) != &jobset_kind)
        return;
    json_hold(job.owner);
    strmap_put(&jobs->by_name, object_key(ref.namespace, ref.name).text,
               xmemdup(&job, sizeof(job)));
    touch_owner(jobs, ref.namespace, &job);
}

struct child_jobs *child_jobs_create(struct gated_controller *controller)
{
    struct child_jobs *jobs =
        xmemdup(&(struct child_jobs){.controller = controller}, sizeof(*jobs));

    if (scope_mode(controller->link.scope, &jobset_kind) != KIND_OFF)
        workload_watch_follow(controller->shared->watch, &batch_job_kind,
                              &(struct workload_listener){job_changed, job_deleted, jobs});
    return jobs;
}

void child_jobs_destroy(struct child_jobs *jobs)
{
    strmap_clear(&jobs->by_name, child_job_destroy);
    free(jobs);
}

int64_t child_job_successes(const struct child_jobs *jobs, json_object *jobset, const char *set)
{
    const struct object_ref ref = object_ref_of(jobset);
    char *name = xasprintf("%s-%s", ref.name, set);
    const struct child_job *job = strmap_get(&jobs->by_name, object_key(ref.namespace, name).text);

    free(name);
    return job && json_text_is(job->owner, "uid", ref.uid) ? job->successes : 0;
}
