/* eviction.h - removes a preempted pod politely, and in time.
 *
 * The Eviction API marks the pod as disrupted, and obeys its PodDisruptionBudget. The wait for that
 * budget and the pod's grace period share one deadline. */
#ifndef MUSTER_LAUNCH_EVICTION_H
#define MUSTER_LAUNCH_EVICTION_H

#include "kube/client/client.h"
#include "kube/decode/checkpoint.h"
#include "kube/link.h"
#include <inttypes.h>

/* After a refusal. */
#define EVICT_AGAIN_MS 2000

#define GRACE_CAPPED \
    "terminationGracePeriodSeconds is lowered to %" PRId64 ", the preemption.max-grace of %s"

struct victim {
    const char *namespace;
    const char *name;
    const char *uid;
    int64_t grace; /* its own, in milliseconds */
    int64_t evict_by;
    bool was_refused;
};

/* Lowers its terminationGracePeriodSeconds to `max_grace`. Returns whether it was longer. */
bool pod_cap_grace(json_object *pod, int64_t max_grace);

/* Sends an Eviction, or a deletion once a budget has had all the time that there is. `request` has
 * the callback and its owner. */
void victim_remove(struct kube_client *client, const struct victim *victim,
                   struct kube_request request);

/* Tells the core of the cluster's PodDisruptionBudgets. Start-up does not wait for them. */
struct kind_watch *budget_watch_create(struct cluster_link *link);

#endif
