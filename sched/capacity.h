/* capacity.h - scale-ups: which gangs ask a node autoscaler for room, and for what.
 *
 * The scheduler decides. The caller looks after each run, makes and removes the objects that tell
 * the autoscaler, and reports its answers. A borrowed result lasts until the next event or run. */
#ifndef MUSTER_SCHED_CAPACITY_H
#define MUSTER_SCHED_CAPACITY_H

#include "sched/sched.h"

/* How long a scale-up waits for its first node, and from then on for the rest. */
#define SCALE_UP_PATIENCE_MS (15 * MINUTE_MS)

/* Until this says so, no gang asks, and a scale-up from a gang's memory ends at the next run. */
void sched_set_autoscaling(struct sched *sched, bool is_on);

enum scale_up_state {
    SCALE_UP_NONE, /* at most a pause is left of the last one */
    SCALE_UP_ASKING,
    SCALE_UP_CLOSING, /* the gang fits, and starts once the autoscaler can no longer see demand */
    SCALE_UP_CLOSED,
    SCALE_UP_SERVED, /* the gang is admitted, and still needs its nodes kept or dedicated */
};

struct scale_up_view {
    const char *uid; /* of the gang, like the next three */
    const char *namespace;
    const char *queue;
    void *owner;

    enum scale_up_state state;
    const struct scale_up_memory *memory;
    const char *answer; /* the autoscaler's latest, or NULL */
    int64_t deadline;   /* when it is given up; TIME_NEVER unless it is asking */
    uint32_t members;   /* that it needs room for */
    uint32_t new_nodes; /* that have come and are held for it */
    int64_t gpus;       /* the physical GPUs that it holds quota for */
};

/* False if the gang neither asks nor has failed to. */
bool sched_scale_up_view(const struct sched *sched, const char *uid, struct scale_up_view *view);

/* Visits those whose state is not SCALE_UP_NONE. The visitor may send the events below. */
void sched_each_scale_up(const struct sched *sched,
                         void (*visit)(void *context, const struct scale_up_view *view),
                         void *context);

/* Members that need the same room. */
struct wanted_pods {
    const struct pod_shape *shape;
    const struct labels *labels;
    const struct wishes *wishes;
    uint32_t count;
};

struct node_demand {
    VEC(struct wanted_pods) sets; /* none if the autoscaler can see the gang's own pods */

    /* Nodes on which an autoscaler sees room that the gang cannot have. */
    VEC(const char *) misleading;
};

/* False unless the gang asks and has its quota, which it lacks from a change to the next run. Takes
 * a pass over the nodes if `with_nodes`. */
bool sched_node_demand(struct sched *sched, const char *uid, bool with_nodes,
                       struct node_demand *demand);
void node_demand_clear(struct node_demand *demand);

/* These four do nothing unless the gang's scale-up is in the state that they are about. */

/* What the autoscaler has said, as a clause for people. */
void sched_scale_up_answered(struct sched *sched, const char *uid, const char *answer);

/* The cloud has queued it, so it has no deadline. `mark` is as in struct scale_up_memory. */
void sched_scale_up_queued(struct sched *sched, const char *uid, const char *mark);

void sched_scale_up_failed(struct sched *sched, const char *uid, const char *why);

/* Nothing is left that asks for its nodes. */
void sched_scale_up_closed(struct sched *sched, const char *uid);

/* Visits the nodes that look idle and must not be removed. One may be visited more than once. */
void sched_each_kept_node(const struct sched *sched, void (*visit)(void *context, const char *name),
                          void *context);

/* Whether pods need the marks of a dedicated node there. */
bool sched_node_is_dedicated(const struct sched *sched, const char *name);

struct scale_up_totals {
    bool is_on;
    uint64_t asked; /* in this process, like the next two */
    uint64_t served;
    uint64_t failed;
    int64_t idle_gpus; /* physical, on nodes that came for a scale-up and have no GPU in use */
};

struct scale_up_totals sched_scale_up_totals(const struct sched *sched);

#endif
