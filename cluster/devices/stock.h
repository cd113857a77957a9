/* stock.h - the devices that one node reaches, and how they show among its resources.
 *
 * A GPU that only claims can have counts in its node's allocatable and free room as its
 * device-plugin twin would, and a pod that is sure to get such GPUs has them in its request. So
 * packing, waitlists and every figure need know nothing of claims. The counts are only a first
 * test: the allocator has the last word. */
#ifndef MUSTER_CLUSTER_DEVICES_STOCK_H
#define MUSTER_CLUSTER_DEVICES_STOCK_H

#include "cluster/devices/store.h"

struct cluster;
struct node;

/* A resource for which the node has devices and no device plugin. */
struct offering {
    uint32_t resource;
    const char *class; /* an atom: the one that serves plain requests; NULL if none does */
    VEC(const struct device *) devices;
};

/* A zeroed struct is closed. */
struct device_stock {
    struct slices slices; /* the current ones, in the allocator's order */
    VEC(struct offering) offerings;
    VEC(struct holder *) holders; /* in the order in which they are planned */
    uint32_t unmet;               /* of those */
};

/* NULL if the node does not offer it. */
const struct offering *stock_offering(const struct device_stock *stock, uint32_t resource);

/* Adds the offerings to `total` (`sign` 1), or subtracts them (-1). */
void stock_add_offerings(const struct device_stock *stock, struct resources *total, int sign);

/* Takes the node's bookings off its devices, and the offerings out of its resources. */
void stock_close(struct cluster *cluster, struct node *node);

/* The reverse, with the slices and classes that the store has now. */
void stock_open(struct cluster *cluster, struct node *node);

/* Brings the offerings in the node's free room up to date. */
void stock_recount(struct cluster *cluster, struct node *node);

#endif
