/* batch_job.h - for kinds that are made of batch Jobs. */
#ifndef MUSTER_KINDS_BATCH_JOB_H
#define MUSTER_KINDS_BATCH_JOB_H

#include "workload/outline.h"

#define BATCH_INDEX_LABEL "batch.kubernetes.io/job-completion-index"

/* The pods of `copies` Jobs with this spec. */
struct pod_set batch_job_pods(const char *name, json_object *spec, int64_t copies);

/* Has the Job controller leave disrupted pods out of backoffLimit, where Kubernetes allows that and
 * the spec does not say otherwise. */
void batch_job_ignore_disruptions(json_object *spec);

/* For an update. Gives the spec what the API server and the function above added to `old`, and
 * which may not change. */
void batch_job_carry_over(json_object *spec, json_object *old);

#endif
