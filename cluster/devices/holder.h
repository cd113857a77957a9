/* holder.h - the devices that go with a booking's room.
 *
 * A claim that kube-scheduler has allocated is taken as it is. For any other the holder *floats*:
 * it has the devices that the allocator would choose, and chooses again if a real allocation takes
 * them. A holder for which there are none is *unmet*, as a node is overcommitted. */
#ifndef MUSTER_CLUSTER_DEVICES_HOLDER_H
#define MUSTER_CLUSTER_DEVICES_HOLDER_H

#include "cluster/cluster.h"

struct holder {
    struct booking *booking;
    struct device_claims claims; /* those that are allocated, and those that the pod names */
    struct grants planned;       /* for the pod's own claims that are not allocated */
    const char *lacking;         /* while unmet: the source of a claim, borrowed from the shape */

    /* In the store's lists. `changed` is for whoever prices the booking, to take it off. */
    struct link floating;
    struct link unmet;
    struct link changed;
};

/* Whether a pod of this shape would need devices on the node. */
bool shape_needs_devices(const struct pod_shape *shape, const struct node *node);

/* Sets the `holder` of a booking that is on a node, if it needs one. Follow both with
 * stock_recount(). */
void holder_create(struct cluster *cluster, struct booking *booking);
void holder_destroy(struct cluster *cluster, struct holder *holder);

/* Replaces a claim as devices_put_claim() does, and has its users follow. The pods that it newly
 * lists need holder_renew(). */
void holders_put_claim(struct cluster *cluster, const char *name, struct device_claim *claim);
void holder_renew(struct cluster *cluster, struct booking *booking);

/* kube-scheduler is about to allocate for the booking, ahead of the others on its node. False if
 * that would leave one of them without devices. */
bool holder_may_go_first(struct cluster *cluster, struct holder *holder);

/* The node that has a claim's local devices, or NULL. Accepts NULL. */
struct node *claim_node(const struct cluster *cluster, const struct device_claim *claim);

/* Whether a new pod of this shape would get devices on the node and leave everybody else theirs.
 * If so, `visit` sees the booking that it would have; if not, `lacking` is set. Both may be NULL.
 */
bool holder_try(struct cluster *cluster, const struct pod_shape *shape, struct node *node,
                const char **lacking, void (*visit)(void *context, const struct booking *booking),
                void *context);

/* The source of a claim that the node could not meet even if it were empty, or NULL. */
const char *claim_beyond_node(const struct cluster *cluster, const struct pod_shape *shape,
                              const struct node *node);

/* Whether it has the device, a share of it or one of its partitions. */
bool holder_occupies(const struct holder *holder, const struct device *device);

static inline bool booking_floats(const struct booking *booking)
{
    return booking->holder && booking->holder->floating.list;
}

static inline bool booking_lacks_devices(const struct booking *booking)
{
    return booking->holder && booking->holder->unmet.list;
}

#endif
