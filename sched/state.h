/* state.h - the scheduler's own structs, for the files of sched/. docs/glossary.md defines their
 * terms.
 *
 * Room and quota are only ever taken by a seat. A member has one from admission until its pod is
 * seen. The pod then has it until it ends, and hands it back if the member is to run again. So each
 * member is counted once, whatever order the events come in. */
#ifndef MUSTER_SCHED_STATE_H
#define MUSTER_SCHED_STATE_H

#include "base/bitset.h"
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
    struct strmap budgets; /* by name; see preemption/budgets.h */
    struct list claimants; /* gangs with a `priority_class` */
    struct waitlist eased; /* ticks when a ResourceQuota may allow more */
    size_t holds;
};

/* How a seat's claims stood when that was last acted on. */
enum device_state {
    DEVICES_PLANNED,
    DEVICES_ALLOCATED,
    DEVICES_LACKING,
};

/* In use while `booking.shape` is set. With no node it is a vacancy, which keeps only quota. */
struct seat {
    struct booking booking;
    struct gang *gang;       /* NULL for a pod of no gang */
    struct account *account; /* NULL if no queue is charged */
    struct resources cost;
    bool of_pod; /* it lies in a struct pod */
    enum device_state devices;

    /* A rehearsal lifts seats off the ledger, and always puts them back. */
    uint32_t lifts;
    struct node *lifted_from;
    struct resources borne; /* charged meanwhile beyond `cost`, for a claim whose payer is lifted */
};

enum binding {
    BINDING_NONE,
    BINDING_SENT,
    BINDING_UNSURE, /* it may or may not have been written */
};

enum refusal_news {
    NEWS_NONE,
    NEWS_MAYBE_OLD,
    NEWS_FRESH,
};

/* Kept by usage/accrual.c, like struct gang_use. */
struct pod_use {
    struct past_line *line; /* NULL unless it is being counted */
    int64_t gpus;
    int64_t from; /* it counts from no earlier; TIME_NEVER for when it is next looked at */
    bool is_over;
    struct link changed; /* in its gang's list */
};

struct pod {
    const char *uid;
    char *name;
    struct space *space;
    const struct pod_shape *shape;
    struct labels labels;
    enum pod_state state;
    bool terminating;
    bool irreplaceable;
    bool evicted;
    bool stranded; /* see sched_pod_is_stranded() */
    int64_t started_at;
    int64_t ended_at;
    int64_t gone_by;
    int64_t deleted_at;
    int64_t grace;
    int64_t checkpointed_at;
    char *unschedulable;
    enum refusal_news refusal; /* whether that message is about its planned node */
    int64_t refused_at;        /* 0 until a run has seen that */
    int64_t remind_at;         /* when kube-scheduler is next told to try it; 0 until set */
    bool was_tried_early; /* kube-scheduler could see it before then, so a refusal may be older */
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
    bool awaits_volumes;   /* or devices that its driver must attach first */
    bool awaits_its_turn;  /* to be allocated devices */
    int64_t turn_by;       /* when it stops waiting for that; 0 until set */
    bool has_grown_dearer; /* its devices cost more than those that were planned */
    bool gated;

    bool arrived; /* kube-scheduler has asked to bind it */
    enum binding binding;
    int64_t bind_again_at; /* 0 until set */
    int64_t bind_by;       /* for one that joins a running gang; 0 until set */

    struct seat seat;
    struct pod_use use;
};

/* What has happened to a member, beyond what its seat and pod show. */
enum member_fate {
    FATE_NONE,
    FATE_LOST,    /* it had a seat, perhaps before muster restarted, and needs one again */
    FATE_MOVING,  /* it failed on its seat's node, and another node has yet to be sought */
    FATE_LEAVING, /* it was evicted, so its pod will not hand the seat back */
    FATE_DONE,    /* it is not to run again in this attempt */
};

struct member {
    struct role *role;
    struct pod *pod;
    struct seat seat;
    enum member_fate fate;
    bool has_joined; /* it has been part of the running gang */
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

enum gang_presence {
    GANG_UNSEEN, /* so far only pods name it */
    GANG_KNOWN,
    GANG_DROPPED, /* deleted, and kept until its pods have gone */
};

enum gang_launch {
    LAUNCH_OWN,         /* its pods are made after admission, each pinned to its node */
    LAUNCH_GATED,       /* they exist before admission, so ResourceQuotas have counted them */
    LAUNCH_GATED_LATER, /* another controller makes them after admission, unpinned */
};

/* What members that would take either whole GPUs or slices get. */
enum gpu_choice {
    GPUS_WHOLE_FIRST,
    GPUS_WHOLE_ONLY, /* they work in step, and whole GPUs could hold them */
    GPUS_SPREAD,     /* they work in step, and must make do with slices */
};

/* What the gang's spec says, beside its roles. Kept by gang/gang.c. */
struct gang_terms {
    int32_t priority; /* these three are what admission/terms.c makes of the rest */
    enum gpu_choice gpus;
    bool keeps_to_clique; /* it has an NVLink compute domain, and nodes say which they are in */

    int32_t asked_priority;
    int32_t pods_priority;
    const char *priority_class; /* an atom */
    int64_t queued_at;
    int64_t place_at;
    int64_t runtime; /* what time/limit.c makes of the next three */
    int64_t asked_runtime;
    int64_t asked_limit;
    int64_t checkpoint_every;
    int64_t checkpointed_at;
    int64_t notice;
    bool is_endless;
    bool evictable;
    bool never_preempts;
    bool last_victim;
    bool never_victim;
    bool is_array;
    bool never_borrows;
    bool replaces;
    bool runs_once;
    bool movable;
    bool winds_down;
    bool stores_requeues;
    struct resources objects;
};

/* How the gang stood when its clock was stored, if the time since has yet to be made up. */
enum gap {
    GAP_NONE,
    GAP_ADMITTED,
    GAP_STOPPING,
    GAP_UNTIMED, /* pods have since ended and vanished, at unknown times */
};

/* The gang's queue, and what is counted against it there. */
struct gang_charge {
    struct account *account; /* NULL while it has no queue, or needs none */
    const char *queue_path;
    bool needs_placing; /* the placement rules are to be run for it */
    char *no_queue;     /* why they gave it none */
    bool counted;       /* among its queue's running jobs */
    uint32_t lifts;     /* by rehearsals; it is not among them meanwhile */
    struct resources unseen_objects;
    struct resources used; /* the cost of its seats */
    struct gpu_clock clock;
    enum gap gap;
    uint32_t untraced; /* see struct gang_memory */
    int64_t traced;    /* what a restart would find that it holds */
    int64_t stored_at; /* up to when the stored clock has counted */
    int64_t store_by;  /* 0 unless storing it has been put off */
};

struct gang_use {
    struct past_line *line;         /* the latest; NULL if it has used nothing */
    VEC(struct past_step) steps;    /* by time */
    struct list changed;            /* pods that are to be looked at */
    VEC(struct past_step) departed; /* the ends of pods that have left it; a time of 0 is now */
    struct use_memory recalled;     /* until the first run */
    int64_t gone_at;                /* the latest end of the pods that have just left it, or 0 */
    uint32_t untraced;              /* see struct use_memory */
    struct link uncounted;
};

/* Whether the `memory` of a gang's spec still counts. */
enum recall {
    RECALL_OPEN,      /* yes: this scheduler has never counted the gang as admitted */
    RECALL_RESTORING, /* it has been admitted from memory, and is not yet charged */
    RECALL_CHARGED,   /* its lost members have yet to get their quota back */
    RECALL_DONE,
};

/* The latest attempt. Kept by launch/. */
struct gang_attempt {
    uint32_t number;
    enum recall recall;
    struct role_sizes recalled_seats; /* until RECALL_DONE */
    bool clearing;                    /* pods of an earlier attempt are still there */
    bool deferred;                    /* its controller has yet to begin the launch */
    int64_t admitted_at;
    int64_t launch_began; /* 0 until the next run */
    int64_t lost_since;   /* 0 unless a required member has no node */
    int64_t stored_by;    /* while it is unstored: when others stop waiting for that */
    int64_t backfilled;   /* `reserving.stamp` when it took reserved room, or 0 if it took none */
    int64_t evict_at;     /* the notice that it has been given, or 0 */
    uint64_t devices_lost_in; /* the latest of the `runs` in which a seat had none */
};

/* Its place while it waits. Kept by admission/ and reservation/. */
struct gang_wait {
    struct waiter waiter;
    enum reason reason;
    bool solitary; /* it has a class to itself */
    struct reservation *reservation;
    int64_t first_reservation; /* the stamp of its first try to reserve in this wait, or 0 */
    struct reservation_memory *recalled; /* what it had before a restart, or was promised as it was
 moved, until it is in a class */
};

/* What it comes after, and what comes after it. Kept by time/sequence.c. */
struct gang_sequence {
    int64_t not_before;
    enum gang_outcome outcome;
    const char *after; /* these three are atoms, or NULL */
    const char *met;
    const char *awaited;             /* the sentence on what it still waits for */
    struct dependency *dependencies; /* one for each name in `after` */
    size_t dependency_count;
    struct job_name *name; /* NULL until some gang has had a dependency */
};

/* Its entries in struct gang_lists, and in the outbox. */
struct gang_links {
    struct link dirty;
    struct link changed;
    struct link occupant;
    struct link short_handed;
    struct link binding;
    struct link stopping;
    struct link backfilling;
    struct link timed;
    struct link repriced;
    struct link claimant;
    struct link unstored;
    struct link deferred;
    struct link movable;
    struct waitlist_entry tier;
    uint64_t sampled_in; /* the latest of the `samples` that took it */
    int64_t wake_at;
    struct heap_handle timer;
};

struct gang {
    const char *uid;
    uint64_t serial; /* breaks ties, in the order in which gangs were first named */
    enum gang_presence presence;
    enum gang_phase phase;
    enum gang_launch launch;
    void *owner;
    const char *kind;
    char *name;
    struct space *space;
    struct submission *submission;
    char *not_ready;

    VEC(struct role) roles;
    bool elastic;     /* some role has members beyond its minimum */
    bool observed;    /* the planner has learned its shapes */
    bool pods_report; /* some pod of it has reported a checkpoint */
    struct list pods;

    struct gang_terms terms;
    struct gang_charge charge;
    struct gang_use use;
    struct gang_attempt attempt;
    struct gang_setbacks setbacks;
    struct gang_wait wait;
    struct gang_links links;
    struct time_limit time;
    struct gang_sequence sequence;
    struct scale_up *scale_up; /* NULL unless it asks for nodes, or has failed to get them */
};

/* A search for victims is repeated only after the cluster has changed, and a pause has passed. */
struct failed_search {
    uint64_t epoch;
    int64_t pause;
    int64_t again_at;
};

/* An equivalence class, and what the scheduler has found out about its gangs. */
struct gang_class {
    struct eqclass base;
    const char *key;
    struct needs *needs;
    enum reason reason;
    const struct meter *blocker; /* for REASON_QUEUE_FULL */
    size_t blamed_role;          /* whose room it waits for, if it does */
    struct waitlist_entry kept_out;
    bool has_had_turn; /* some gang in it has, or had, a `first_reservation` */

    /* No reservation is planned for it until `fit_epoch` has moved on, and a pause has passed. */
    uint64_t infeasible_in; /* the `fit_epoch` when that last failed, or 0 */
    int64_t infeasible_until;
    struct failed_search for_victims;
    struct failed_search for_moves;

    /* Kept by scale_up/choose.c. */
    int64_t seek_room_again_at;
    int64_t room_awaited_since; /* pods that are stopping would make room for it; else 0 */
};

/* With more running gangs than this, work that takes a pass over them all is rationed. */
#define FEW_RUNNING 1000

/* Indexes of gangs, so that no step of a run has to look at them all. */
struct gang_lists {
    struct list dirty;        /* to be settled */
    struct list occupants;    /* admitted, or with pods */
    struct list short_handed; /* admitted, with members that have no node */
    struct list stopping;     /* with pods that are on their way out */
    struct list backfilling;  /* running in reserved room, oldest first */
    struct list timed;        /* admitted, with a declared end */
    struct list binding;      /* may have members to bind */
    struct list repriced;     /* whose cost has changed since their clocks were set */
    struct list unstored;  /* sent back to their queues, though their records do not say so yet */
    struct list deferred;  /* admitted, with an eviction that has been decided and put off */
    struct list movable;   /* admitted, and willing to be restarted elsewhere */
    struct waitlist tiers; /* admitted, by how readily they are evicted; it wakes nobody */
    struct heap timers;
};

struct admission {
    struct strmap needs;
    struct strmap classes;
    size_t waiting;     /* gangs in all of them */
    bool reasons_stale; /* something has happened that may change why a gang waits */
    int64_t refresh_at;
    int64_t last_sharer_at; /* when a gang that names a ResourceClaim was last admitted */
};

struct reserving {
    struct waitlist kept_out;  /* the classes that a reservation stops; it wakes nobody */
    uint64_t made;             /* reservations so far */
    int64_t draft_at;          /* none is planned before this */
    int64_t newcomers_look_at; /* until then, a new gang yields only to those ahead of it */
    int64_t stamp;             /* the latest of the times that order them; no two are equal */
};

struct preemption {
    bool possible;        /* some queue has had a guarantee or another ground for eviction */
    size_t searches_left; /* for victims, until the next review */
    uint64_t reviewed_in; /* the `epoch` of the last review */
    int64_t reviewed_at;
    int64_t not_before; /* a restored gang may be about to give its room back by itself */
    int64_t lapse_from; /* a restored deferral may be for a gang whose room is yet to be restored */
    int64_t evicted_at; /* the latest time */
    int64_t choose_at;  /* the end of the latest wait for victims that are still protected */
    int64_t review_at;
};

/* Kept by time/windows.c and time/clearing.c. A set of windows has a bit for each, by its place in
 * the file. */
struct windows {
    size_t count;

    uint64_t sharing[WINDOWS_MAX]; /* those that have a node in common with each */
    uint64_t node_epoch; /* the cluster's, when that and `rooms.windows` were worked out */
    int64_t loaded_at;   /* 0 until the run after the queue file has changed */
    int64_t reviewed_at;
    int64_t review_at;
};

/* Kept by time/sequence.c. */
struct sequence {
    bool is_indexed;      /* every known gang is in `names` */
    struct strmap names;  /* by "namespace/kind/name" */
    uint64_t searches;    /* for circles */
    struct list departed; /* names whose last job succeeded and was deleted, oldest first */
    uint64_t version;     /* of the successes, deleted or not */
};

/* Kept by usage/. */
struct accrual {
    struct list uncounted;   /* gangs with news of their pods' times */
    int64_t cut_at;          /* the latest moment whose totals the caller has taken */
    int64_t stored_to;       /* the latest that it is known to have stored */
    struct waitlist renewed; /* ticks when a budget may have */
    int64_t renews_at;
};

/* Kept by scale_up/. */
struct scaling {
    bool is_on;
    struct list asking;      /* scale-ups that hold quota, those with the largest members first */
    struct list served;      /* of admitted gangs */
    size_t holds;            /* how many of the reservations are theirs */
    struct strmap bought;    /* the names of nodes that have come for one */
    struct bitset dedicated; /* the present nodes that are, by index */
    int64_t stamp;           /* when the latest began; no two are equal */

    uint64_t reviewed_in; /* the `epoch` of the last look for gangs that may ask */
    int64_t reviewed_at;
    int64_t review_at;
    size_t searches_left; /* for room that would save buying, until the next review */
    uint64_t asked_count;
    uint64_t served_count;
    uint64_t failed_count;
};

/* What the extender's filter remembers. Kept by launch/verbs.c. */
struct filter {
    struct strmap turned_away;            /* pods that were kept off held room, by UID */
    VEC(const struct node *) freed_nodes; /* kept only while there are any */
};

/* What the caller has yet to hear. Kept by gang/notices.c. */
struct outbox {
    VEC(struct action) notices;
    size_t notices_taken;
    struct list changed;                             /* gangs */
    struct action taken;                             /* owns the strings of the latest action */
    void (*watcher)(void *context, const char *uid); /* may be NULL */
    void *watcher_context;
};

/* How far the steps of a run have caught up with events. */
struct seen {
    int64_t repaired_at; /* the level of `freed` when room was last sought for lost members */
    int64_t grown_at;    /* likewise for members beyond the minimum */
    uint64_t node_epoch; /* the cluster's, when shares were last worked out */
    bool has_slices;     /* some node had, when GPUs last changed */
    bool gpus_changed;   /* a node with GPUs has come, gone or changed since then */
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
    VEC(const char *) suspects; /* atoms: names of nodes */
    struct list reservations;   /* by rising serial */
    struct buffer key;          /* scratch space for the keys of maps */

    /* These only rise. A step keeps a copy, to tell later whether it has anything to do. */
    uint64_t serials;
    uint64_t runs;
    uint64_t samples;
    uint64_t epoch;        /* any change at all */
    uint64_t fit_epoch;    /* a change that could let a gang fit which no job's end would */
    struct waitlist freed; /* ticks when room or quota comes back */
    struct waitlist moved; /* ticks then too, and when a pod comes to a node */

    struct gang_lists lists;
    struct admission admission;
    struct accrual accrual;
    struct reserving reserving;
    struct preemption preemption;
    struct scaling scaling;
    struct filter filter;
    struct outbox outbox;
    struct seen seen;
    struct windows windows;
    struct sequence sequence;
};

/* These two need the gang to have an account. */
static inline struct queue *gang_leaf(const struct gang *gang)
{
    return gang->charge.account->leaf;
}

static inline const struct queue_policy *gang_policy(const struct gang *gang)
{
    return &gang_leaf(gang)->settings.policy;
}

static inline bool gang_is_admitted(const struct gang *gang)
{
    return gang->phase == GANG_LAUNCHING || gang->phase == GANG_RUNNING;
}

/* A job can ask for a later place than its age gives it, and never for an earlier one. */
static inline int64_t gang_place_at(const struct gang *gang)
{
    return MAX(gang->terms.queued_at, gang->terms.place_at);
}

static inline struct rank gang_rank(const struct gang *gang)
{
    return (struct rank){gang->terms.priority, 0, gang_place_at(gang), gang->serial};
}

/* For ties. Unlike their serials, their places in line are the same after a restart. */
static inline int gang_compare_ages(const struct gang *a, const struct gang *b)
{
    int order = COMPARE(a->terms.queued_at, b->terms.queued_at);

    return order ? order : COMPARE(a->serial, b->serial);
}

static inline bool pod_is_running(const struct pod *pod)
{
    return pod->state == POD_LIVE && pod->node;
}

/* Its deletion cannot finish, since its kubelet does not answer. */
static inline bool pod_is_stuck(const struct pod *pod)
{
    return pod->terminating && pod->node && pod->seat.booking.node &&
           pod->seat.booking.node->spec.silent;
}

static inline struct gang_class *gang_class(const struct gang *gang)
{
    struct eqclass *base = gang->wait.waiter.eqclass;

    return base ? CONTAINER_OF(base, struct gang_class, base) : NULL;
}

static inline struct gang *eqclass_head(const struct eqclass *eqclass)
{
    return CONTAINER_OF(eqclass->head, struct gang, wait.waiter);
}

/* Declares `item` as each member of an admitted gang's role. */
#define MEMBERS_EACH(item, role)                \
    for (struct member *item = (role)->members; \
         (item) && (item) < (role)->members + (role)->count; (item)++)

/* The same over all its roles. A `break` leaves only the role. */
#define GANG_MEMBERS_EACH(item, gang)      \
    VEC_EACH (item##_role, &(gang)->roles) \
        MEMBERS_EACH (item, item##_role)

static inline struct seat *node_seat(const struct node *node, size_t place)
{
    return place < node->bookings.len
               ? CONTAINER_OF(node->bookings.items[place], struct seat, booking)
               : NULL;
}

/* Declares `item` as each seat on the node. None may come or go meanwhile. */
#define SEATS_EACH(item, node)                          \
    for (size_t item##_at = 0; !item##_at; item##_at++) \
        for (struct seat * item; ((item) = node_seat(node, item##_at)); item##_at++)

#endif
