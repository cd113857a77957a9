/* pool.h - for model.c: reads the labels on one GPU resource of a node. */
#ifndef MUSTER_GPU_POOL_H
#define MUSTER_GPU_POOL_H

#include "gpu/model.h"

/* Always fills the pool, whose product is an atom for the caller to release. Returns false, and
 * says why, if the labels could not be trusted and each unit counts as a device. */
bool pool_read(struct gpu_pool *pool, const struct node_spec *node, const struct resource *capacity,
               struct error *why);

/* Of a MIG profile such as "3g.40gb", or of a whole GPU for NULL. `product` may be NULL. */
int64_t mig_worth(const char *profile, const char *product);

#endif
