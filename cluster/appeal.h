/* appeal.h - how far each node falls short of what a pod would like: its preferred node affinity,
 * pod affinity and anti-affinity, its ScheduleAnyway spread, and no PreferNoSchedule taint. */
#ifndef MUSTER_CLUSTER_APPEAL_H
#define MUSTER_CLUSTER_APPEAL_H

#include "cluster/cluster.h"

struct appeal;

/* Whether the pod could like one node better than another. */
static inline bool appeal_matters(const struct cluster *cluster, const struct pod_shape *shape)
{
    return shape_has_preferences(shape) || cluster->soft_taints;
}

/* Whether that depends on other pods. */
bool appeal_minds_neighbours(const struct pod_shape *shape);

/* In that case it takes a pass over all bookings. The shape must outlive the result, and no node
 * may change meanwhile. */
struct appeal *appeal_create(const struct cluster *cluster, const struct pod_shape *shape);

/* Takes in a booking made since. Returns whether that has made any node better. */
bool appeal_note(struct appeal *appeal, const struct booking *booking);

/* 0 for a node that meets every wish. */
uint32_t appeal_penalty(const struct appeal *appeal, const struct node *node);

/* The part of that which other pods do not change. */
uint32_t appeal_fixed_penalty(const struct pod_shape *shape, const struct node *node);

/* Accepts NULL. */
void appeal_destroy(struct appeal *appeal);

#endif
