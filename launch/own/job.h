/* job.h - what the controller keeps of one job. Private to launch/.
 *
 * Events only update it and call job_wake(). job_reconcile() then compares what exists
 * with what the core wants, so a missed or repeated event does no harm. */
#ifndef MUSTER_LAUNCH_OWN_JOB_H
#define MUSTER_LAUNCH_OWN_JOB_H

#include "base/bitset.h"
#include "kube/client/client.h"
#include "kube/driver.h"
#include "launch/own/controller.h"
#include "launch/own/verdict.h"
#include "launch/shared.h"
#include "net/loop.h"
#include "workload/class_check.h"
#include "workload/scope.h"
#include "workload/startup.h"

/* After the kind, the reason of a job that has used up its run-time limit. */
#define OUT_OF_TIME "OutOfTime"

#define LAUNCH_LANES 4

/* Admitted jobs of like size, which wait for the API server to take earlier ones' pods. */
struct launch_lane {
    struct list waiting;
    size_t creations; /* of pods and services, queued or under way */
    struct task call;
};

struct job_controller {
    struct launch_shared *shared;
    struct cluster_link link;
    struct loop *loop;
    struct job_options options;

    struct strmap jobs;           /* by UID */
    struct strmap pod_owners;     /* "namespace/name" to the job that has that pod */
    struct strmap service_owners; /* likewise */
    struct strmap early_pods;     /* by UID, as text: pods that cannot be read without their job */

    struct strmap lost_nodes; /* by name */

    struct informer *services;

    struct list awake;  /* jobs to reconcile */
    struct list parked; /* likewise, once the core is deciding */
    struct launch_lane lanes[LAUNCH_LANES];
    struct task task;

    char shadow_gang[96]; /* the latest result of shadow_gang_uid() */
};

/* When a write that failed may be tried again. */
struct retry {
    int64_t at;
    int failures;
};

struct job_service {
    const char *uid; /* both are atoms, and NULL while it is being created */
    const char *namespace;
    int role;
    int32_t index;
    bool asked; /* its deletion has been sent */
};

/* What a job needs only from admission on. */
struct job_run {
    struct kube_calls creations; /* of pods */
    struct bitset creating;      /* by index * JOB_MAX_ROLES + role */
    struct retry pod_retry;
    struct retry service_retry;
    struct retry delete_retry;
    int64_t blocked_since;   /* a name that the launch needs is taken; else 0 */
    int64_t replace_at;      /* failed pods are kept until then */
    int64_t failure_seen_at; /* of a failure that may yet turn out to be an interruption; else 0 */
    int64_t stop_reported;   /* see notice_news() */
    uint32_t attempt;
    bool shapes_confirmed;
    bool has_turn; /* it has left its launch lane, in this attempt */
    bool launched; /* the gang has been bound since it was admitted */

    /* Done and not yet reported, since one event stands for a batch. */
    struct batch {
        int32_t count;
        const char *first; /* an atom */
    } batches[4];

    json_object *extras; /* while they are being written */
    size_t next_extra;
    struct strmap extra_hashes; /* "plural/name" to the fingerprint of what was last written */
    const char *autoscaler_uid; /* an atom */
    struct retry extras_retry;
    uint64_t extras_mark; /* stands for the pods that ran when they were last built */
    uint64_t names_mark;  /* likewise for the pods that had other names than their members */
    int64_t extras_built_at;
    bool extras_busy;
    bool extras_current;
    bool extras_exist;
};

/* How far the status that says it has ended has got. */
enum job_end {
    END_UNSTORED,
    END_SENT,
    END_STORED,
    END_FOUND_STORED, /* by an earlier process */
};

/* What the job's `suspend` means. */
enum suspension {
    SUSPENSION_NONE,
    SUSPENSION_PAUSE,
    SUSPENSION_HELD,    /* only until admission, by Kueue's handshake */
    SUSPENSION_UNCLEAR, /* one of those two; it runs on until that is known */
    SUSPENSION_ASKED,   /* likewise, and the question has been sent */
};

/* The write to the job itself that is under way. */
enum saving {
    SAVING_NOTHING,
    SAVING_STATUS,
    SAVING_RECORD,
    SAVING_OTHER
};

struct job {
    struct gang_owner owner;
    struct job_controller *controller;
    const char *uid; /* the map's copy; NULL for a proposal, which is not in the map */
    bool has_object; /* false while only its pods or services are known */
    bool is_foreign; /* its managedBy names another controller, so its pods are anybody's */
    bool is_listed;  /* it is foreign, and has not been deleted */

    struct job_spec spec;
    struct job_request request;
    struct job_status status;
    struct job_record record;
    int64_t generation;
    uint64_t fingerprint; /* of what a user can edit */
    int64_t created_at;
    int64_t queued_at;
    const char *settings; /* an atom: job_settings_text() of its last valid version */
    bool has_annotations;
    bool has_record;  /* the watch has shown one */
    bool is_recalled; /* its pods have been compared with its record */

    bool handshake; /* it was created suspended, with Kueue's label */
    bool is_marked; /* and its latest version says so */
    enum suspension suspension;

    struct strmap pods;     /* by name */
    struct strmap services; /* by name */
    struct shape_use shapes[JOB_MAX_ROLES];
    struct job_run *run;
    struct startup startup;
    uint32_t pods_ended;
    enum job_end end;

    struct class_check class_check;
    bool shapes_current;
    bool gang_current; /* the core has the latest of it */
    bool is_warned;    /* of going to another queue than it names */
    bool is_proposal;
    const char *shadow_gang; /* an atom: the UID under which a shadow's core has it */
    uint32_t setbacks;       /* those of the core that have been dealt with */
    enum reason explained;   /* the core's reason when the status last said why it waits */

    int64_t status_due;    /* when to write the status; 0 if it is written or on its way */
    int64_t record_due;    /* likewise */
    bool record_is_urgent; /* something waits for it */
    enum saving saving;
    struct retry save_retry;
    struct kube_calls calls;

    struct link link;
    struct link in_lane;
    struct timer timer;
    int64_t rest_until;
};

/* One that nothing can find by its UID: see launch/proposal.h. */
struct job *job_create(struct job_controller *controller);

struct job *job_find_or_add(struct job_controller *controller, const char *uid);
void job_destroy(struct job *job);
struct job_run *job_run(struct job *job);
struct shape_uses job_shapes(struct job *job);
int64_t job_now(const struct job *job);

/* By the core, just now. */
bool job_is_admitted(const struct job *job);

/* Reconciles the job soon. */
void job_wake(struct job *job);

void retry_later(struct job *job, struct retry *retry);

/* The reason is the kind and `what`, as in "TFJobRestarting", if `what` starts with '+'. */
void job_event(const struct job *job, bool warning, const char *what, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* A pod that the job has not had before, zeroed. */
struct job_pod *job_add_pod(struct job *job, const char *name);

/* A number for each member, for a bitset. */
static inline size_t member_slot(int role, int32_t index)
{
    return (size_t)index * JOB_MAX_ROLES + (size_t)role;
}

#define JOB_PODS_EACH(pod, job)             \
    STRMAP_EACH (pod##_entry, &(job)->pods) \
        for (struct job_pod *pod = pod##_entry.value; pod; (pod) = NULL)

/* What job_wake() leads to, but at once. It may destroy the job. */
void job_visit(struct job *job);

extern const struct workload_class job_workload_class;

#endif
