/* interruption.h - the one place that tells the cluster's troubles from a pod's own failure.
 *
 * An interrupted pod was told to stop, so its exit code means nothing, even if that is 0. */
#ifndef MUSTER_WORKLOAD_INTERRUPTION_H
#define MUSTER_WORKLOAD_INTERRUPTION_H

#include "net/json.h"

enum interruption {
    INTERRUPTION_NONE,
    INTERRUPTION_DELETED, /* with no cause given, so perhaps by its own controller */
    INTERRUPTION_EVICTED, /* through the Eviction API, as in a drain */
    INTERRUPTION_TAINTED,
    INTERRUPTION_PREEMPTED,
    INTERRUPTION_SHUTDOWN,
    INTERRUPTION_PRESSURE,
    INTERRUPTION_REBOOT,
    INTERRUPTION_NODE_LOST,
    INTERRUPTION_REFUSED, /* by its kubelet */
};

/* What this version of the pod shows, given what was known before. Call it until the pod has been
 * seen to end: a pod that is evicted or deleted after that was not interrupted. */
enum interruption pod_interruption(json_object *pod, enum interruption known);

/* Follows "pod a on node-1 ": "was evicted". */
const char *interruption_phrase(enum interruption interruption);

/* A job fails at this eviction for its own use of memory or disk, whatever its policy. */
#define OVERUSES_MAX 3

/* Whether its kubelet has evicted it for its own use of memory or disk. */
bool pod_has_overused(json_object *pod);

/* When it was told to stop, or 0 if it does not say. */
int64_t pod_disrupted_at(json_object *pod);

#endif
