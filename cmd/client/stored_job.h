/* stored_job.h - a job as the command line can read it from the Kubernetes API alone. pod_jobs.h
 * has the workloads that are only pods. */
#ifndef MUSTER_CMD_CLIENT_STORED_JOB_H
#define MUSTER_CMD_CLIENT_STORED_JOB_H

#include "workload/kind.h"

/* In the form of a job in /api/v1, for the caller to free. NULL if muster does not queue it. */
json_object *stored_job_describe(const struct kind *kind, json_object *object, bool at_hub);

/* Whether another controller's job is suspended only by Kueue's handshake, and neither the webhook
 * nor the daemon has marked it as such. */
bool stored_job_is_unmarked_handshake(const struct kind *kind, json_object *object);

#endif
