/* census.h - counts the nodes, and what their GPUs are doing. Amounts are of GPU_WHOLE. */
#ifndef MUSTER_API_CENSUS_H
#define MUSTER_API_CENSUS_H

#include "api/journal.h"

enum node_state {
    NODE_READY,
    NODE_CORDONED,
    NODE_NOT_READY,
    NODE_LEAVING,
};

/* Ends with NULL. */
extern const char *const node_state_names[];

/* NULL unless the cluster has it. */
const struct node *present_node(const struct sched *sched, const char *name);

enum node_state node_state_of(const struct node *node);

/* Sets `used` to what pods have and admitted jobs hold there, without reservations. */
void node_used(const struct node *node, struct resources *used);

/* The same for one resource. */
int64_t node_used_of(const struct node *node, uint32_t resource);

/* In the pool's units, under whichever name its devices are asked for. */
struct pool_use {
    int64_t units; /* allocatable */
    int64_t used;
    int64_t unused;
    int64_t reserved; /* part of `unused` */
};

struct pool_use node_pool_use(const struct node *node, const struct gpu_pool *pool);

struct gpu_count {
    const char *product; /* "" if it is not known */
    uint32_t resource;   /* muster/gpu.<product> */
    int64_t total;
    int64_t used;
    int64_t free;
    int64_t unavailable;
    int64_t stranded;      /* part of `free` */
    int64_t reserved_idle; /* likewise */
    int64_t uncharged;     /* part of `used` */
};

struct census {
    size_t nodes[NODE_LEAVING + 1];
    size_t gpu_nodes;
    size_t quarantined;
    struct gpu_count all;
    VEC(struct gpu_count) products; /* by name */
    struct resources used;
};

/* Takes one pass over the nodes. It borrows the names of products until the next event. */
void census_take(struct census *census, const struct journal *journal, int64_t now);
void census_clear(struct census *census);

#endif
