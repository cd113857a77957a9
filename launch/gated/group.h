/* group.h - what the controller keeps of one workload, whatever its kind. Private to launch/.
 *
 * Events only update it and call group_touch(). Then the group's style plans its roles,
 * group_submit() tells the core, and after the core's pass group_act() makes the writes that
 * follow. */
#ifndef MUSTER_LAUNCH_GATED_GROUP_H
#define MUSTER_LAUNCH_GATED_GROUP_H

#include "base/error.h"
#include "base/strmap.h"
#include "kube/client/client.h"
#include "kube/driver.h"
#include "kube/watch/informer.h"
#include "launch/gated/controller.h"
#include "launch/notice.h"
#include "launch/shared.h"
#include "net/loop.h"
#include "workload/interruption.h"
#include "workload/outline.h"
#include "workload/record.h"
#include "workload/report.h"
#include "workload/startup.h"

/* Of a pod that has ended, or that waits for a member to be free. */
#define NO_INDEX UINT32_MAX

/* An annotation: the node that muster pinned the pod to, as opposed to any that its owner named. */
#define PINNED_KEY "muster/pinned"

struct child_jobs;
struct group;
struct parts;
struct replica;
struct room_store;

struct gated_controller {
    struct launch_shared *shared;
    struct cluster_link link;
    const struct job_controller *jobs;
    struct routing routing;
    struct loop *loop;
    bool is_shadow; /* see shadow.h */
    struct parts *parts;
    struct child_jobs *child_jobs;
    struct room_store *room_store; /* may be NULL */

    struct strmap pods;    /* by UID */
    struct strmap by_key;  /* groups that pods may join */
    struct list groups;    /* all */
    struct strmap parents; /* see replicas/parent.h */

    uint32_t pods_failed;

    struct list stale; /* groups to submit */
    struct list due;   /* groups to act on, once the core has had its pass */
    struct task task;
};

/* How far muster has got with evicting a pod: see evict.h. */
enum eviction {
    EVICTION_NONE,
    EVICTION_MARKING,
    EVICTION_MARKED,
};

struct group_pod {
    struct group *group;  /* NULL if it is none of muster's business so far */
    struct pod_spec spec; /* as the core is told; it holds its strings, as atoms, and its shape */
    struct labels labels;
    const struct pod_shape *shape; /* with its rules, which a bound pod's `spec` lacks */
    json_object *object;           /* only its metadata and spec.schedulingGroup */
    json_object *terms;            /* of its node affinity, while it is gated */
    json_object *tolerations;      /* likewise, and only where nodes can be dedicated */
    int64_t created_at;
    enum interruption interruption;
    int32_t priority;
    bool never_preempts;
    bool routed; /* it has muster's scheduler or gate */
    bool uses_gpus;
    bool running;
    struct pod_health health;
    uint32_t failure_rank; /* from 1, in the order in which pods were seen to fail; else 0 */
    bool failure_is_told;

    const char *set;  /* these are atoms */
    const char *role; /* that the style wants it in; NULL for none */
    const char *said; /* the reason that it shows */
    bool counted;     /* it has taken the place of a pod that its group was holding room for */
    bool was_member;  /* of an admitted gang, so it is muster's to evict */
    bool spent;       /* pinned to a node that is no longer planned for it */
    bool ungating;    /* the request has been sent */
    bool ending;      /* likewise, to delete or fail it */
    bool stranded;    /* see sched_pod_is_stranded(); it counts as failed */
    bool has_ended;   /* by its phase */
    bool overused;    /* and was then evicted under pressure for its own use of memory or disk */
    int64_t failure_seen_at; /* of a failure that has yet to be held against its node; else 0 */
    enum eviction eviction;
    bool was_told_to_stop; /* by pod_stop() */
    bool protected;        /* its eviction has been refused */
    int64_t grace;
    int64_t evict_by; /* 0 until it is first evicted */
    int64_t revision; /* of the record that it carries, or that is being written to it */
    struct pod_notice notice;
    struct kube_calls calls;
    struct kube_calls eviction_calls;
};

struct group_role {
    const char *name; /* both are atoms */
    const char *set;
    const struct pod_shape *shape;
    struct labels labels;
    struct wishes wishes;
    uint32_t count;
    uint32_t required;
    uint32_t stage;
    uint32_t to_come; /* further members, in the next stage: room held for pods that are expected */
    bool awaits_peers; /* its pods keep their gates until the members that they want arrive */
};

struct style {
    const struct kind *kind; /* NULL if it serves several: those of jobs, or of parents */

    /* The name of the pod's group, or NULL. Borrowed from the pod. NULL if `kind` is. */
    const char *(*group_name)(json_object *pod);

    /* Sets the group's roles and request, each pod's role, and whatever is special about the gang.
     * Returns false, with the cause, if the gang must not be admitted yet. */
    bool (*plan)(struct group *group, struct gang_spec *gang, struct error *why);

    /* The style's own writes and timers. May be NULL, like `clear`. */
    void (*act)(struct group *group, const struct gang_status *status);
    void (*clear)(struct group *group);
    size_t state_size; /* of `group->state` */

    /* kube-scheduler may know its groups too. One that has none of muster's pods is another
     * scheduler's. */
    bool is_native;
};

extern const struct style job_style, single_style, kueue_style, coscheduling_style, volcano_style,
    yunikorn_style, replicas_style, one_replica_style, all_replicas_style, leader_workers_style,
    native_group_style;

struct group {
    struct gang_owner owner;
    struct gated_controller *controller;
    const struct style *style;
    const struct kind *kind;
    const char *key; /* these are atoms */
    const char *namespace;
    const char *name;
    const char *uid; /* of its gang; NULL until the core is told */

    json_object *object; /* a job or a PodGroup; NULL if there is none */
    const char *api_version;
    struct job_record record; /* the latest, which its job or its pods are to carry */
    int64_t saved_revision;   /* of the record that its job carries */
    int64_t sent_revision;    /* likewise once the write that is under way has landed */
    bool has_record;          /* the watch has shown one on its job */
    int64_t blamed_at;        /* when a failure of its own was last held against a node */
    bool object_changed;      /* since the core was told */
    void *state;              /* the style's */
    struct replica *replica;  /* NULL unless its pods have a parent */

    struct strmap pods; /* by name, oldest first */
    VEC(struct group_role) roles;
    struct job_request request;
    struct class_check class_check;
    struct workload outcome; /* only its times, and how it ended */
    int64_t end_revision;    /* of the record that says it has ended; 0 until there is one */
    bool has_own_end;        /* its job has said that it has ended */
    struct startup startup;
    bool has_started; /* a pod of it has, or may have */
    int64_t queued_at;
    bool is_proposal;  /* see launch/proposal.h */
    bool pins;         /* its pods can be made again, so each is pinned as it is ungated */
    bool stops_itself; /* its controller removes the pods when the gang is not admitted */
    bool is_stopping;  /* and has been told to */

    enum gang_phase phase; /* as last acted on */
    bool missed_launch;    /* it was admitted before this process began */
    uint32_t setbacks;     /* those that have been reported */
    enum reason reason;    /* that `said` explains */
    const char *said;      /* these are atoms */
    const char *not_ready;
    const char *explained; /* what `not_ready`, or what it awaited, was for `said` */
    const char *complaint;
    int64_t say_at; /* 0 unless a new reason is waiting to be shown */

    int64_t stop_reported;       /* see notice_news() */
    const char *written_version; /* an atom: that of `object` when it was last patched */
    bool is_warned;              /* of going to another queue than it names */
    bool lacks_status;           /* its CRD has no status subresource */
    int64_t retry_at;            /* no write is sent before */
    struct kube_calls calls;
    struct link in_all;
    struct link in_stale;
    struct link in_due;
    struct timer timer;
};

/* Declares `pod` as each of the group's pods, oldest first. */
#define GROUP_PODS_EACH(pod, group)           \
    STRMAP_EACH (pod##_entry, &(group)->pods) \
        for (struct group_pod *pod = pod##_entry.value; pod; (pod) = NULL)

static inline bool pod_is_active(const struct group_pod *pod)
{
    return pod->spec.state == POD_LIVE && !pod->spec.terminating;
}

static inline bool status_is_admitted(const struct gang_status *status)
{
    return status->phase == GANG_LAUNCHING || status->phase == GANG_RUNNING;
}

/* The style whose groups have an object of this kind. */
const struct style *style_of_kind(const struct kind *kind);

/* A group that no pod joins. */
struct group *group_create(struct gated_controller *controller, const struct style *style,
                           const struct kind *kind, const char *namespace, const char *name);

struct group *group_find(struct gated_controller *controller, const struct style *style,
                         const struct kind *kind, const char *namespace, const char *name,
                         bool add);
void group_destroy(struct group *group);

void group_take_object(struct group *group, json_object *object);

/* No further pod joins it, and its name is free. */
void group_close(struct group *group);

/* Once the core has dropped its gang: the group stays, and its pods begin a new one. */
void group_forget_gang(struct group *group);

/* Whether it is a PodGroup that an operator has made for a job that muster queues. The job has the
 * pods and the room, and the PodGroup is no gang. */
bool group_serves_a_job(const struct group *group);

int64_t group_now(const struct group *group);

/* Has the group acted on again soon. */
void group_wake(struct group *group);

/* Has the group planned again soon. */
void group_touch(struct group *group);

/* Zeroed while the core does not know the gang. */
struct gang_status group_status(const struct group *group);
bool group_is_known(const struct group *group);
bool group_is_admitted(const struct group *group);

void group_event(const struct group *group, bool warning, const char *reason, const char *format,
                 ...) PRINTF_LIKE(4, 5);

/* Reports bad input once, as a warning. Returns false. */
bool group_complain(struct group *group, const char *reason, const struct error *err);

extern const struct workload_class group_workload_class;

#endif
