/* packer.h - ranks how good a place some free room is for some members of a role. Equal rooms get
 * equal ranks. */
#ifndef MUSTER_GPU_PACKER_H
#define MUSTER_GPU_PACKER_H

#include "gpu/mix.h"

/* Zero it, then set `catalogue.cluster`. */
struct packer {
    struct catalogue catalogue;
    struct mix mix;
    struct resources weights; /* for binpacking and fair; empty for the defaults */
};

/* The free room of a node, or of each node of a group. It borrows the vectors. */
struct node_room {
    int64_t cpu;
    int64_t memory;
    int64_t units; /* of `resource`, the node's first GPU pool */
    uint32_t resource;
    uint32_t type;
    uint32_t tie; /* equal for equal rooms, in every run */
    const struct resources *free;
    const struct resources *allocatable;
};

void node_room_read(struct node_room *room, const struct packer *packer,
                    const struct gpu_model *gpus, const struct resources *free,
                    const struct resources *allocatable);

/* What is being looked for. */
struct query {
    const struct demand *demand;
    uint64_t grades; /* the set that will do */
    uint32_t bundle; /* a node is better the more of this many members it takes */
    enum packing packing;
};

/* A rank packs these into one number, the weightiest first; lower is better:
 *   - the node has GPUs that the pod does not need, or its kubelet might refuse the pod
 *   - how many members of the bundle are left over
 *   - how far apart the pod's GPUs would be
 *   - the gang is not on the node yet
 *   - the packing policy's score */
#define RANK_NO_FIT UINT64_MAX

uint64_t packer_rank(const struct packer *packer, const struct query *query,
                     const struct node_room *room, bool gang_is_there);

/* No node that has GPUs, with at most `units` of them free, ranks better than this. */
uint64_t rank_at_best(const struct query *query, int64_t units);

/* How many members the rank counts on. */
uint32_t rank_members(uint64_t rank);

#endif
