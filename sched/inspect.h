/* inspect.h - gangs, members and what is on each node, for showing to people. Nothing here changes
 * a decision, and a borrowed result lasts until the next event or run. */
#ifndef MUSTER_SCHED_INSPECT_H
#define MUSTER_SCHED_INSPECT_H

#include "sched/view.h"

/* Has `watcher` called whenever a gang's view may have changed, its coming and going included. The
 * call comes in the middle of that change, so it may only note the UID. NULL stops it. */
void sched_watch_gangs(struct sched *sched, void (*watcher)(void *context, const char *uid),
                       void *context);

struct gang_view {
    bool known; /* if not, only its pods are left, and only `queue` and `used` are of use */
    void *owner;
    const char *kind;
    const char *namespace;
    const char *name;
    const char *user; /* or NULL */
    const char *const *groups;
    size_t group_count;
    const char *queue;             /* or NULL */
    const struct account *account; /* NULL unless it waits in a queue or is charged to one */

    enum gang_phase phase;
    enum reason reason;
    bool reserving;
    int32_t priority;
    int64_t queued_at;
    int64_t place_at; /* the time that orders it in its line */
    int64_t admitted_at;
    int64_t runtime;
    const struct time_limit *time;
    int64_t backoff_until; /* or 0 */
    uint32_t attempt;
    uint32_t setbacks;
    enum setback setback;
    const char *setback_text;
    const struct resources *used; /* what its queue is charged for it */
    const struct gpu_clock *clock;
};

/* Takes constant time. False if the core has nothing of the gang. */
bool sched_gang_view(const struct sched *sched, const char *uid, struct gang_view *view);

/* One node for each model of GPUs. Valid until the cluster's node_epoch changes. */
struct gpu_samples {
    VEC(const struct node *) nodes;
};

void gpu_samples_take(struct gpu_samples *samples, const struct cluster *cluster);

/* Sets `request` to what the gang's minimum asks for. Its GPU units are priced as the dearest that
 * they could be, so muster/gpu is an upper bound. */
void sched_gang_request(const struct sched *sched, const char *uid,
                        const struct gpu_samples *samples, struct resources *request);

/* Sets each gang's place in its leaf, from 1, or 0 if it is not queued. A NULL UID is skipped. It
 * takes one pass over each leaf concerned. */
void sched_places(const struct sched *sched, const char *const *uids, size_t count, size_t *places);

struct role_view {
    const char *name;
    uint32_t count;
    uint32_t required;
    const struct resources *request; /* of one member; empty if that is not known */
};

/* Parts of a role that share its name come as one. */
void sched_each_role(const struct sched *sched, const char *uid,
                     void (*visit)(void *context, const struct role_view *role), void *context);

enum seat_stage {
    SEAT_WANTED,   /* no room */
    SEAT_RESERVED, /* room kept for a waiting gang */
    SEAT_PLANNED,  /* room, and no pod yet */
    SEAT_PENDING,
    SEAT_ARRIVED, /* at the barrier */
    SEAT_BOUND,
    SEAT_STOPPING,
    SEAT_DONE,
    SEAT_FAILED,
};

/* A member, a pod, or both. Any string may be NULL. */
struct seat_view {
    enum seat_stage stage;
    const char *gang; /* its UID */
    const char *queue;
    const char *namespace;
    const char *role;
    uint32_t index;
    const char *pod_uid;
    const char *pod_name;
    const char *unschedulable;
    const char *node;
    const struct resources *request; /* never NULL */
    int64_t gpus;                    /* the physical GPUs that it has now */
    const struct holder *holder;     /* of its claimed devices; may be NULL */
};

typedef void seat_visitor(void *context, const struct seat_view *seat);

/* Visits the gang's pods, then the members of its standing attempt that have none. */
void sched_each_member(const struct sched *sched, const char *uid, seat_visitor *visit,
                       void *context);

/* Visits all that has room on the node. */
void sched_each_occupant(const struct node *node, seat_visitor *visit, void *context);

#endif
