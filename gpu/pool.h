/* pool.h - for model.c: reads the labels on one GPU resource of a node. */
#ifndef MUSTER_GPU_POOL_H
#define MUSTER_GPU_POOL_H

#include "gpu/model.h"

/* Always fills the pool, whose product is an atom for the caller to release. Returns false, and
 * says why, if the labels could not be trusted and each unit counts as a device. */
bool pool_read(struct gpu_pool *pool, const struct node_spec *node, const struct resource *capacity,
               struct error *why);

#endif
