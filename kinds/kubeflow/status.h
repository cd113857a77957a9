/* status.h - a job's `status`, as the Kubeflow SDK and kubectl read it. */
#ifndef MUSTER_KINDS_KUBEFLOW_STATUS_H
#define MUSTER_KINDS_KUBEFLOW_STATUS_H

#include "base/vec.h"
#include "kinds/kubeflow/spec.h"

/* After the kind's name, the reason of a failure that an edit mends. */
#define FAILED_VALIDATION "FailedValidation"

/* Each is a type of condition. A job's stage is its last condition, which kubectl shows. */
enum job_stage {
    JOB_CREATED,
    JOB_QUEUED,
    JOB_ADMITTED,
    JOB_RUNNING,
    JOB_RESTARTING,
    JOB_SUSPENDED,
    JOB_SUCCEEDED,
    JOB_FAILED,
};

struct condition {
    enum job_stage type;
    bool holds;
    const char *reason; /* both are atoms */
    const char *message;
    int64_t changed_at; /* when `holds` last changed */
    int64_t updated_at;
};

struct role_counts {
    int32_t active;
    int32_t succeeded;
    int32_t failed;
};

/* A zeroed struct is the status of a new job. */
struct job_status {
    VEC(struct condition) conditions;
    struct role_counts counts[JOB_MAX_ROLES];
    int64_t started_at; /* 0 if unset, like the next */
    int64_t completed_at;
};

/* Fills a zeroed `status` from a job's API object. */
void job_status_read(struct job_status *status, const struct kind *kind, json_object *object);

/* The value of `status`, which the caller frees. */
json_object *job_status_json(const struct job_status *status, const struct job_spec *job);

void job_status_clear(struct job_status *status);

/* NULL if there is none. Valid until the status changes. */
const struct condition *job_status_find(const struct job_status *status, enum job_stage type);

bool job_status_holds(const struct job_status *status, enum job_stage type);
bool job_status_is_finished(const struct job_status *status);

/* Whether the job's stage is `stage`, for `reason` unless that is NULL. */
bool job_status_is_at(const struct job_status *status, enum job_stage stage, const char *reason);

/* Moves the job to `stage`, and adjusts its other conditions and its times to suit. A NULL `reason`
 * is the kind and the stage, as in "TFJobRunning". Does nothing to a finished job. */
void job_status_enter(struct job_status *status, const struct job_spec *job, enum job_stage stage,
                      const char *reason, const char *message, int64_t now);

/* Removes the condition, if the job has it. */
void job_status_drop(struct job_status *status, enum job_stage type);

/* "Running" */
const char *job_stage_name(enum job_stage stage);

#endif
