/* allocator.h - finds devices for a pod's claims on one node, in kube-scheduler's order and by its
 * rules. */
#ifndef MUSTER_CLUSTER_DEVICES_ALLOCATOR_H
#define MUSTER_CLUSTER_DEVICES_ALLOCATOR_H

#include "cluster/cluster.h"

/* A pod with more claims than this gets no devices. */
#define TASKS_MAX 64

struct allocation_task {
    const struct claim_spec *spec;
    struct grants *grants; /* is added to; tasks may share one */
    const char *source;    /* for people */
};

/* Meets every task and counts the grants on the tally, or changes nothing. Returns NULL, or else
 * the task at which the search got furthest. The search is bounded. */
const struct allocation_task *allocate(const struct device_store *store, const struct node *node,
                                       enum device_tally tally, const struct allocation_task *tasks,
                                       size_t count);

/* Whether only a request with a toleration could have it. */
bool device_is_tainted(const struct device_store *store, const struct device *device);

#endif
