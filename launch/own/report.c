/* report.c - a Kubeflow job as the API shows it. */
#include "launch/own/report.h"

#include "sched/show.h"
#include "workload/past.h"
#include "workload/report.h"

static struct sched *sched_of(const struct job *job)
{
    return driver_sched(job->controller->link.driver);
}

/* Peers that fail after the job has are not its cause. */
static bool has_failed_by_itself(const struct job *job, const struct job_pod *pod)
{
    return pod->health.has_failed && !pod->health.was_stopped && !pod->dismissed &&
           (!pod->interruption || pod->overused) &&
           (!job->status.completed_at || pod->ended_at <= job->status.completed_at);
}

void job_report_failure(struct job *job, const struct job_pod *fallback)
{
    const struct job_pod *first = NULL;

    JOB_PODS_EACH (pod, job) {
        if (has_failed_by_itself(job, pod) && (!first || job_pod_ended_before(pod, first)))
            first = pod;
    }
    first = first ? first : fallback;
    if (!first)
        return;

    char *story = job_pod_story(first);
    const struct member_failure member = {
        .pod = first->name,
        .role = job_pod_role(first, &job->spec),
        .index = first->index,
        .node = first->node,
        .message = story,
        .time = first->health.exit.time,
    };

    past_set_failure(job_record_past(&job->record), &member, &first->health);
    free(story);
}

void job_report_pods(struct job *job)
{
    const struct past *past = job_record_past(&job->record);
    bool is_finished = job_status_is_finished(&job->status);
    bool end_is_recorded = job->record.ended_at && past->run.queue;
    struct startup_count count = {0};

    /* The record is written after the status, so a restart in between finds only the pods. */
    if (job->end == END_FOUND_STORED && !job->is_recalled && !end_is_recorded &&
        !past->failure.pod && job_status_holds(&job->status, JOB_FAILED))
        job_report_failure(job, NULL);
    JOB_PODS_EACH (pod, job) {
        if (!is_finished && !pod->dismissed && !pod->interruption)
            startup_count_pod(&count, &pod->health, pod->name, pod->node);
    }
    startup_update(&job->startup, &count, sched_of(job), job->uid);
}

void job_report_stored_end(struct job *job)
{
    job->end = END_STORED;
    sched_show_gang(sched_of(job), job->uid);
}

static const struct job *job_of(const struct gang_owner *owner)
{
    return CONTAINER_OF(owner, const struct job, owner);
}

static void describe(const struct gang_owner *owner, struct workload *workload)
{
    const struct job *job = job_of(owner);
    bool failed = job_status_holds(&job->status, JOB_FAILED);
    const struct condition *end =
        job_status_find(&job->status, failed ? JOB_FAILED : JOB_SUCCEEDED);

    *workload = (struct workload){
        .api_version = job->spec.api_version,
        .kind = job->spec.kind,
        .suspendable = true,
        .application_id = job->request.application_id,
        .created_at = job->created_at,
        .started_at = job->status.started_at,
        .past = job->record.past,
        .startup = &job->startup,
        .request = &job->request,
        .after_met = job->record.gang.after_met,
        .finished_at = job->status.completed_at,
        .ended_before = job->end == END_FOUND_STORED,
        .end_is_unstored = job->end < END_STORED,
        .failed = failed,
        .reason = end ? end->reason : NULL,
        .message = end ? end->message : NULL,
    };
}

static void describe_pod(const struct gang_owner *owner, const char *name, struct workload_pod *pod)
{
    const struct job_pod *known = strmap_get(&job_of(owner)->pods, name);

    if (known)
        *pod = (struct workload_pod){.running = known->phase == MEMBER_RUNNING,
                                     .health = &known->health,
                                     .interruption = known->interruption};
}

static struct workload_switch find_switch(const struct gang_owner *owner)
{
    const struct job *job = job_of(owner);

    return (struct workload_switch){job_suspend_path(&job->spec),
                                    job->suspension >= SUSPENSION_HELD, NULL};
}

const struct workload_class job_workload_class = {describe, describe_pod, find_switch};
