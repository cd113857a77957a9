/* mounts.h - one pod's view of storage: kube-scheduler's volume filters, on the ledger. For
 * neighbours.c, whose rules on lifetimes hold here too. */
#ifndef MUSTER_CLUSTER_MOUNTS_H
#define MUSTER_CLUSTER_MOUNTS_H

#include "cluster/cluster.h"

struct mounts;

/* NULL if its mounts rule out no node; the others accept that. */
struct mounts *mounts_create(const struct cluster *cluster, const struct pod_shape *shape);

void mounts_note(struct mounts *mounts, const struct booking *booking);

/* With a refusal, sets `culprit` to the name of a mount. */
enum refusal mounts_check(struct mounts *mounts, const struct node *node, const char **culprit);

/* From now on, a shared volume that an unknown provisioner has yet to make may span zones. */
void mounts_hope_for_reach(struct mounts *mounts);

void mounts_destroy(struct mounts *mounts);

/* Adds to the draft's node rules where its bound volumes can be reached. */
void mounts_add_rules(const struct storage *storage, struct pod_shape *draft);

/* The name of a mount whose bound volume the node cannot reach, or NULL. */
const char *mounts_out_of_reach(const struct storage *storage, const struct pod_shape *shape,
                                const struct node *node);

#endif
