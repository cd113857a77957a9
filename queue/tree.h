/* tree.h - owns the live queues: those of the queue file, those that rules have created, and those
 * that only running jobs still name. A queue lasts while anything is charged to it. Other modules
 * read these structs. */
#ifndef MUSTER_QUEUE_TREE_H
#define MUSTER_QUEUE_TREE_H

#include "base/strmap.h"
#include "queue/past_use.h"
#include "queue/placement.h"
#include "queue/waitlist.h"

#define CREATED_QUEUES_MAX 10000

/* Where running pods are charged if no rule gives them a queue. */
#define RECOVERY_QUEUE "root.@recovery@"

enum meter_kind {
    METER_QUEUE,
    METER_USER,
    METER_GROUP,
};

/* What a queue, or one user or group within it, has in use and may have. */
struct meter {
    enum meter_kind kind;
    struct queue *queue;
    const char *name; /* of the user or group */

    struct resources used;
    struct resources reserved; /* for waiting gangs */
    struct resources promised; /* the part of `reserved` for which others have been evicted */
    int64_t jobs;
    int64_t promised_jobs;
    struct past_sum *past; /* a queue's always has one, and a user's once it takes turns */

    const struct resources *max; /* NULL if there is no limit */
    int64_t max_jobs;            /* 0 if there is none */

    size_t accounts;
    VEC(struct meter_waitlist *) waitlists;
};

/* A place in the order of admission. */
struct rank {
    int64_t priority;
    double share;
    int64_t queued_at;
    uint64_t serial;
};

enum queue_origin {
    QUEUE_CONFIGURED,
    QUEUE_CREATED,
    QUEUE_DRAINING, /* neither the file nor a rule asks for it, and it goes once it is empty */
};

struct queue {
    const char *path; /* an atom */
    struct queue *parent;
    VEC(struct queue *) children;
    uint32_t depth; /* 0 for root */
    bool is_leaf;

    enum queue_origin origin;
    const struct queue_spec *spec; /* only if configured */
    struct queue_settings settings;
    const char *settings_namespace; /* whose annotations gave a created queue its limits */

    struct meter meter;
    struct strmap users; /* name to struct meter */
    struct strmap groups;
    int64_t over_max_since; /* 0 while within its maximum, or if nobody has looked */

    /* Kept by order.c. */
    VEC(struct eqclass *) classes;
    VEC(struct queue *) contenders; /* the children that have waiting gangs */
    struct rank rank;
    bool contends;
    struct link unranked;
    size_t parked_classes; /* so many at the front were parked when `wakes` was `parked_at` */
    size_t parked_contenders;
    uint64_t parked_at;
    struct waitlist blocked; /* classes behind an overdue gang; never woken */
    struct link blocking;
    struct link to_recheck;

    struct link idle;
};

struct queue_tree {
    struct queue_config *config; /* NULL until the first is set */
    struct queue *root;
    struct strmap by_path; /* parents come before their children */
    struct strmap accounts;
    size_t unconfigured;
    struct resources capacity; /* of the whole cluster, physical GPUs included */

    struct past_use past;
    int64_t ranked_at; /* the moment for which past use is read */
    int64_t least_half_life;

    /* Rises whenever the same request might be placed differently, and when an account ends. */
    uint64_t epoch;
    bool claims_changed; /* a queue with waiting gangs has crossed its guarantee */

    struct wakeups wakeups;
    struct waitlist untried; /* classes that have yet to be tried */
    struct list unranked;    /* queues whose use or waiting gangs have changed */
    struct list blocking;    /* leaves that may have blocked classes, longest blocked first */
    struct list to_recheck;  /* those of them whose classes have changed since their last review */
    struct list idle;        /* queues that may have become empty */
};

struct queue_tree *queue_tree_create(void);

/* Every account must have been released. */
void queue_tree_destroy(struct queue_tree *tree);

/* Takes the configuration. No gang may be queued. Every queue that it lacks drains, until
 * queue_tree_place() leads there again. */
void queue_tree_configure(struct queue_tree *tree, struct queue_config *config);

/* NULL if there is no such queue. The path must be in lower case. */
struct queue *queue_tree_find(const struct queue_tree *tree, const char *path);

/* The job's leaf, created if a rule says so; or NULL, with `why` filled. With a leaf, `why`
 * is empty unless the queue that the job names was refused. With `as_is`, a queue that already
 * exists is not changed. */
struct queue *queue_tree_place(struct queue_tree *tree, const struct placement_request *request,
                               bool as_is, struct error *why);

/* The queue that a running job names, created as draining if need be. A path that is not valid
 * gives the recovery queue. */
struct queue *queue_tree_recover(struct queue_tree *tree, const char *path);

/* Removes the queues that are neither configured nor in use. */
void queue_tree_sweep(struct queue_tree *tree);

/* True also for the queue itself. */
bool queue_contains(const struct queue *queue, const struct queue *other);

const struct queue *queue_common_ancestor(const struct queue *a, const struct queue *b);

/* Points the meter at the limits that its queue now has. */
void meter_configure(struct meter *meter);

#endif
