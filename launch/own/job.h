/* job.h - the controller's record of one job. Private to jobs/.
 *
 * Events only update this record and call job_wake(). job_reconcile() then compares what exists
 * with what the core wants, so a missed or repeated event does no harm. */
#ifndef MUSTER_LAUNCH_OWN_JOB_H
#define MUSTER_LAUNCH_OWN_JOB_H

#include "base/bitset.h"
#include "kube/client.h"
#include "kube/driver.h"
#include "launch/own/controller.h"
#include "launch/own/node_faults.h"
#include "launch/own/verdict.h"
#include "net/loop.h"
#include "workload/arrivals.h"
#include "workload/scope.h"
#include "workload/shapes.h"

#define FAILED_VALIDATION "FailedValidation"

#define LAUNCH_LANES 4

struct job_source;

/* Admitted jobs of like size, which wait for the API server to take earlier ones' pods. */
struct launch_lane {
    struct list waiting;
    size_t creations; /* of pods and services, queued or under way */
    struct task call;
};

struct job_controller {
    struct kube_client *kube;
    struct driver *driver;
    struct mirror *mirror;
    struct recorder *recorder;
    struct scope *scope;
    struct loop *loop;
    struct job_options options;

    struct strmap jobs;           /* by UID */
    struct strmap pod_owners;     /* "namespace/name" to the job that has that pod */
    struct strmap service_owners; /* likewise */
    struct strmap early_pods;     /* by UID, as text: pods that cannot be read without their job */
    struct shape_cache *shapes;
    struct node_faults node_faults;
    struct strmap lost_nodes; /* by name */

    VEC(struct job_source *) sources;
    struct informer *services;
    struct kind_watch *workload_classes;
    struct strmap workload_priorities; /* by name, each an int32_t */

    int lists_awaited; /* at start-up */
    bool holds_driver;
    int64_t hold_until;
    struct list awake;  /* jobs to reconcile */
    struct list parked; /* likewise, once the core is deciding */
    struct launch_lane lanes[LAUNCH_LANES];
    struct task task;
    struct timer start_timer;

    struct arrivals arrivals;

    char shadow_gang[96]; /* the latest result of shadow_gang_uid() */
};

/* When a write that failed may be tried again. */
struct retry {
    int64_t at;
    int failures;
};

struct job_service {
    const char *uid; /* an atom; NULL while it is being created */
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
    const char *failed_node; /* an atom: for a restart of the whole gang to avoid */
    uint32_t attempt;
    bool shapes_confirmed;
    bool has_turn; /* it has left its launch line, in this attempt */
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
    int64_t extras_built_at;
    bool extras_busy;
    bool extras_current;
    bool extras_exist;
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
    const char *uid;                 /* the map's copy */
    const struct job_source *source; /* NULL while only its pods or services are known */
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
    bool held; /* suspended only until admission, by Kueue's handshake */

    struct strmap pods;     /* by name */
    struct strmap services; /* by name */
    struct shape_use shapes[JOB_MAX_ROLES];
    struct job_run *run;

    bool shapes_current;
    bool gang_current;       /* the core has the latest of it */
    bool is_guest;           /* see shadow.h */
    const char *shadow_gang; /* an atom: the UID under which a shadow's core has it */
    uint32_t setbacks;       /* those of the core that have been dealt with */

    int64_t status_due; /* when to write the status; 0 if it is written or on its way */
    bool record_due;
    enum saving saving;
    struct retry save_retry;
    struct kube_calls calls;

    struct link link;
    struct link in_lane;
    struct timer timer;
    int64_t rest_until;
};

/* job.c */

struct job *job_find_or_add(struct job_controller *controller, const char *uid);
void job_destroy(struct job *job);
struct job_run *job_run(struct job *job);
int64_t job_now(const struct job *job);

/* Reconciles the job soon, or no later than `time`. */
void job_wake(struct job *job);
void job_wake_at(struct job *job, int64_t time);

/* Whether `time` has come. If not, the job is woken then. */
bool job_is_due(struct job *job, int64_t time);

void retry_later(struct job *job, struct retry *retry);

/* The reason is the kind and `what`, as in "TFJobRestarting", if `what` starts with '+'. */
void job_event(const struct job *job, bool warning, const char *what, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* "namespace/name". Use it within one expression. */
struct object_key {
    char text[320];
};
struct object_key object_key(const char *namespace, const char *name);

/* watch_jobs.c */

void job_sources_start(struct job_controller *controller);
void job_sources_stop(struct job_controller *controller);

/* The UID of the MPIJob with that name, or NULL. */
const char *job_sources_find_mpi(const struct job_controller *controller, const char *namespace,
                                 const char *name);

/* watch_members.c */

void member_watches_start(struct job_controller *controller);
void member_watches_replay_early(struct job_controller *controller);
void job_forget_pod(struct job *job, struct job_pod *pod);
void job_forget_service(struct job *job, const char *name);

/* controller.c */

/* What job_wake() leads to, but at once. It may destroy the job. */
void job_visit(struct job *job);

/* One of the lists awaited at start-up is in. `context` is the controller. */
void job_controller_list_done(void *context);

/* lost_nodes.c */

/* `context` is the controller, and `node` is NULL for one that has been deleted. */
void lost_nodes_note(void *context, const char *name, json_object *node);
void job_leave_lost_nodes(struct job *job);

/* priority.c */

void priority_watches_start(struct job_controller *controller);
void priority_watches_stop(struct job_controller *controller);
void priorities_changed(void *context);

/* workload.c */

extern const struct workload_class job_workload_class;

/* submit.c */

extern const struct shape_client job_shape_client;

/* Brings the core up to date with the job. Returns whether that changed anything. */
bool job_submit(struct job *job);

/* Starts the dry runs for its shapes, unless that has been done. */
void job_look_up_shapes(struct job *job, const struct job_build *build);

/* False if it names a class that does not exist. */
bool job_set_priority(const struct job *job, struct gang_spec *gang, struct error *why);

/* The job as the core is to be told of it. Its `not_ready` points into `why`. */
void job_describe(struct job *job, const struct job_build *build, struct job_gang *gang,
                  struct error *why);

/* Whether the job's first dry runs are still unanswered. */
bool job_awaits_shapes(const struct job *job);

/* shadow.c */

void shadow_visit(struct job *job);
void shadow_name_gang(struct job *job, struct gang_spec *gang);
void shadow_take_status(struct job *job, const struct job_kind *kind, json_object *object);

/* The gang that the pods of this attempt belong to. Valid until the next call. */
const char *shadow_gang_uid(struct job_controller *controller, const char *uid, uint32_t attempt);

/* lifecycle.c */

void job_reconcile(struct job *job);

/* A status write costs the API server about four pod creations, so a change that the next one may
 * overtake waits a little. */
enum urgency {
    SAVE_AT_ONCE,
    SAVE_SOON,
    SAVE_LATER, /* and much later while launches wait for their turn */
};

/* job_status_enter(), and the status is to be written. */
void job_enter(struct job *job, enum job_stage stage, const char *reason, enum urgency urgency,
               const char *format, ...) PRINTF_LIKE(5, 6);

/* Ends the job for good, with `reason` after the kind's name. */
void job_fail(struct job *job, const char *reason, const char *format, ...) PRINTF_LIKE(3, 4);

/* failures.c */

void job_fail_for(struct job *job, const struct verdict *verdict);
void job_replace_members(struct job *job);

/* The first marks the attempt as over, and the second tells the core once that is stored. */
void job_restart_gang(struct job *job, const struct gang_status *gang,
                      const struct verdict *verdict);
void job_finish_gang_restart(struct job *job);

/* Returns whether it did. */
bool job_requeue_if_unready(struct job *job, const struct verdict *verdict);

/* launch.c */

void job_launch(struct job *job, const struct gang_status *gang);

/* Something that the gang needs cannot be made. A launch then goes back to the queue: at once, or
 * if the cause `may_pass`, once it has lasted a few seconds. */
void job_launch_refused(struct job *job, bool may_pass, const char *why);

enum batch_kind {
    PODS_CREATED,
    SERVICES_CREATED,
    PODS_DELETED,
    SERVICES_DELETED
};
void job_batch_add(struct job *job, enum batch_kind kind, const char *name);
void job_batches_report(struct job *job);

/* turns.c */

void launch_lanes_start(struct job_controller *controller);
void launch_lanes_stop(struct job_controller *controller);
struct launch_lane *job_lane(const struct job *job);
void launch_lane_creation_ended(struct launch_lane *line);
bool launch_lanes_are_busy(const struct job_controller *controller);

/* Whether the launch may begin. If not, the job is visited when it may, and its deadline waits. */
bool job_take_turn(struct job *job, struct launch_lane *line);
void job_leave_lane(struct job *job);

/* extras.c */

/* Creates or updates the job's extra objects. Returns whether they all exist. */
bool job_extras_ensure(struct job *job);
void job_extras_stop_autoscaler(struct job *job);

/* sweep.c */

/* Deletes dismissed pods, and services that have no use, and forgets pods that are gone. */
void job_sweep(struct job *job, bool keep_services);

/* Applies cleanPodPolicy. */
void job_clean_up(struct job *job);

/* For a pod whose kubelet will never answer. */
void job_force_delete_pod(struct job *job, struct job_pod *pod);

/* DeleteOptions that spare a newer object of the same name. */
json_object *delete_options(const char *uid);

/* save.c: writes to the job itself, one at a time. */

void job_save_status(struct job *job, enum urgency urgency);
void job_save_record(struct job *job);
bool job_status_is_saved(const struct job *job);
bool job_record_is_saved(const struct job *job);

/* Sends whichever of the two is due. */
void job_save_due(struct job *job);

void job_unsuspend(struct job *job);
void job_delete(struct job *job);

#endif
