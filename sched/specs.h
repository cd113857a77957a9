/* specs.h - gangs, pods and namespaces as the caller describes them. The scheduler copies what it
 * keeps, so a spec need only last for the call. */
#ifndef MUSTER_SCHED_SPECS_H
#define MUSTER_SCHED_SPECS_H

#include "gpu/plan.h"
#include "sched/memory.h"

#define GANG_MEMBERS_MAX 100000

/* The members `first` to `first + count - 1` of a role. Several specs may share a name, where
 * members of one role differ in labels that some selector reads. */
struct role_spec {
    const char *name;
    uint32_t first;
    uint32_t count;
    uint32_t required; /* how many belong to the gang's minimum; the rest join as room allows */

    /* All stages are admitted together, and each is bound as a whole once its own pods have
     * arrived. Only the lowest has a launch deadline. */
    uint32_t stage;

    const struct pod_shape *shape; /* NULL only if the gang is `not_ready` or not to run */
    const struct labels *labels;   /* those that all these members have; may be NULL */
    struct wishes wishes;
};

enum gang_intent {
    GANG_RUN,
    GANG_PAUSE,  /* its pods are not wanted; it queues again on GANG_RUN */
    GANG_FINISH, /* nothing is held or replaced; its live pods stay charged until they end */
};

enum gang_outcome {
    GANG_UNDECIDED, /* it has not ended, or was deleted before it did */
    GANG_SUCCEEDED,
    GANG_FAILED,
};

struct gang_spec {
    const char *uid;
    const char *kind; /* for people: "TFJob" */
    const char *namespace;
    const char *name;
    void *owner; /* the caller's, handed back in actions and views */

    const char *queue; /* as the job names it, or NULL */
    bool kueue_name;   /* `queue` may be an alias */
    const char *user;  /* NULL unless it can be trusted */
    const char *const *groups;
    size_t group_count; /* the namespace's service-account group is implied */

    int32_t priority;
    const char *priority_class; /* that `priority` is from, if its pods do not name it; else NULL */
    int32_t pods_priority;      /* counts instead if a ResourceQuota would refuse them that class */
    int64_t queued_at;
    int64_t place_at;    /* orders it in place of `queued_at`, if it is later */
    int64_t runtime;     /* declared, from admission to end; 0 if unknown */
    bool evictable;      /* may use reserved room, and be evicted when it is needed */
    bool never_preempts; /* preemptionPolicy: Never */
    bool last_victim;   /* has opted out of preemption, so is chosen only if nothing else will do */
    bool never_victim;  /* only charged: its pods are another scheduler's to evict */
    bool is_array;      /* its members do not need each other, and take turns with other gangs */
    bool never_borrows; /* it may not use what is guaranteed to other queues */
    bool runs_once;     /* no member may have a second pod while the first may still run */
    bool replaces;      /* it takes the place of a gang that has run, so no budget stops it */
    bool movable;       /* it may be restarted elsewhere */

    int64_t checkpoint_every; /* as it declares, or 0 */
    int64_t checkpointed_at;  /* as it has last reported, or 0 */
    int64_t notice;           /* how much warning it wants before it is stopped, or 0 */

    int64_t runtime_limit; /* its own, over all attempts; 0 for none */
    bool is_endless;       /* it serves until it is deleted, so no limit applies */
    int64_t not_before;    /* or 0 */
    const char *after;     /* jobs of its namespace that must succeed first: see after.h; or NULL */
    enum gang_outcome outcome; /* for the gangs that come after it */

    const struct role_spec *roles;
    size_t role_count;
    const struct resources *objects; /* services and the like still to be made; may be NULL */

    /* Its pods exist, unpinned, before admission. An unbound one outlives a failed attempt, and is
     * woken for the next. Their `attempt` is ignored. */
    bool pods_wait;
    bool pods_come_later; /* with `pods_wait`: another controller creates them after admission */

    enum gang_intent intent;
    bool winds_down;       /* once it has finished, its controller stops the pods that are left */
    bool stores_requeues;  /* its controller calls sched_requeue_stored() */
    const char *not_ready; /* if set, the gang keeps its place and waits, with this sentence */
    struct gang_memory memory; /* read until the scheduler first counts the gang as admitted */
};

enum pod_state {
    POD_LIVE,
    POD_DONE,   /* ended, and its member is not to run again in this attempt */
    POD_FAILED, /* ended; its member is replaced once the pod has been deleted */
};

/* Any pod, whoever made or scheduled it. */
struct pod_spec {
    const char *uid;
    const char *namespace;
    const char *name;
    const struct pod_shape *shape;
    const struct labels *labels; /* may be NULL */
    enum pod_state state;
    bool terminating;
    const char *node;          /* spec.nodeName, or NULL */
    const char *nominated;     /* status.nominatedNodeName, or NULL */
    const char *unschedulable; /* kube-scheduler's message while it rejects the pod, or NULL */
    bool gated;                /* its controller lifts a gate, so it needs no waking */
    bool awaits_volumes;       /* has a claim that is not bound yet, so may take long to arrive */
    bool irreplaceable;        /* no other pod can have its name or its volume until it is gone */
    bool evicted;       /* an earlier scheduler took it from its gang, and it has yet to go */
    int64_t started_at; /* on its node; 0 if it has not, like the next */
    int64_t ended_at;
    int64_t gone_by;         /* its deletionTimestamp */
    int64_t deleted_at;      /* that, less its grace period */
    int64_t grace;           /* its terminationGracePeriodSeconds, once it is bound */
    int64_t checkpointed_at; /* as it has reported for its gang, or 0 */

    /* For a member of a gang, which need not have been put yet. Otherwise `gang` is NULL. */
    const char *gang;
    const char *role;
    uint32_t index;
    uint32_t attempt;
    const char *pinned; /* the one node that it was created for, or NULL */
};

/* What a namespace's annotations say about queues. */
struct namespace_spec {
    const char *name;
    const struct labels *labels;
    const char *parent_queue;           /* or NULL */
    const struct resources *max;        /* for queues that rules create; may be NULL */
    const struct resources *guaranteed; /* likewise */
    uint64_t max_applications;          /* likewise; 0 for no limit */
};

#endif
