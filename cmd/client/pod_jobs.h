/* pod_jobs.h - pod groups and lone pods, which the Kubernetes API has only as pods. */
#ifndef MUSTER_CMD_CLIENT_POD_JOBS_H
#define MUSTER_CMD_CLIENT_POD_JOBS_H

#include "net/json.h"

/* The field selector for the pods that may make such jobs. */
#define POD_JOBS_SELECTOR "spec.schedulerName=muster"

bool pod_job_has(json_object *job, json_object *pod);

/* Appends to `jobs`, in the form of /api/v1, those that `pods` make. The pods of a job that is in
 * `jobs` already make none. */
void pod_jobs_add(json_object *jobs, json_object *pods);

#endif
