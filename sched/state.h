/* state.h - the scheduler's own structs. Only sched/ includes this.
 *
 * Room and quota are only ever taken by a seat. A member has one from admission until its pod is
 * seen. The pod then has it until it ends, and hands it back if the member is to run again. */
#ifndef MUSTER_SCHED_STATE_H
#define MUSTER_SCHED_STATE_H

#include "base/duration.h"
#include "queue/account.h"
#include "queue/order.h"
#include "queue/rooms.h"
#include "sched/sched.h"

static const struct resources no_resources;

/* A Kubernetes namespace. It lasts while it exists or anything in it does. */
struct space {
    const char *name;
    bool exists;
    const char *parent_queue;
    struct namespace_quota queue_limits;
    struct resource_quotas quotas;
    struct gate eased; /* ticks when a ResourceQuota may allow more */
    size_t holds;
};

/* In use while `claim.shape` is set. With no node it is a vacancy, which keeps only quota. */
struct seat {
    struct claim claim;
    struct gang *gang;       /* NULL for a pod of no gang */
    struct account *account; /* NULL if no queue is charged */
    struct resources cost;
    bool of_pod; /* it lies in a struct pod */

    /* A rehearsal lifts seats off the ledger, and always puts them back. */
    uint32_t lifts;
    struct node *lifted_from;
};

enum binding {
    BINDING_NONE,
    BINDING_SENT,
    BINDING_UNSURE, /* it may or may not have been written */
};

struct pod {
    const char *uid;
    char *name;
    struct space *space;
    const struct pod_shape *shape;
    struct labels labels;
    enum pod_state state;
    bool terminating;
    char *unschedulable;
    enum pod_count counted_as; /* by ResourceQuotas, while it is live */

    /* Names of nodes, as atoms. */
    const char *node;
    const char *planned;
    const char *nominated;

    struct gang *gang;
    struct link in_gang;
    const char *role;
    uint32_t index;
    uint32_t attempt;
    struct member *member; /* NULL unless it is that member's pod in the standing attempt */
    bool dismissed;        /* its member is to have another pod, or none */
    bool awaits_volumes;
    bool gated;

    bool arrived; /* kube-scheduler has asked to bind it */
    enum binding binding;
    int64_t bind_again_at; /* 0 until set */
    int64_t bind_by;       /* for one that joins a running gang; 0 until set */

    struct seat seat;
};

struct member {
    struct role *role;
    struct pod *pod;
    struct seat seat;
    bool done;
    bool lost;    /* it has had a seat, or may have before a restart, and needs one again */
    bool moving;  /* it has failed on its seat's node, and another has yet to be sought */
    bool leaving; /* evicted: its pod will not hand the seat back */
};

struct role {
    const char *name;
    uint32_t first;
    uint32_t count;
    uint32_t required;
    uint32_t stage;
    const struct pod_shape *shape;
    struct labels labels;
    struct wishes wishes;

    struct member *members; /* NULL unless the gang is admitted */
    bool committed;         /* binding has begun in its stage */

    /* At least so many of its required members have yet to arrive, and to be bound. */
    uint32_t arrivals_due;
    uint32_t bindings_due;
};

struct role_need {
    struct room *room;
    int64_t wanted; /* pods that need that room, over all roles */
};

struct avoided {
    const char *node;
    int64_t until; /* 0 until the next run */
};

struct gang {
    const char *uid;
    uint64_t serial;
    bool known;   /* false while only its pods name it */
    bool dropped; /* it has been known */
    void *owner;

    /* From its spec. */
    const char *kind;
    char *name;
    struct space *space;
    struct submission *submission;
    int32_t priority;
    int64_t queued_at;
    int64_t runtime;
    bool evictable;
    bool never_preempts;
    bool last_victim;
    bool never_victim;
    bool pods_wait;
    bool pods_exist; /* before admission, so ResourceQuotas have counted them */
    VEC(struct role) roles;
    bool elastic; /* some role has members beyond its minimum */
    struct resources objects;
    char *not_ready;
    bool observed; /* the planner has learned its shapes */

    /* Its queue. */
    struct account *account;
    const char *queue_path;
    bool needs_placing;
    char *no_queue; /* why it has none */
    bool counted;   /* among its queue's running jobs */
    struct resources unseen_objects;
    struct resources used; /* the cost of its seats */

    /* Its attempt. */
    uint64_t sampled_in; /* the latest of the `samples` that took it */
    enum gang_phase phase;
    uint32_t attempt;
    struct list pods;
    bool was_admitted; /* from then on, what the cluster remembers is ignored */
    bool restoring;    /* admitted from memory since the last run */
    bool clearing;     /* pods of an earlier attempt are still there */
    bool deferred;     /* its controller has yet to begin the launch */
    int64_t admitted_at;
    int64_t launch_began; /* 0 until the next run */
    int64_t lost_since;   /* 0 unless a required member has no node */
    uint64_t backfilled;  /* it took reserved room when this was the newest reservation, or 0 */

    /* What went wrong. */
    uint32_t setbacks;
    enum setback setback;
    char *setback_text;
    bool sent_back; /* that setback is what ended its last attempt */
    uint32_t failures;
    bool has_evicted;      /* for the attempt that stands, or comes next */
    uint32_t vain_claims;  /* launches that failed after it had, since it last ran or was paused */
    int64_t backoff;       /* to be served from the next run */
    int64_t backoff_until; /* 0 if there is none */
    VEC(struct avoided) avoided;

    /* Its wait. */
    struct waiter waiter;
    enum reason reason;
    bool solitary; /* stands in a line of its own */
    struct reservation *reservation;
    uint64_t first_reservation; /* the serial from when it first tried in this wait, or 0 */

    int64_t wake_at;
    struct heap_handle timer;
    struct link dirty;
    struct link changed;
    struct link occupant;
    struct link short_handed;
    struct link binding;
    struct link stopping;
    struct link backfilling;
    struct link timed;
    struct gate_party tier;
};

/* A line, and what the scheduler has found out about its gangs. */
struct wait_line {
    struct line line;
    const char *key;
    struct resources need; /* its ask's */
    VEC(struct role_need) roles;
    enum reason reason;
    const struct meter *blocker; /* for REASON_QUEUE_FULL */
    struct link kept_out;

    uint64_t hopeless_in; /* the `hope` in which it was found unable to fit, whoever ends */
    int64_t hopeless_until;
    uint64_t searched_in; /* the `epoch` of its last vain search for victims */
    int64_t search_again_at;
    int64_t search_pause;
};

struct sched {
    struct sched_options options;
    int64_t now;
    struct cluster *cluster;
    struct planner *planner;
    struct queue_tree *tree;
    struct rooms rooms;

    struct strmap spaces;
    struct strmap pods;
    struct strmap gangs;
    struct strmap submissions;
    struct strmap lines;
    struct buffer key;         /* for reuse */
    struct strmap turned_away; /* pods that the filter kept off held room, by UID */

    struct list dirty;        /* gangs to settle */
    struct list occupants;    /* gangs that are admitted or have pods */
    struct list short_handed; /* admitted gangs with members that have no node */
    struct list stopping;     /* gangs with pods that are on their way out */
    struct list backfilling;  /* gangs that have taken reserved room */
    struct list timed;        /* admitted gangs that have declared their ends */
    struct gate tiers;        /* admitted gangs, in steps by how readily they are evicted */
    struct list binding;      /* gangs that may have members to bind */
    struct list reservations; /* by rising serial */
    struct list kept_out;     /* lines that a reservation stops */
    struct heap timers;
    size_t waiting; /* gangs in line */

    /* Counters, to tell whether something has happened since it was last looked at. */
    uint64_t serials;
    uint64_t runs;
    uint64_t samples;
    uint64_t reservations_made;
    uint64_t epoch;     /* anything at all */
    uint64_t hope;      /* anything that could help a gang for which no job's end would */
    struct gate freed;  /* ticks when room or quota comes back */
    struct gate moved;  /* ticks then too, and when a pod comes to a node */
    int64_t mended_in;  /* the level of `freed` when lost members were last sought room */
    int64_t grown_in;   /* likewise for members beyond the minimum */
    uint64_t ranked_in; /* the cluster's node_epoch when shares were last worked out */
    VEC(const struct node *) freed_nodes; /* kept only while pods are turned away */

    bool gpus_changed; /* a node with GPUs has come, gone or changed since the last run */
    bool reasons_stale;
    int64_t refresh_at;
    int64_t draft_at;     /* no reservation is planned before this */
    size_t searches_left; /* for victims, until the next review */
    bool may_preempt;     /* some queue has a guarantee or another ground for eviction */
    uint64_t reviewed_in;
    int64_t reviewed_at;
    int64_t review_at;

    VEC(struct action) notices;
    size_t notices_taken;
    struct list changed; /* gangs to report */
    struct action taken;
    void (*watcher)(void *context, const char *uid); /* may be NULL */
    void *watcher_context;
};

static inline bool gang_is_admitted(const struct gang *gang)
{
    return gang->phase == GANG_LAUNCHING || gang->phase == GANG_RUNNING;
}

static inline bool pod_is_running(const struct pod *pod)
{
    return pod->state == POD_LIVE && pod->node;
}

static inline struct wait_line *gang_line(const struct gang *gang)
{
    return gang->waiter.line ? CONTAINER_OF(gang->waiter.line, struct wait_line, line) : NULL;
}

static inline struct gang *line_gang(const struct line *line)
{
    return CONTAINER_OF(line->head, struct gang, waiter);
}

/* Declares `item` as each member of an admitted gang's role. */
#define MEMBERS_EACH(item, role)                \
    for (struct member *item = (role)->members; \
         (item) && (item) < (role)->members + (role)->count; (item)++)

static inline struct seat *node_seat(const struct node *node, size_t place)
{
    return place < node->claims.len ? CONTAINER_OF(node->claims.items[place], struct seat, claim)
                                    : NULL;
}

/* Declares `item` as each seat on the node. None may come or go meanwhile. */
#define SEATS_EACH(item, node)                          \
    for (size_t item##_at = 0; !item##_at; item##_at++) \
        for (struct seat * item; ((item) = node_seat(node, item##_at)); item##_at++)

#endif
