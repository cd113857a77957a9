/* fit.h - which nodes a pod may use: kube-scheduler's filters, mirrored on the ledger. */
#ifndef MUSTER_CLUSTER_FIT_H
#define MUSTER_CLUSTER_FIT_H

#include "cluster/cluster.h"

/* What one set of node rules has said about each node so far. */
struct eligibility;

/* Borrowed until the next cluster_sweep(). */
struct eligibility *eligibility_get(struct cluster *cluster, const struct pod_shape *shape);

/* Presence, node_rules_check() and claim_beyond_node(), remembered: a repeat costs one array read.
 */
enum refusal eligibility_check(struct eligibility *eligibility, const struct node *node);

/* For cluster.c: forgets one node's answers, or all answers beyond the cache's size. */
void eligibility_forget_node(struct cluster *cluster, const struct node *node);
void eligibility_trim(struct cluster *cluster, size_t most);

/* One pod's view of the others: host ports, affinity, anti-affinity either way, spread, and
 * storage. */
struct neighbours;

/* Counts the bookings that matter to this pod, which takes a pass over all bookings if it has
 * affinity or spread. Returns NULL if the pod has no such rule and no booking so far repels it; the
 * other functions accept that. The shape and labels must outlive the result, and no node may change
 * meanwhile. */
struct neighbours *neighbours_create(const struct cluster *cluster, const struct pod_shape *shape,
                                     const struct labels *labels);

/* Takes in a booking made since neighbours_create(). After a release, create a new one. */
void neighbours_note(struct neighbours *neighbours, const struct booking *booking);

enum refusal neighbours_check(struct neighbours *neighbours, const struct node *node);
/* What a refusal is about, where it has a name. */
struct culprit {
    const char *claim; /* of a volume or of devices; borrowed from the shape; may be NULL */
    int32_t port;      /* may be 0 */
};

/* Of the latest check. */
struct culprit neighbours_culprit(const struct neighbours *neighbours);

/* See mounts_hope_for_reach(). */
void neighbours_hope_for_reach(struct neighbours *neighbours);

void neighbours_destroy(struct neighbours *neighbours);

/* Whether `term`, of a pod in `own_namespace`, selects a pod with that namespace and labels. */
bool pod_term_matches(const struct cluster *cluster, const struct pod_term *term,
                      const char *own_namespace, const char *namespace,
                      const struct labels *labels);

#endif
