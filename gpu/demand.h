/* demand.h - what one pod shape, with its GPU wishes, would get and pay on each type of node.
 *
 * A node type is all the nodes with one GPU model. A grade is all the types on which the pod's
 * units are worth the same and are of the same product. The answers depend on the nodes' specs and
 * not on their free room, so they are kept until a node changes. */
#ifndef MUSTER_GPU_DEMAND_H
#define MUSTER_GPU_DEMAND_H

#include "gpu/plan.h"

/* A set of grades has a bit for each. Any further grades share the last bit. */
#define GRADES_MAX 64

/* The most members that are weighed as one step. */
#define BUNDLE_MAX 255

struct node_type {
    const struct gpu_model *gpus; /* NULL for the first type, the nodes without GPUs */
    VEC(struct node *) nodes;
    size_t first_pool; /* counts the pools of the types before it */
};

struct terms {
    enum refusal refusal;        /* by the wishes or the type's topology policy */
    uint64_t grade;              /* its bit; 0 if no node of the type could ever take the pod */
    const struct gpu_pool *pool; /* NULL unless the pod's units come from this type */
    int64_t aligned_units;       /* those that the kubelet aligns together */
    int64_t worth;               /* the muster/gpu in `cost` */
    struct resources cost;

    /* As far as they have been counted: how many such pods the type's empty nodes hold. */
    int64_t capacity;
    size_t nodes_counted;
};

struct demand {
    const struct pod_shape *shape;
    enum gpu_sharing sharing;
    int64_t gpu_memory;

    int64_t cpu;
    int64_t memory;
    int64_t units;     /* of `resource`; 0 for a pod without GPUs */
    uint32_t resource; /* the first GPU resource that it asks for */
    bool uses_gpus;    /* also by claims that give it no `units` */

    struct terms *terms;              /* by type */
    VEC(const struct terms *) grades; /* one type of each, cheapest first */
    uint32_t bundle;                  /* about how many the largest node holds */
    uint64_t serial;                  /* never reused */
};

/* Zero it, then set `cluster`. */
struct catalogue {
    struct cluster *cluster;
    VEC(struct node_type) types;
    size_t pool_count;

    VEC(uint32_t) type_by_slot;
    uint64_t node_epoch;
    struct strmap demands;
    uint64_t last_serial;
    struct buffer key;
};

/* Call it before the others. It may free every demand, and returns whether the types are new. */
bool catalogue_sync(struct catalogue *catalogue);
void catalogue_clear(struct catalogue *catalogue);

static inline uint32_t catalogue_type(const struct catalogue *catalogue,
                                      const struct gpu_model *gpus)
{
    return gpus ? catalogue->type_by_slot.items[gpus->slot] : 0;
}

/* The pool's place among the pools of all types. */
static inline size_t catalogue_pool(const struct catalogue *catalogue, size_t index,
                                    const struct gpu_pool *pool)
{
    const struct node_type *type = &catalogue->types.items[index];

    return type->first_pool + (size_t)(pool - type->gpus->pools.items);
}

/* Borrowed until the next catalogue_sync(). */
const struct demand *catalogue_demand(struct catalogue *catalogue, const struct pod_shape *shape,
                                      const struct wishes *wishes);

static inline uint64_t grade_bit(size_t grade)
{
    return UINT64_C(1) << MIN(grade, GRADES_MAX - 1);
}

#endif
