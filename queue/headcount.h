/* headcount.h - the nodes that a shape's rules allow, added up by their hardware.
 *
 * One pass over the nodes then serves all shapes with those rules and resource names, where a
 * survey would take a pass for each. */
#ifndef MUSTER_QUEUE_HEADCOUNT_H
#define MUSTER_QUEUE_HEADCOUNT_H

#include "queue/survey.h"

/* Nodes with the same allocatable and GPUs. */
struct like_nodes {
    VEC(const struct node *) nodes;
    struct resources free; /* on all of them, with reserved room; only of what the shape asks for */
};

/* A zeroed struct is empty. */
struct headcount {
    VEC(struct like_nodes *) sets;
    bool is_taken;
    uint64_t node_epoch;
    uint64_t changes;
};

/* Brings it up to date. Every screen that is passed must be of a shape with the same rules and
 * resource names. `changes` rises whenever a node's room changes. */
void headcount_take(struct headcount *count, const struct cluster *cluster,
                    const struct screen *screen, uint64_t changes);

/* The `ever` and `pooled` that a survey would find, for a role that wishes for no topology. */
struct copies headcount_copies(const struct headcount *count, const struct screen *screen);

void headcount_clear(struct headcount *count);

#endif
