/* model.h - what a node's advertised GPU units really are, from its capacity and labels.
 *
 * Nodes with the same GPUs share one model. The table is process-wide and for one thread. */
#ifndef MUSTER_GPU_MODEL_H
#define MUSTER_GPU_MODEL_H

#include "cluster/cluster.h"
#include "gpu/layout.h"
#include "gpu/resource.h"

/* On a node, with the value "true": its device plugin has failRequestsGreaterThanOne. */
#define GPU_ONE_SLICE_LABEL "muster/gpu-one-slice"

enum gpu_strategy {
    GPU_UNSHARED,
    GPU_TIME_SLICING,
    GPU_MPS,
};

/* The units that a node advertises under one resource name. */
struct gpu_pool {
    uint32_t resource;
    /* A node may offer the same devices under several names, as with Neuron's devices and cores.
     * Then all those pools overlap, and are shown as the one with the smallest units. */
    uint32_t shown_as;
    bool overlaps;

    int64_t units;    /* the capacity, healthy or not */
    int64_t replicas; /* units for each device; 1 if unshared, or if the labels cannot tell */
    enum gpu_strategy strategy;
    bool mig;         /* a device is a MIG instance, not a whole GPU */
    bool one_slice;   /* a container that asks for more than one unit fails */
    bool claims_only; /* they are DRA devices, and no class serves this name */

    int64_t unit_worth;  /* of GPU_WHOLE */
    int64_t unit_memory; /* a unit's even share in bytes; 0 if unknown */

    const char *product;       /* without -SHARED or -MIG-...; NULL if unknown */
    uint32_t product_resource; /* muster/gpu.<product>; set only with `product` */
};

struct gpu_model {
    VEC(struct gpu_pool) pools; /* by resource id; never empty */
    struct layout layout;
    char *warning; /* one sentence on labels or a topology that could not be used, or NULL */

    uint32_t slot; /* small and dense, for caches; reused after the last release */
    uint32_t hash; /* equal in every run, to break ties */
    size_t holds;
    const char *key;
};

/* NULL for a node without GPUs. Pair it with gpu_model_release(). */
const struct gpu_model *gpu_model_get(const struct node_spec *node);

/* The same with the GPUs that the node offers through DRA. */
const struct gpu_model *gpu_model_of(const struct node *node);

/* Both accept NULL. */
const struct gpu_model *gpu_model_hold(const struct gpu_model *gpus);
void gpu_model_release(const struct gpu_model *gpus);

/* NULL if `gpus` is NULL or has no such units. */
const struct gpu_pool *gpu_model_pool(const struct gpu_model *gpus, uint32_t resource);

/* How many of the pool's units `amounts` takes, under its own name and those shown as it. */
int64_t gpu_pool_taken(const struct gpu_model *gpus, const struct gpu_pool *pool,
                       const struct resources *amounts);

/* Fills `weights` for cluster_set_overlap(). Accepts NULL. */
void gpu_list_overlap(const struct gpu_model *gpus, struct resources *weights);

/* Whether a pod that asked for a unit of this pool gets less than it might think. A MIG instance
 * counts as a slice unless it goes by its own name. */
bool gpu_pool_is_sliced(const struct gpu_pool *pool);

/* Adds the muster/gpu and muster/gpu.<product> that `units`, a request or an allocatable, is worth
 * on a node with these GPUs. With NULL, for a node that is not known, a unit is a whole GPU. */
void gpu_add_worth(struct resources *total, const struct gpu_model *gpus,
                   const struct resources *units);

/* Only the muster/gpu of that. */
int64_t gpu_worth(const struct gpu_model *gpus, const struct resources *units);

#endif
