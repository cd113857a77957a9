/* verdict.h - what a job's pods, taken together, mean for the job. */
#ifndef MUSTER_LAUNCH_OWN_VERDICT_H
#define MUSTER_LAUNCH_OWN_VERDICT_H

#include "base/duration.h"
#include "base/strmap.h"
#include "kinds/kubeflow/status.h"
#include "launch/own/member.h"
#include "workload/record.h"

/* A lost member may take this long to save its work and stop, and its peers with it. */
#define PEER_STOP_MS (5 * MINUTE_MS)

/* They may then wait for it before they fail, for as long as PyTorch's longest default. */
#define PEER_TIMEOUT_MS (PEER_STOP_MS + 30 * MINUTE_MS)

/* Once the gang is ready again, its containers' restarts are still forgiven for this long. */
#define SETTLING_MS (30 * SECOND_MS)

enum pod_fate {
    FATE_LIVE,
    FATE_SUCCEEDED,
    FATE_INTERRUPTED,   /* and the record does not say so yet */
    FATE_REPLACED,      /* through no fault of the job, so it costs no retry */
    FATE_RESTARTS_GANG, /* likewise, but the job cannot replace one member */
    FATE_RETRIED,
    FATE_ABANDONED, /* failed for good, and the job goes on without it */
    FATE_FATAL,
};

/* What the job's restart policy makes of the pod. */
enum pod_fate job_pod_fate(const struct job_pod *pod, const struct job_spec *job,
                           const struct job_record *record);

/* Its member's role, as the core and the record name it. */
const char *job_pod_role(const struct job_pod *pod, const struct job_spec *job);

enum outcome {
    OUTCOME_NONE,
    OUTCOME_SUCCEEDED,
    OUTCOME_INTERRUPTED, /* record that, and judge again */
    OUTCOME_FAILED,
    OUTCOME_OUT_OF_RETRIES,
    OUTCOME_OVERUSED,
    OUTCOME_RESTART, /* the whole gang */
    OUTCOME_REPLACE, /* some pods */
};

/* The pods are borrowed. */
struct verdict {
    enum outcome outcome;
    const struct job_pod *culprit; /* for all but the first two outcomes */
    bool spends_retry;             /* for the last two */
    int64_t restarts; /* of containers, that count against backoffLimit unless they are forgiven */
    struct role_counts counts[JOB_MAX_ROLES];
    bool running; /* the deciding role runs */
    bool whole;   /* every member of the gang runs or is done */

    /* Of the gang's bound pods that have never been ready, the one most likely at fault, and the
     * earliest time from which any has waited. */
    const struct job_pod *unready;
    int64_t unready_since;
};

/* `pods` maps names to struct job_pod. Dismissed ones are ignored. */
struct verdict job_judge(const struct job_spec *job, const struct job_record *record,
                         const struct strmap *pods);

#endif
