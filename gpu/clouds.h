/* clouds.h - for pool.c: what the labels of GKE, EKS, AKS and Intel say of a node's accelerators.
 */
#ifndef MUSTER_GPU_CLOUDS_H
#define MUSTER_GPU_CLOUDS_H

#include "gpu/model.h"

/* The longest value that a label can have, and its NUL. */
#define CLOUD_PRODUCT_SIZE 64

/* The pointers are borrowed from the labels. */
struct cloud_facts {
    char product[CLOUD_PRODUCT_SIZE]; /* empty if unknown */
    int64_t count;                    /* of physical devices; 0 if unknown */
    int64_t memory;                   /* of a device or a MIG instance, in bytes; 0 if unknown */

    /* Only GKE has these. */
    bool tells_sharing; /* GPUs are whole unless the labels say otherwise */
    enum gpu_strategy strategy;
    int64_t clients;     /* for each device or instance; 0 if unknown */
    const char *profile; /* the MIG profile of every unit, or NULL */
};

void cloud_read(struct cloud_facts *facts, const struct labels *labels, enum gpu_family family);

#endif
