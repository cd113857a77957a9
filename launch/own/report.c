/* report.c - a Kubeflow job as the API shows it. */
#include "workload/report.h"
#include "launch/own/job.h"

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
        .finished_at = job->status.completed_at,
        .failed = failed,
        .reason = end ? end->reason : NULL,
        .message = end ? end->message : NULL,
    };
}

static void describe_pod(const struct gang_owner *owner, const char *name, struct workload_pod *pod)
{
    const struct job_pod *known = strmap_get(&job_of(owner)->pods, name);

    if (known)
        *pod = (struct workload_pod){known->phase == MEMBER_RUNNING, known->trouble};
}

static struct workload_switch find_switch(const struct gang_owner *owner)
{
    const struct job *job = job_of(owner);

    return (struct workload_switch){job_suspend_path(&job->spec),
                                    job->suspension >= SUSPENSION_HELD, NULL};
}

const struct workload_class job_workload_class = {describe, describe_pod, find_switch};
