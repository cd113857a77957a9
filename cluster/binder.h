/* binder.h - foresees how kube-scheduler will bind claims that wait for their first pod: to the
 * smallest volume that the node can reach, or else to a new one. It remembers what each pod takes,
 * so that the next has only what is left. */
#ifndef MUSTER_CLUSTER_BINDER_H
#define MUSTER_CLUSTER_BINDER_H

#include "cluster/cluster.h"

/* What one claim is expected to get. */
struct pick {
    const char *claim;           /* NULL for one that has no name yet */
    const struct volume *volume; /* NULL for a new one, which is made for `node` */
    const struct node *node;
    const struct storage_capacity *capacity; /* that the new one comes out of; may be NULL */
    int64_t size;
};

/* Start from a zeroed struct with `storage` set. */
struct binder {
    const struct storage *storage;
    bool hopes_for_reach; /* a new volume of an unknown provisioner is taken to reach every node */
    VEC(struct pick) picks;
    struct strmap taken; /* the names of their volumes, as a set */
};

/* Whether the claim gets its volume only once a pod has a node. Accepts NULL. */
bool claim_waits_for_pod(const struct storage *storage, const struct claim *claim);

bool volume_reaches(const struct volume *volume, const struct node *node);

/* Has a pod on that node take what it needs. Returns NULL, or the first mount that gets nothing. */
const struct mount *binder_take(struct binder *binder, const struct pod_shape *shape,
                                const struct node *node);

/* The same, but takes nothing. */
const struct mount *binder_try(struct binder *binder, const struct pod_shape *shape,
                               const struct node *node);

void binder_clear(struct binder *binder);

#define REACH_KEYS_MAX 4

/* Labels of nodes, borrowed until the storage changes. */
struct reach_keys {
    const char *items[REACH_KEYS_MAX];
    size_t len;
};

/* Adds the labels that may limit the reach of the volumes that pods of this shape will share.
 * Returns whether they share any claim that waits for its first pod. */
bool binder_list_keys(const struct storage *storage, const struct pod_shape *shape,
                      struct reach_keys *keys);

#endif
