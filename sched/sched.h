/* sched.h - the scheduler: events go in, actions come out.
 *
 * Report events in any order, call sched_run() once after each burst and at sched_deadline(), then
 * take the actions. Nothing is admitted outside sched_run(), so after a restart report all that
 * the cluster holds, the shapes of admitted gangs included, before the first call.
 *
 * Times are milliseconds since the epoch. Events about things that it does not know are ignored.
 * A borrowed result lasts until the next event or run. */
#ifndef MUSTER_SCHED_SCHED_H
#define MUSTER_SCHED_SCHED_H

#include "queue/reason.h"
#include "queue/resource_quota.h"
#include "sched/specs.h"

struct buffer;
struct queue_config;
struct sched;

struct sched_options {
    int64_t launch_timeout;    /* from a launch's start until every member is bound */
    int64_t launch_per_member; /* added for each member */
    int64_t volume_timeout;    /* added while a member awaits its volumes */
    int64_t replace_timeout;   /* how long a lost member may fit nowhere before its gang requeues */
    int64_t backoff_first;     /* after a failed attempt; doubles up to backoff_most */
    int64_t backoff_most;
    int64_t avoid_time; /* how long a gang keeps off a node on which it failed, if it can */
    size_t most_reservations;
    size_t sample_nodes; /* how many a search for room to free looks at first, in a large cluster */

    /* Nodes with this taint are dedicated to the scale-up that their label names; or NULL. */
    const char *dedicated_taint;
    const char *dedicated_label;
};

struct sched_options sched_default_options(void);

/* No gang is admitted until sched_set_queues() has been called. */
struct sched *sched_create(const struct sched_options *options);

/* Accepts NULL. */
void sched_destroy(struct sched *sched);

/* ---- Events ---- */

/* Takes the configuration, and destroys it when it is replaced. */
void sched_set_queues(struct sched *sched, struct queue_config *config);

/* Takes the contents of `spec` and leaves it zeroed. An unchanged node costs little. */
void sched_put_node(struct sched *sched, struct node_spec *spec);

/* As storage_put(). */
void sched_put_storage(struct sched *sched, enum storage_kind kind, const char *name, void *object);

/* Each takes over its object, and NULL deletes. A claim's name is "NAMESPACE/NAME". */
void sched_put_slice(struct sched *sched, const char *name, struct slice *slice);
void sched_put_device_class(struct sched *sched, const char *name, struct device_class *class);
void sched_put_taint_rule(struct sched *sched, const char *name, struct taint_rule *rule);
void sched_put_device_claim(struct sched *sched, const char *name, struct device_claim *claim);

void sched_drop_node(struct sched *sched, const char *name);

/* Gangs keep off a suspect node if they can. */
void sched_suspect_node(struct sched *sched, const char *name, bool suspect);

void sched_put_namespace(struct sched *sched, const struct namespace_spec *spec);
void sched_drop_namespace(struct sched *sched, const char *name);

/* Takes the contents of `spec` and leaves it zeroed. */
void sched_put_quota(struct sched *sched, struct quota_spec *spec);
void sched_drop_quota(struct sched *sched, const char *namespace, const char *name);

/* A PodDisruptionBudget, which has so many disruptions to spare. Takes the contents of `pods`. */
void sched_put_budget(struct sched *sched, const char *namespace, const char *name,
                      struct selector *pods, int64_t allowed);
void sched_drop_budget(struct sched *sched, const char *namespace, const char *name);

/* Whether a budget covers the pod. */
bool sched_pod_has_budget(const struct sched *sched, const char *uid);

/* Report a member's pod from the reply to its creation too, unless the watch has been quicker. */
void sched_put_pod(struct sched *sched, const struct pod_spec *spec);
void sched_drop_pod(struct sched *sched, const char *uid);

/* Likewise for a pod that is still there to show when it ran. */
void sched_drop_ended_pod(struct sched *sched, const char *uid);

/* Adds or updates, at any time: counts, shapes, queue, priority and intent may all change. An
 * admitted gang stays in its queue. After a drop, its pods stay charged until they end. */
void sched_put_gang(struct sched *sched, const struct gang_spec *spec);
void sched_drop_gang(struct sched *sched, const char *uid);

/* Ends the attempt. The gang keeps its place, and backs off with `why` in its reason. Its next
 * attempt keeps off the named nodes if it can. */
void sched_requeue(struct sched *sched, const char *uid, const char *why, const char *const *avoid,
                   size_t avoid_count);

/* Ends the attempt, but keeps the gang's room and quota for another, which starts as soon as the
 * old pods are gone. */
void sched_restart(struct sched *sched, const char *uid, const char *why, const char *const *avoid,
                   size_t avoid_count);

/* The gang keeps off the node for a while, if it can. */
void sched_avoid_node(struct sched *sched, const char *uid, const char *node);

/* The member is not to run again in this attempt, though no pod shows that any more. */
void sched_member_done(struct sched *sched, const char *uid, const char *role, uint32_t index);

/* While its controller holds a launch back, the gang has no launch deadline. That starts afresh
 * when the controller lets go. A new attempt is not deferred. */
void sched_defer_launch(struct sched *sched, const char *uid, bool deferred);

/* ---- Deciding ---- */

void sched_run(struct sched *sched, int64_t now);

/* The cluster could not be reached for so long, which does not count towards launch deadlines:
 * bindings may have been made unseen, and no attempt could have been removed anyway. */
void sched_excuse_outage(struct sched *sched, int64_t ms);

/* When sched_run() is next due if nothing happens, or TIME_NEVER. */
int64_t sched_deadline(const struct sched *sched);

/* Answers ACTION_LOOK_UP: whether the source of truth, asked since, has no job of that name in the
 * gang's namespace. Only then does the success of a deleted one count, since the news of its
 * successor may be late. Without an answer the action comes again. */
void sched_looked_up(struct sched *sched, const char *uid, const char *name, bool is_absent);

enum action_kind {
    ACTION_GANG_CHANGED,   /* its status, a planned node, or whether a pod is wanted, has changed */
    ACTION_BIND,           /* create the Binding, then call sched_bind_done() */
    ACTION_REFUSE,         /* answer the pod's held bind call, if it has one, with `text` */
    ACTION_WAKE_POD,       /* a pod that was turned away may fit now: touch it */
    ACTION_LOOK_UP,        /* the gang comes after `text`: see sched_looked_up() */
    ACTION_WINDOW_OPEN,    /* a window has opened, and `text` says so */
    ACTION_WINDOW_WARNING, /* likewise, but other jobs or GPU pods are there, or it has no nodes */
};

struct action {
    enum action_kind kind;
    const char *uid; /* of the gang for ACTION_GANG_CHANGED, else of the pod */
    const char *namespace;
    const char *name;
    const char *node; /* ACTION_BIND */
    const char *text; /* ACTION_REFUSE, ACTION_LOOK_UP, and all that a window's action has */
    void *owner;      /* ACTION_GANG_CHANGED; never for a dropped gang */
};

/* False when none is left. The strings last until the next call; events may be sent meanwhile. */
bool sched_next_action(struct sched *sched, struct action *action);

/* ---- The extender's verbs ---- */

/* Sets each refusal to NULL if the pod may use that node, else to a constant sentence. A refusal
 * is one that kube-scheduler's preemption cannot resolve. The pod need not have been put. */
void sched_filter(struct sched *sched, const struct pod_spec *pod, const char *const *nodes,
                  size_t count, const char **refusals);

/* Sets each score, from 0 to 10. */
void sched_prioritize(struct sched *sched, const struct pod_spec *pod, const char *const *nodes,
                      size_t count, int *scores);

/* Whether kube-scheduler may evict these pods, given by UID, to put `pod` on the node. */
bool sched_allow_preemption(struct sched *sched, const struct pod_spec *pod, const char *node,
                            const char *const *victims, size_t count);

enum bind_verdict {
    BIND_WAIT,   /* hold the call: ACTION_BIND or ACTION_REFUSE follows, perhaps after a time-out */
    BIND_REFUSE, /* answer with `*why`, a constant sentence */
    BIND_UNKNOWN, /* the pod has not been put: ask again when it has */
};

/* Records the pod's arrival, which outlasts the call. A repeat for a bound pod gives ACTION_BIND
 * again, since only the API server can say whether the pod is still there. */
enum bind_verdict sched_bind_request(struct sched *sched, const char *uid, const char *node,
                                     const char **why);

enum bind_result {
    BIND_SUCCEEDED, /* also if the pod turned out to be on that node already */
    BIND_UNSURE,    /* a passing fault; a member's binding is repeated until the launch deadline */
    BIND_REJECTED,  /* the server refused, or the pod is gone */
};

/* `message` is the server's, or NULL. */
void sched_bind_done(struct sched *sched, const char *uid, enum bind_result result,
                     const char *message);

/* ---- What a controller asks after ACTION_GANG_CHANGED ---- */

enum gang_phase {
    GANG_WAITING,
    GANG_LAUNCHING, /* admitted: its pods are being created and bound */
    GANG_RUNNING,   /* its minimum has been bound */
    GANG_PAUSED,
    GANG_FINISHED,
};

struct gang_status {
    enum gang_phase phase;
    enum reason reason; /* while waiting; REASON_NONE until a run has looked at the gang */
    const char *queue;  /* the leaf's path, or NULL if it has none */
    const char *detour; /* a sentence on why that is not the one that it names; else NULL */
    uint32_t attempt;   /* the latest; 0 before the first */
    int64_t admitted_at;

    /* The longest grace period for its pods; TIME_NEVER if nobody could evict them. */
    int64_t max_grace;
    int64_t evict_by; /* the pods that it has lost to a preemption must be gone by then; else 0 */
    int64_t clear_by; /* likewise those that it stops at its end, for a window */

    int64_t deferred_until; /* it is to be evicted then, or once it reports a checkpoint; else 0 */
    const char *deferred_text; /* why */
    int64_t evict_at;          /* the notice that its pods are to show, or 0 */

    uint32_t members; /* all that the roles ask for */
    uint32_t required;
    uint32_t seated; /* with room, held or in use */
    uint32_t arrived;
    uint32_t bound;
    bool shares_gpus; /* its members work in step, and whole GPUs could never hold them */

    /* The last setback, such as "preempted by TFJob team-a/train in root.a". */
    uint32_t setbacks; /* how many there have been, so that each can be reported once */
    enum setback setback;
    const char *setback_text;

    int64_t expired_limit; /* it has used up this run-time limit, and its controller is to end it */
    const char *awaited;   /* an atom, for a reason whose sentence changes: it changes too */
    bool has_dependents;

    bool has_end; /* it does not serve until it is deleted */
    bool is_movable;
    bool is_autoscaled;  /* the scheduler decides whether nodes are bought for it */
    int64_t scale_up_at; /* when it asked for the dedicated nodes that it is admitted to; else 0 */
};

/* False if the gang is unknown. */
bool sched_gang_status(const struct sched *sched, const char *uid, struct gang_status *status);

/* Replaces `memory` with what a later scheduler is to be told of the gang, which must be known. */
void sched_gang_memory(const struct sched *sched, const char *uid, struct gang_memory *memory);

/* That memory is being stored. It gives the scheduler nothing to decide. */
void sched_gang_stored(struct sched *sched, const char *uid, const struct gang_memory *memory);

/* The gang's stored memory now says that it waits. Until then a restart would give it back the room
 * that it has just lost, so for a moment nobody else is given any. Returns whether that held others
 * up, in which case a run is due. */
bool sched_requeue_stored(struct sched *sched, const char *uid);

/* Of a gang that has just been put with its memory: pods have since succeeded, perhaps long ago,
 * and been deleted. They are charged only up to when it was stored. */
void sched_gang_lost_times(struct sched *sched, const char *uid);

/* The node on which this member's pod is to be created now, or NULL: the gang is not admitted, the
 * member has no room yet, is done, or has a pod. */
const char *sched_member_node(const struct sched *sched, const char *uid, const char *role,
                              uint32_t index);

/* The node that a pod is bound to or planned for, or NULL. */
const char *sched_pod_node(const struct sched *sched, const char *uid);

/* Whether the pod is being deleted on a silent node, and its gang has gone on without it. It keeps
 * its room there, and no quota. Its member needs a pod of another name. */
bool sched_pod_is_stranded(const struct sched *sched, const char *uid);

/* False for a member's pod that its controller is to delete, without counting it as a failure: its
 * attempt is over, its gang paused or dropped, or its member scaled away or evicted. True for any
 * other pod, among them failed ones of the current attempt, and those of a finished gang. */
bool sched_pod_wanted(const struct sched *sched, const char *uid);

/* Whether that is true of each of the gang's pods. It costs much less than asking for each. */
bool sched_all_pods_wanted(const struct sched *sched, const char *gang_uid);

/* Appends a sentence with numbers on why the gang waits, worked out now, and returns its code. For
 * a gang that is not waiting, appends nothing and returns REASON_NONE. It can cost a pass over
 * the nodes, so call it when the code has changed or somebody asks. */
enum reason sched_explain(struct sched *sched, const char *uid, struct buffer *out);

#endif
