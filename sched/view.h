/* view.h - what people ask of the scheduler. Nothing here changes a decision, and a borrowed result
 * lasts until the next event or run. */
#ifndef MUSTER_SCHED_VIEW_H
#define MUSTER_SCHED_VIEW_H

#include "queue/tree.h"
#include "sched/sched.h"

const struct cluster *sched_cluster(const struct sched *sched);
const struct queue_tree *sched_tree(const struct sched *sched);

/* NULL until the first has been set. */
const struct queue_config *sched_queue_config(const struct sched *sched);

struct forecast {
    size_t place;   /* in its leaf, from 1; 0 if something keeps it from being tried */
    size_t waiting; /* how many have a place there */

    /* When it starts if every job runs as long as it has declared, and those ahead of it in its
     * leaf start first. Waiting jobs of other leaves are left out. 0 if that depends on a job that
     * has declared nothing, or if more than FORECAST_DEPTH are ahead. */
    int64_t start;
};

#define FORECAST_DEPTH 100

/* Takes a pass over the leaf's waiting gangs and, with `estimate`, over all running ones. Returns
 * false if the gang is unknown or not waiting. */
bool sched_forecast(struct sched *sched, const char *uid, bool estimate, struct forecast *forecast);

typedef void gang_visitor(void *context, const char *uid);

/* Visits the gangs that have, or have reserved, the quota or room for which this one waits. A gang
 * may come more than once. It can take a pass over the nodes or the running gangs. */
void sched_each_blocker(struct sched *sched, const char *uid, gang_visitor *visit, void *context);

enum outlook {
    OUTLOOK_STARTS,
    OUTLOOK_PREEMPTS, /* after its queue's preemption delay */
    OUTLOOK_WAITS,
};

struct placement_view {
    const char *role; /* borrowed from the spec */
    uint32_t index;
    const char *node;
};

struct victim_view {
    const char *uid;
    const char *kind;
    const char *namespace;
    const char *name;
    const char *queue;
    uint32_t members; /* how many beyond its minimum it loses, or 0 if it goes whole */
};

struct what_if {
    enum outlook outlook;
    char *queue;        /* NULL if it would have none */
    char *detour;       /* a sentence on why that is not the one that it names; else NULL */
    enum reason reason; /* why it would not start at once */
    struct buffer why;
    VEC(struct placement_view) placements; /* of its minimum, unless it waits */
    VEC(struct victim_view) victims;
    int64_t gpus; /* what the placements would cost, in physical GPUs */
};

/* What would become of this gang if it were submitted now. Its UID and memory are ignored. */
void sched_what_if(struct sched *sched, const struct gang_spec *spec, struct what_if *result);
void what_if_clear(struct what_if *result);

/* Sets `idle` to what is reserved and not in use, physical GPUs included. */
void sched_reserved_idle(const struct sched *sched, struct resources *idle);

#endif
