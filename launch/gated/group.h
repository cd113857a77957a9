/* group.h - the record of one workload, whatever its kind. Private to controller/.
 *
 * Events only update records and call group_touch(). Then the group's style plans its roles,
 * group_submit() tells the core, and after the core's pass group_act() makes the writes that
 * follow.
 */
#ifndef MUSTER_LAUNCH_GATED_GROUP_H
#define MUSTER_LAUNCH_GATED_GROUP_H

#include "base/error.h"
#include "base/strmap.h"
#include "kube/client.h"
#include "kube/driver.h"
#include "kube/informer.h"
#include "kube/link.h"
#include "launch/gated/controller.h"
#include "net/loop.h"
#include "workload/outline.h"

/* Of a pod that has ended, or that waits for a member to be free. */
#define NO_INDEX UINT32_MAX

#define DEFAULT_SET "main"

/* An annotation: the node that muster pinned the pod to, as opposed to any that its owner named. */
#define PINNED_KEY "muster/pinned"

#define TERMS_PATH \
    "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"

struct group;
struct watch;

struct gated_controller {
    struct cluster_link link;
    const struct job_controller *jobs;
    struct routing routing;
    struct loop *loop;
    struct shape_cache *shapes;
    VEC(struct watch *) watches;

    struct strmap pods;   /* by UID */
    struct strmap by_key; /* groups that pods may join */
    struct list groups;   /* all */

    int lists_awaited; /* at start-up */
    bool holds_driver;
    int64_t hold_until;
    struct timer start_timer;
    struct list stale; /* groups to submit */
    struct list due;   /* groups to act on, once the core has had its pass */
    struct task task;
};

struct group_pod {
    struct group *group;  /* NULL if it is none of muster's business so far */
    struct pod_spec spec; /* as the core is told; it holds its strings, as atoms, and its shape */
    struct labels labels;
    const struct pod_shape *shape; /* with its rules, which a bound pod's `spec` lacks */
    json_object *object;           /* only its metadata */
    json_object *terms;            /* of its node affinity, while it is gated */
    int64_t created_at;
    int64_t ended_at; /* 0 if no container says */
    int32_t priority;
    bool never_preempts;
    bool routed; /* it has muster's scheduler or gate */
    bool uses_gpus;
    bool running;

    const char *set;  /* these are atoms */
    const char *role; /* that the style wants it in; NULL for none */
    const char *said; /* the reason that it shows */
    bool counted;     /* it has taken the place of a pod that its group was holding room for */
    bool was_member;  /* of an admitted gang, so it is muster's to evict */
    bool spent;       /* pinned to a node that is no longer planned for it */
    bool ungating;    /* the request has been sent */
    bool ending;      /* likewise, to delete or fail it */
    struct kube_calls calls;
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
    const char *kind; /* for people; NULL to take the object's */

    /* The name of the pod's group, or NULL. Borrowed from the pod. NULL for jobs with an outline.
     */
    const char *(*group_name)(json_object *pod);

    /* Sets the group's roles and request, each pod's role, and whatever is special about the gang.
     * Returns false, with the cause, if the gang must not be admitted yet. */
    bool (*plan)(struct group *group, struct gang_spec *gang, struct error *why);

    /* The style's own writes and timers. May be NULL, like `clear`. */
    void (*act)(struct group *group, const struct gang_status *status);
    void (*clear)(struct group *group);
    size_t state_size; /* of `group->state` */
};

extern const struct style job_style, single_style, kueue_style, coscheduling_style, volcano_style,
    yunikorn_style, replicas_style;

struct group {
    struct gang_owner owner;
    struct gated_controller *controller;
    const struct style *style;
    const char *key; /* these are atoms */
    const char *kind;
    const char *namespace;
    const char *name;
    const char *uid; /* of its gang; NULL until the core is told */

    json_object *object; /* a job or a PodGroup; NULL if there is none */
    const char *api_version;
    const char *plural;
    bool object_changed; /* since the core was told */
    void *state;         /* the style's */

    struct strmap pods; /* by name, oldest first */
    VEC(struct group_role) roles;
    struct job_request request;
    struct workload outcome; /* only its times, and how it ended */
    int64_t queued_at;
    bool pins;         /* its pods can be made again, so each is pinned as it is ungated */
    bool stops_itself; /* its controller removes the pods when the gang is not admitted */
    bool is_stopping;  /* and has been told to */

    enum gang_phase phase; /* as last acted on */
    uint32_t setbacks;     /* those that have been reported */
    enum reason reason;    /* that `said` explains */
    const char *said;      /* these are atoms */
    const char *not_ready;
    const char *explained; /* what `not_ready` was for `said` */
    const char *complaint;
    int64_t say_at; /* 0 unless a new reason is waiting to be shown */

    const char *written_version; /* an atom: that of `object` when it was last patched */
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

/* group.c */

/* `kind` is that of the objects for job_style, and otherwise ignored. */
struct group *group_find(struct gated_controller *controller, const struct style *style,
                         const char *kind, const char *namespace, const char *name, bool add);
void group_destroy(struct group *group);

/* No further pod joins it, and its name is free. */
void group_close(struct group *group);

/* Whether it is a PodGroup that an operator has made for a job that muster queues. The job has the
 * pods and the room, and the PodGroup is no gang. */
bool group_serves_a_job(const struct group *group);

int64_t group_now(const struct group *group);

/* Has the group planned again soon. */
void group_touch(struct group *group);

/* Whether `time` has come. If not, the group is planned again then. */
bool group_is_due(struct group *group, int64_t time);

/* Zeroed while the core does not know the gang. */
struct gang_status group_status(const struct group *group);
bool group_is_admitted(const struct group *group);

void group_event(const struct group *group, bool warning, const char *reason, const char *format,
                 ...) PRINTF_LIKE(4, 5);

/* Reports bad input once, as a warning. Returns false. */
bool group_complain(struct group *group, const char *reason, const struct error *err);

/* submit.c */

struct role_specs {
    struct role_spec *items;
    size_t len;
    size_t cap;
};

/* Both borrow from the group. The second fills in what the style has not. */
void roles_list(const struct group *group, struct role_specs *specs);
void gang_from_group(const struct group *group, struct gang_spec *gang);

void group_submit(struct group *group);

/* Tells the core of the pod, with this member. */
void pod_submit(struct gated_controller *controller, struct group_pod *pod, uint32_t index);

/* pods.c */

void pod_watch_start(struct gated_controller *controller);
void pods_clear(struct gated_controller *controller);

/* Finds the pod its group. */
void pod_sort(struct gated_controller *controller, struct group_pod *pod);

/* roles.c */

struct headcount {
    uint32_t active;
    uint32_t bound; /* of the active */
    uint32_t succeeded;
    uint32_t failed;
    uint32_t live; /* the active and the terminating */
};

/* Of one set, or of all for NULL. */
struct headcount group_count(const struct group *group, const char *set);

/* The oldest active pod, else the oldest; NULL if it has none. */
struct group_pod *group_first_pod(const struct group *group);

/* Gives the role of that name, added if need be, with no members and this shape. `template`, which
 * has its labels and wishes, may be NULL. Valid until the next role is added. */
struct group_role *role_declare(struct group *group, const char *name,
                                const struct pod_shape *shape, json_object *template);

/* Gives each live pod a role, one for each set and shape, with none required. */
void roles_from_pods(struct group *group);

/* Makes the oldest pods of the set, or of all for NULL, required until `count` are. */
void roles_require(struct group *group, const char *set, uint32_t count);

/* Holds room for `count` more pods like the set's newest, or like `shape` if it has none. */
void roles_expect(struct group *group, const char *set, const struct pod_shape *shape,
                  uint32_t count);

void roles_forget(struct group *group);

/* Applies a priority class that the request names. False if there is none of that name. */
bool plan_priority(struct group *group, struct gang_spec *gang, struct error *why);

/* What every group of pods shares: reads the request from `source`, takes the priority from the
 * pods, and finishes the gang when no pod lives. */
bool plan_pods(struct group *group, json_object *source, struct gang_spec *gang, struct error *why);

/* Takes the name of a Volcano Queue, which may be NULL, unless the request has a queue. */
void plan_volcano_queue(const struct group *group, const char *name, struct gang_spec *gang);

/* Whether two pods have the same label or annotation under `key`. */
bool pods_agree(const struct group_pod *first, const struct group_pod *pod, const char *key,
                struct error *err);

/* For a group with too few pods: says so in `why`, and after `patience_ms` in a warning. */
bool plan_incomplete(struct group *group, uint32_t have, uint32_t need, int64_t patience_ms,
                     struct error *why);

/* act.c */

void group_act(struct group *group);

/* A merge patch of the group's object, which it takes over. It applies only to the version that was
 * read, and only one is sent for each version. */
void group_patch(struct group *group, bool of_status, json_object *patch);

void pod_delete(struct group_pod *pod);
void pod_fail(struct group_pod *pod, const char *reason, const char *message);

/* company.c */

/* Sets each role's `awaits_peers`. */
void affinity_order(struct group *group);

/* If so, the group is looked at again soon. */
bool affinity_holds_back(const struct group_pod *pod);

/* suspended.c */

extern const struct shape_client suspended_shape_client;
struct workload_switch suspended_switch(const struct group *group);

/* `shapes` is by set. */
void roles_from_sets(struct group *group, const struct outline *outline,
                     const struct pod_shape *const *shapes);

/* view.c */

extern const struct workload_class group_workload_class;

#endif
