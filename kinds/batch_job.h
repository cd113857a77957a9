/* batch_job.h - for kinds that are made of batch Jobs. */
#ifndef MUSTER_KINDS_BATCH_JOB_H
#define MUSTER_KINDS_BATCH_JOB_H

#include "workload/outline.h"

#define BATCH_INDEX_LABEL "batch.kubernetes.io/job-completion-index"

/* The pods of `copies` Jobs with this spec. */
struct pod_set batch_job_pods(const char *name, json_object *spec, int64_t copies);

#endif
