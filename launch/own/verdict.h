/* verdict.h - what a job's pods, taken together, mean for the job. */
#ifndef MUSTER_LAUNCH_OWN_VERDICT_H
#define MUSTER_LAUNCH_OWN_VERDICT_H

#include "base/strmap.h"
#include "kinds/kubeflow/status.h"
#include "launch/own/member.h"
#include "workload/record.h"

enum outcome {
    OUTCOME_NONE,
    OUTCOME_SUCCEEDED,
    OUTCOME_FAILED,
    OUTCOME_OUT_OF_RETRIES,
    OUTCOME_REPLACE, /* some pods are to be replaced, or the gang restarted */
};

/* The pods are borrowed. */
struct verdict {
    enum outcome outcome;
    const struct job_pod *culprit; /* for the last three outcomes */
    struct role_counts counts[JOB_MAX_ROLES];
    bool running; /* the deciding role runs */
    bool whole;   /* every member of the gang runs or is done */

    /* Of the gang's bound pods that have never been ready, the one most likely at fault, and the
     * earliest time from which any has waited. */
    const struct job_pod *unready;
    int64_t unready_since;
};

/* `pods` maps UIDs to struct job_pod. Dismissed ones are ignored. */
struct verdict job_judge(const struct job_spec *job, const struct job_record *record,
                         const struct strmap *pods);

#endif
