/* pool.h - the slices that a driver publishes together. */
#ifndef MUSTER_CLUSTER_DEVICES_POOL_H
#define MUSTER_CLUSTER_DEVICES_POOL_H

#include "cluster/devices/slice.h"

struct slices {
    struct slice **items;
    size_t len;
    size_t cap;
};

/* It lasts while it has slices, or claims with its devices. */
struct pool {
    const char *key;
    struct slices slices; /* by name */
    VEC(struct device_claim *) claims;
    bool is_complete; /* it has every slice of its newest generation */
};

/* After its slices have changed, and with nothing of it taken: finds which are current, ties the
 * devices to their counters, and chooses the GPUs that their nodes offer. */
void pool_review(struct pool *pool);

/* NULL unless a current slice has it. `name` is an atom. */
struct device *pool_device(const struct pool *pool, const char *name);

#endif
