#include "cmd/client/stored_job.h"

#include "base/text.h"
#include "fleet/names.h"
#include "kinds/kubeflow/status.h"
#include "kinds/table.h"
#include "kube/watch/informer.h"
#include "net/timestamp.h"
#include "workload/job_mark.h"
#include "workload/outline.h"
#include "workload/past_record.h"
#include "workload/reapply.h"
#include "workload/record.h"
#include "workload/request.h"
#include "workload/routing.h"
#include "workload/stamp.h"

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

/* muster keeps such a job's status, which says so too if the job is not valid. */
static void describe_run_by_muster(const struct kind *kind, json_object *object, json_object *job)
{
    struct job_spec spec;
    struct job_request request;

    job_read(&spec, &request, kind, object, NULL);
    describe_status(&spec, object, job);
    job_request_clear(&request);
    job_spec_clear(&spec);
}

static void describe_outline(const struct outline *outline, const char *state_if_unready,
                             json_object *job)
{
    int64_t ready = 0;
    int64_t total = 0;

    VEC_EACH (set, &outline->sets) {
        total += set->width;
        ready += set->ready;
    }
    json_set_text(job, "state", ready > 0 ? "Running" : state_if_unready);
    json_set_int(job, "members.total", total);
    json_set_int(job, "members.bound", ready);
    if (outline->end) {
        json_set_text(job, "state", outline->failed ? "Failed" : "Succeeded");
        json_set_text(job, "finishedAt", json_text(outline->end, "lastTransitionTime"));
    }
}

static bool is_for_a_hub(const struct kind *kind, json_object *object, bool at_hub)
{
    return json_text_is(object, "spec.managedBy", MULTIKUEUE_MANAGER) ||
           annotation_of(object, PLACEMENT_KEY) ||
           (at_hub && job_is_gated_launch(NULL, kind, object));
}

/* The status of a marked kind does not count its pods. */
static const char *state_in(const struct job_record *record, const struct kind *kind)
{
    if (kind_has_marks(kind) && record->gang.running)
        return "Running";
    return record->gang.queue ? "Launching" : "Waiting";
}

/* Its kind cannot say that it has failed, so it only stays suspended. */
static void describe_doom(const struct job_record *record, json_object *job)
{
    json_set_text(job, "state", "Failed");
    json_set_text(job, "reason", record->gang.time.expired ? "OutOfTime" : "Interrupted");
    json_set_text(job, "message", record->doom);
    if (record->doomed_at)
        json_set_text(job, "finishedAt", timestamp_format(record->doomed_at).text);
}

static void describe_failure(const struct member_failure *failure, json_object *job)
{
    if (!failure->pod || !json_text_is(job, "state", "Failed"))
        return;
    json_set(job, "failure", failure_json(failure));
    json_remove(job, "failure.time");
    if (!json_text(job, "message"))
        json_set_text(job, "message", failure->message);
}

bool stored_job_is_unmarked_handshake(const struct kind *kind, json_object *object)
{
    return !kind->recipe && json_flag(object, kind->suspend_path, false) &&
           label_of(object, KUEUE_QUEUE_LABEL) && json_int(object, "metadata.generation", 0) == 1 &&
           !annotation_of(object, STAMP_USER_KEY) && !annotation_of(object, HANDSHAKE_KEY);
}

json_object *stored_job_describe(const struct kind *kind, json_object *object, bool at_hub)
{
    struct job_record record = {0};
    struct outline outline;

    if (!is_for_a_hub(kind, object, at_hub) &&
        (kind_has_marks(kind) ? !job_is_marked(kind, object)
                              : !kind->recipe && !job_is_gated_launch(NULL, kind, object)))
        return NULL;
    outline_read(&outline, kind, object, NULL);
    job_record_read(&record, object, NULL);

    struct object_ref ref = object_ref_of(object);
    json_object *job =
        JSON_OF("uid", ref.uid, "kind", kind->name, "namespace", ref.namespace, "name", ref.name,
                "createdAt", json_text(object, "metadata.creationTimestamp"), "cluster",
                annotation_of(object, PLACEMENT_KEY), "queue",
                record.gang.queue ? record.gang.queue : outline.request.queue, "applicationId",
                outline.request.application_id);

    if (kind->recipe)
        describe_run_by_muster(kind, object, job);
    else
        describe_outline(&outline, state_in(&record, kind), job);
    if (!record.doom)
        describe_failure(&job_record_past(&record)->failure, job);
    if (!outline.end && !kind->recipe && job_record_is_doomed(&record, outline.request.runs_once)) {
        describe_doom(&record, job);
    } else if (!outline.end && (annotation_of(object, HELD_KEY) ||
                                stored_job_is_unmarked_handshake(kind, object))) {
        json_set_text(job, "state", "Waiting");
        json_remove(job, "message");
    } else if (!outline.end && !kind->recipe && json_flag(object, kind->suspend_path, false)) {
        json_set_text(job, "state", "Suspended");
    }
    job_record_clear(&record);
    outline_clear(&outline);
    return job;
}
