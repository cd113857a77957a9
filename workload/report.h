/* report.h - what a controller tells the API about a gang, beyond what the core knows. It is the
 * same for every kind of job. Strings are borrowed for the length of the caller's turn. */
#ifndef MUSTER_WORKLOAD_REPORT_H
#define MUSTER_WORKLOAD_REPORT_H

#include "workload/interruption.h"
#include "workload/kind.h"

struct gang_owner;
struct job_request;
struct past;
struct pod_health;
struct startup;

/* Starts zeroed. It is read again after each sched_put_gang() and sched_show_gang(). */
struct workload {
    /* Of the object with the gang's namespace, name and UID; both NULL if there is none to act on.
     */
    const struct kind *kind;
    const char *api_version;
    bool suspendable;

    const char *application_id; /* YuniKorn's, or NULL */
    int64_t created_at;         /* 0 if unknown, like the next two */
    int64_t started_at;

    /* Each may be NULL. The API holds on to `past`, and adds to it. */
    struct past *past;
    const struct startup *startup;
    const struct job_request *request;
    const char *after_met; /* those of the request's `after` that have succeeded */

    /* A replica is shown with all others of its kind and name, as their parent. */
    bool is_replica;
    int64_t ordinal;
    const char *parent_uid; /* which stands for the gang's UID above; may be NULL */
    const char *advice;     /* sentences to follow the reason why it waits; or NULL */

    bool is_stopped_for_good; /* it has failed, though its kind cannot say so and its gang waits */
    bool is_deleted;          /* its gang is finished only because of that */

    /* Once its gang is finished, or it is stopped for good. */
    int64_t finished_at;
    bool failed;
    bool ended_before;    /* an earlier process has stored its end, and so has logged it */
    bool end_is_unstored; /* a restart would find the end anew, so it must not be logged yet */
    const char *reason;   /* both may be NULL */
    const char *message;
    bool has_other_cause; /* it has failed, and not for what any member did */
};

struct workload_pod {
    bool running;
    const struct pod_health *health; /* NULL if the pod is not known */
    enum interruption interruption;
    bool has_index; /* that its controller has given it */
    uint32_t index;
};

struct workload_switch {
    const char *path; /* of the flag that suspends it: "spec.suspend" */
    bool held;        /* the flag is set only until admission, so must be cleared to take effect */
    const char *mark; /* an annotation that says so instead, and is to be removed; or NULL */
};

struct workload_class {
    void (*describe)(const struct gang_owner *owner, struct workload *workload);

    /* May be NULL. `pod` starts zeroed. */
    void (*describe_pod)(const struct gang_owner *owner, const char *name,
                         struct workload_pod *pod);

    /* Only for one that is suspendable. */
    struct workload_switch (*find_switch)(const struct gang_owner *owner);
};

#endif
