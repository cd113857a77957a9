#include "cmd/client/kinds.h"

#include <strings.h>

#include "base/text.h"
#include "kinds/kubeflow/status.h"
#include "net/timestamp.h"
#include "workload/outline.h"
#include "workload/record.h"
#include "workload/request.h"
#include "workload/routing.h"

static const char *const states[] = {
    [JOB_CREATED] = "Waiting",     [JOB_QUEUED] = "Waiting",       [JOB_ADMITTED] = "Launching",
    [JOB_RUNNING] = "Running",     [JOB_RESTARTING] = "Launching", [JOB_SUSPENDED] = "Suspended",
    [JOB_SUCCEEDED] = "Succeeded", [JOB_FAILED] = "Failed",
};

static void describe_status(const struct job_spec *spec, json_object *object, json_object *job)
{
    struct job_status status = {0};
    const struct condition *stage = NULL;
    int64_t active = 0;

    job_status_read(&status, spec->kind, object);
    VEC_EACH (condition, &status.conditions)
        stage = condition->holds ? condition : stage;
    json_set_text(job, "state", states[stage ? stage->type : JOB_CREATED]);
    if (stage && stage->type != JOB_CREATED && !text_is_empty(stage->message))
        json_set_text(job, "message", stage->message);
    if (stage && stage->reason && (stage->type == JOB_QUEUED || job_status_is_finished(&status)))
        json_set_text(job, "reason", stage->reason);
    if (status.completed_at)
        json_set_text(job, "finishedAt", timestamp_format(status.completed_at).text);
    for (size_t i = 0; i < JOB_MAX_ROLES; i++)
        active += status.counts[i].active;
    json_set_int(job, "members.total", job_member_count(spec));
    json_set_int(job, "members.bound", active);
    job_status_clear(&status);
}

static bool describe_kubeflow(const struct stored_kind *kind, json_object *object, json_object *job)
{
    struct job_spec spec = {0};
    struct job_request request = {0};
    struct job_record state = {0};

    /* Of a job that is not valid, the status says so. */
    if (job_spec_read(&spec, job_kind_of_stored(job_kind_named(kind->name), object), object, NULL))
        job_request_read(&request, &spec, object, NULL);
    job_record_read(&state, object, NULL);
    if (state.queue || request.queue)
        json_set_text(job, "queue", state.queue ? state.queue : request.queue);
    if (request.application_id)
        json_set_text(job, "applicationId", request.application_id);
    describe_status(&spec, object, job);
    job_record_clear(&state);
    job_request_clear(&request);
    job_spec_clear(&spec);
    return true;
}

static const char *batch_state(const struct outline *outline, json_object *object, int64_t ready)
{
    if (outline->end)
        return outline->failed ? "Failed" : "Succeeded";
    if (json_flag(object, outline->suspend_path, false))
        return "Suspended";
    if (ready > 0)
        return "Running";
    return annotation_of(object, RECORD_KEY) ? "Launching" : "Waiting";
}

static bool describe_batch(const struct stored_kind *kind, json_object *object, json_object *job)
{
    struct outline outline;
    struct job_record state = {0};
    int64_t ready = json_int(object, "status.ready", 0);
    int64_t total = 0;

    if (!outline_applies(NULL, kind->name, object))
        return false;
    outline_read(&outline, kind->name, object, NULL);
    job_record_read(&state, object, NULL);
    VEC_EACH (set, &outline.sets) {
        json_object *status =
            json_find(json_array(object, "status.replicatedJobsStatus"), "name", set->name);

        total += set->width;
        ready += MIN(json_int(status, "ready", 0) * set->job_width, set->width);
    }
    json_set_text(job, "state", batch_state(&outline, object, ready));
    if (state.queue || outline.request.queue)
        json_set_text(job, "queue", state.queue ? state.queue : outline.request.queue);
    if (outline.end)
        json_set_text(job, "finishedAt", json_text(outline.end, "lastTransitionTime"));
    json_set_int(job, "members.total", total);
    json_set_int(job, "members.bound", ready);
    job_record_clear(&state);
    outline_clear(&outline);
    return true;
}

#define KUBEFLOW                                                                           \
    .job_label = KUBEFLOW_LABEL("job-name"), .role_label = KUBEFLOW_LABEL("replica-type"), \
    .index_label = KUBEFLOW_LABEL("replica-index"), .describe = describe_kubeflow

const struct stored_kind stored_kinds[] = {
    {"TFJob", "tfjobs", {"kubeflow.org/v1"}, KUBEFLOW},
    {"PyTorchJob", "pytorchjobs", {"kubeflow.org/v1"}, KUBEFLOW},
    {"JAXJob", "jaxjobs", {"kubeflow.org/v1"}, KUBEFLOW},
    {"MXJob", "mxjobs", {"kubeflow.org/v1"}, KUBEFLOW},
    {"XGBoostJob", "xgboostjobs", {"kubeflow.org/v1"}, KUBEFLOW},
    {"PaddleJob", "paddlejobs", {"kubeflow.org/v1"}, KUBEFLOW},
    {"MPIJob", "mpijobs", {"kubeflow.org/v1", "kubeflow.org/v2beta1"}, KUBEFLOW},
    {"Job",
     "jobs",
     {"batch/v1"},
     "batch.kubernetes.io/job-name",
     NULL,
     "batch.kubernetes.io/job-completion-index",
     describe_batch},
    {"JobSet",
     "jobsets",
     {"jobset.x-k8s.io/v1alpha2"},
     JOBSET_LABEL("jobset-name"),
     JOBSET_LABEL("replicatedjob-name"),
     "batch.kubernetes.io/job-completion-index",
     describe_batch},
    {0},
};

static bool is_named(const char *given, const char *name)
{
    size_t len = strcspn(given, ".");

    return len == strlen(name) && strncasecmp(given, name, len) == 0;
}

const struct stored_kind *stored_kind_named(const char *name)
{
    for (const struct stored_kind *kind = stored_kinds; kind->name; kind++) {
        if (is_named(name, kind->name) || is_named(name, kind->plural))
            return kind;
    }
    return NULL;
}
