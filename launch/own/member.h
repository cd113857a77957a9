/* member.h - which member of which job a pod or a service is, and what the controller keeps of a
 * member's pod. */
#ifndef MUSTER_LAUNCH_OWN_MEMBER_H
#define MUSTER_LAUNCH_OWN_MEMBER_H

#include "kinds/kubeflow/spec.h"
#include "workload/object.h"
#include "workload/record.h"

/* The strings are borrowed from the object. */
struct membership {
    const struct kind *kind; /* a row of the table, and never a variant */
    const char *job_name;
    const char *job_uid; /* NULL for a launcher that mpi-operator made through a batch Job */
    int role;
    int32_t index;
    uint32_t attempt;
};

/* Goes by the owner and the name, since labels differ between operators and may be edited. */
bool membership_read(json_object *object, struct membership *member);

enum member_phase {
    MEMBER_PENDING,
    MEMBER_RUNNING,
    MEMBER_SUCCEEDED,
    MEMBER_FAILED,
};

struct job_pod {
    const char *uid; /* the strings are atoms */
    const char *namespace;
    const char *name;
    const char *node;    /* NULL until it is bound */
    const char *queue;   /* that it was admitted to, or NULL */
    const char *trouble; /* why it failed or is not ready, or NULL */
    int role;
    int32_t index;
    uint32_t attempt;

    enum member_phase phase;
    int32_t exit_code; /* of the container that failed it, or JOB_UNSET */
    int32_t restarts;
    int64_t created_at;
    int64_t unready_since; /* 0 once it has been ready */

    bool in_batch_job;
    bool has_run;
    bool stuck;    /* `trouble` is a fault of its own, not a wait for something */
    bool rejected; /* by its kubelet, before it ran */
    bool evicted;  /* by its kubelet */
    bool stopped;  /* its activeDeadlineSeconds is 1 */
    bool deleting;
    bool interrupted; /* its deletion began before it ended */

    /* The controller's notes. */
    bool gone;      /* kept until its end has been judged */
    bool dismissed; /* no longer counts for or against the job */
    bool noted;     /* its end has been counted and reported */
    bool asked;     /* a request to delete or stop it has been sent */
    bool node_lost; /* deleted by force, as its node is gone */
};

/* Takes in the pod's latest state. `pod` is zeroed the first time. */
void job_pod_update(struct job_pod *pod, const struct membership *member, json_object *object,
                    int64_t now);

void job_pod_clear(struct job_pod *pod);

bool job_pod_has_ended(const struct job_pod *pod);

enum pod_fate {
    FATE_LIVE,
    FATE_SUCCEEDED,
    FATE_REPLACED, /* through no fault of the job, so it costs no retry */
    FATE_RETRIED,
    FATE_ABANDONED, /* failed for good, and the job goes on without it */
    FATE_FATAL,
};

/* What the job's restart policy makes of the pod. */
enum pod_fate job_pod_fate(const struct job_pod *pod, const struct job_spec *job);

/* Such as "pod a-worker-0 on node-3 exited with code 1". The caller frees it. */
char *job_pod_story(const struct job_pod *pod);

#endif
