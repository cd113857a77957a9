/* memory.h - all that the scheduler knows of a gang and could not work out again from the cluster.
 *
 * The caller takes it with sched_gang_memory(), stores it, and hands it back in the gang's spec
 * after a restart. docs/architecture.md accounts for every other field. */
#ifndef MUSTER_SCHED_MEMORY_H
#define MUSTER_SCHED_MEMORY_H

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

/* How an attempt ended without the gang finishing. */
enum setback {
    SETBACK_NONE,
    SETBACK_LAUNCH_FAILED,
    SETBACK_MEMBER_LOST, /* a replacement fitted nowhere in time, or could not be made safely */
    SETBACK_PREEMPTED,
    SETBACK_REQUEUED,  /* by sched_requeue() */
    SETBACK_RESTARTED, /* by sched_restart() */
    SETBACK_SHRUNK,    /* members beyond its minimum were preempted, and the attempt goes on */
    SETBACK_REPLANNED, /* kube-scheduler refused a pod on its planned node, and the attempt goes on
                        */
};

#define SETBACK_COUNT (SETBACK_REPLANNED + 1)

/* As in metrics and in the record. NULL for SETBACK_NONE. */
extern const char *const setback_names[SETBACK_COUNT];

/* The second limit is for nodes that are barred. */
#define AVOIDED_MAX 64
#define BARRED_MAX 500

struct avoided {
    const char *node;
    int64_t until;        /* 0 until the next run */
    int64_t barred_until; /* after a refusal by kube-scheduler; else 0 */
    uint32_t refusals;    /* in this process */
};

enum eviction_cause {
    EVICTED_FOR_A_GANG,
    EVICTED_FOR_A_MAXIMUM,
    EVICTED_FOR_A_WINDOW,
    EVICTED_TO_MOVE,
};

/* An eviction that has been decided, and waits for the gang to save its work or to end. */
struct deferral {
    int64_t until; /* 0 if there is none */
    int64_t gone_by;
    int64_t checkpoint; /* the latest that the gang had reported; a later one ends the wait */
    uint32_t cause;     /* an enum eviction_cause */
    const char *text;
};

/* What has gone wrong, and what follows from it. It outlasts attempts. */
struct gang_setbacks {
    uint32_t count; /* in this process */
    enum setback last;
    const char *text;
    bool sent_back;            /* the last setback is what ended its last attempt */
    uint32_t failures;         /* those that lengthen its back-off */
    bool has_evicted;          /* others were evicted for this attempt, or for the next */
    uint32_t wasted_evictions; /* such attempts that failed, since it last ran or was paused */
    int64_t backoff;           /* to be served from the next run */
    int64_t backoff_until;     /* 0 if there is none */
    int64_t evict_by;          /* its preempted pods must be gone by then; 0 if it has none */
    int64_t moved_at;          /* when it last made room by moving, or 0 */
    struct deferral deferral;

    VEC(struct avoided) avoided;
};

/* Physical GPUs held, times the time, over all attempts. */
struct gpu_clock {
    double gpu_ms; /* up to `counted_at` */
    int64_t counted_at;
    int64_t held; /* since then, in parts of GPU_WHOLE */
};

double gpu_clock_read(const struct gpu_clock *clock, int64_t now);

/* One of the gang's steps of queue/past_use.h. Its strings are atoms, and never NULL. */
struct use_step {
    const char *queue;
    const char *product;
    int64_t time;
    int64_t gpus;
    double lost_ms;
};

/* Beyond so many, the oldest are joined in a way that keeps their total. */
#define USE_STEPS_MAX 32

/* What its pods have used that the stored totals may lack. A pod that vanishes takes its times
 * along, so they are kept here. */
struct use_memory {
    int64_t until; /* the steps are complete up to then; 0 if it has used nothing */
    VEC(struct use_step) steps;
    uint32_t untraced; /* how often, in this process, pods of the finished gang went unrecorded */
};

void use_memory_copy(struct use_memory *to, const struct use_memory *from);
void use_memory_clear(struct use_memory *memory);

struct role_size {
    const char *role;
    uint32_t members;
};

struct role_sizes {
    struct role_size *items;
    size_t len;
    size_t cap;
};

/* 0 for a role that is not there. */
uint32_t role_sizes_get(const struct role_sizes *sizes, const char *role);
void role_sizes_set(struct role_sizes *sizes, const char *role, uint32_t members);
void role_sizes_clear(struct role_sizes *sizes);

/* Above this, a reservation's nodes would make the record too long, and are planned anew. */
#define RESERVED_NODES_MAX 1000

struct reservation_memory {
    int64_t since; /* when the waiting gang first tried to reserve, or 0 */
    bool stands;
    bool is_firm; /* others have been evicted for it */
    int64_t planned_at;
    int64_t until;
    VEC(const char *) nodes; /* one for each required member; none if it has only quota */
};

void reservation_memory_copy(struct reservation_memory *to, const struct reservation_memory *from);
void reservation_memory_clear(struct reservation_memory *memory);

/* A gang's request for new nodes, and what has come of its last one. */
struct scale_up_memory {
    int64_t since;           /* when the standing one was made; 0 if there is none */
    VEC(const char *) nodes; /* those that the cluster had then, on which the gang may hold room */
    bool is_queued;          /* the cloud has it in a queue, and will dedicate nodes to it */
    const char *mark; /* what those are labelled with, or "" for any; NULL until they are ready */

    const char *failure; /* why the last one was given up, or NULL */
    int64_t pause;       /* that followed */
    int64_t paused_until;
};

void scale_up_memory_copy(struct scale_up_memory *to, const struct scale_up_memory *from);
void scale_up_memory_clear(struct scale_up_memory *memory);

/* The time that a gang has been admitted under a run-time limit, over all attempts. */
struct time_limit {
    int64_t limit; /* as it was at the latest admission; 0 for none */
    int64_t spent; /* up to `since` */
    int64_t since; /* 0 while no time is being counted */
    bool expired;
};

/* A zeroed struct remembers nothing. Its strings are atoms, unless it is only lent in a spec. */
struct gang_memory {
    uint32_t attempt;    /* the latest. Muster's start at 1; adopted pods have 0 */
    bool admitted;       /* that attempt stands: its pods are charged, even above quota */
    bool running;        /* its minimum has been bound, so a missing member is a lost one */
    const char *queue;   /* the leaf that it was admitted to, or NULL to place it by the rules */
    int64_t admitted_at; /* 0 if unknown */

    /* How many of each role's first members the attempt has had, and cannot do without. Any others
     * were added since, and wait for room. With no sizes, it is all that are required. */
    struct role_sizes sizes;
    struct role_sizes seats; /* for a role with more than that: how many have room or are done */

    int64_t loan_at;    /* it runs in room that was reserved by then; else 0 */
    int64_t lost_since; /* a required member has had no node since then; else 0 */
    struct reservation_memory reservation;
    struct scale_up_memory scale_up;
    struct gang_setbacks setbacks;
    struct gpu_clock clock;
    uint32_t untraced;     /* changes to the clock, in this process, of which no pod is evidence */
    bool is_stopping;      /* what the clock has as held is only pods of an attempt that is over */
    struct use_memory use; /* see sched_gang_use() */

    struct time_limit time;
    const char *after_met; /* those of its spec's `after` that have succeeded; or NULL */
};

void gang_setbacks_copy(struct gang_setbacks *to, const struct gang_setbacks *from);
void gang_setbacks_clear(struct gang_setbacks *setbacks);
void gang_memory_clear(struct gang_memory *memory);

/* Whether a restart from `old` could decide otherwise than one from `new`. It leaves out that an
 * attempt has begun or is running, which the caller may know from the pods, and changes to the
 * clock that the scheduler can make up from them. */
bool gang_memory_is_outdated(const struct gang_memory *old, const struct gang_memory *new);

#endif
