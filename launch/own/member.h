/* member.h - which member of which job a pod or a service is, and what the controller keeps of a
 * member's pod. */
#ifndef MUSTER_LAUNCH_OWN_MEMBER_H
#define MUSTER_LAUNCH_OWN_MEMBER_H

#include "kinds/kubeflow/spec.h"
#include "launch/notice.h"
#include "workload/interruption.h"
#include "workload/object.h"
#include "workload/pod_health.h"
#include "workload/record.h"

#define RENAMED_MARK "-r"

/* The strings are borrowed from the object. */
struct membership {
    const struct kind *kind; /* a row of the table, and never a variant */
    const char *job_name;
    const char *job_uid; /* NULL for a launcher that mpi-operator made through a batch Job */
    int role;
    int32_t index;
    uint32_t attempt;
    bool is_renamed; /* its name is the member's and RENAMED_MARK and a number */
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
    const char *node;  /* NULL until it is bound */
    const char *queue; /* that it was admitted to, or NULL */
    int role;
    int32_t index;
    uint32_t attempt;
    int64_t loan_at; /* these two are as in the job's record when it was made */
    int64_t interruptions;

    enum member_phase phase;
    enum interruption interruption;
    int32_t exit_code; /* of the container that failed it, or JOB_UNSET */
    int32_t restarts;  /* of all containers but sidecars */
    struct pod_health health;
    int64_t grace;
    int64_t evict_by; /* 0 until it is first evicted */
    struct pod_notice notice;
    int64_t created_at;
    int64_t ended_at;      /* 0 if no container says */
    int64_t disrupted_at;  /* 0 unless it was interrupted and says when */
    int64_t unready_since; /* 0 once it has been ready */
    bool in_batch_job;
    bool is_renamed;
    bool has_run;
    bool main_restarted;
    bool failed_in_init;
    bool evicted;  /* by its kubelet */
    bool overused; /* and that for its own use of memory or disk */
    bool stopped;  /* its activeDeadlineSeconds is 1 */
    bool deleting;
    bool half_deleted; /* a DELETE that was cut short leaves it so, until another comes */

    /* The controller's notes. */
    uint32_t end_rank; /* from 1, in the order in which the job's pods were seen to end */
    bool gone;         /* kept until its end has been judged */
    bool stranded;     /* see sched_pod_is_stranded() */
    bool dismissed;    /* no longer counts for or against the job */
    bool noted;        /* its end has been counted and reported */
    bool asked;        /* a request to delete or stop it has been sent */
    bool protected;    /* its eviction has been refused */
    bool unstoppable;  /* the API server has refused to stop it */
    bool forced;       /* deleted by force, as its node is gone */
};

/* Takes in the pod's latest state. `pod` is zeroed the first time. */
void job_pod_update(struct job_pod *pod, const struct membership *member, json_object *object,
                    int64_t now);

void job_pod_clear(struct job_pod *pod);

bool job_pod_has_ended(const struct job_pod *pod);

/* Pods' own times are in whole seconds, so within one the order in which they were seen counts. */
bool job_pod_ended_before(const struct job_pod *pod, const struct job_pod *other);

/* Such as "pod a-worker-0 on node-3 exited with code 1". The caller frees it. */
char *job_pod_story(const struct job_pod *pod);

#endif
