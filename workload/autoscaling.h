/* autoscaling.h - what a gang's own pods tell a node autoscaler. */
#ifndef MUSTER_WORKLOAD_AUTOSCALING_H
#define MUSTER_WORKLOAD_AUTOSCALING_H

#include "net/json.h"

struct gang_status;

#define MOVABLE_KEY "muster/movable"

/* GKE's queued provisioning. Its nodes have the taint, and the label names their request. */
#define QUEUED_CLASS "queued-provisioning.gke.io"
#define QUEUED_TAINT "cloud.google.com/gke-queued"
#define QUEUED_LABEL "autoscaling.gke.io/provisioning-request"

/* Karpenter reads this on pods and on nodes. */
#define DO_NOT_DISRUPT_KEY "karpenter.sh/do-not-disrupt"

struct scale_up_name {
    char text[24];
};

/* Of the ProvisioningRequest, and the start of the other objects' names. */
struct scale_up_name scale_up_name(const char *gang_uid, int64_t since);

/* Adds to `to`, a pod or a patch, whether an autoscaler may evict the pod. What the pod's author
 * has said of that stands. */
void pod_guard_from_scale_down(json_object *to, json_object *pod, const struct gang_status *gang);

/* Lets a pod of `gang->scale_up_at` onto a node that is dedicated to it. `to` must have the pod's
 * tolerations. */
void pod_consume_scale_up(json_object *to, const char *gang_uid, const struct gang_status *gang);

#endif
