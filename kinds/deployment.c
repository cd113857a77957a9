/* deployment.c - Kubernetes' Deployment, whose pods are known through all its ReplicaSets. */
#include <string.h>

#include "base/text.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "workload/replication.h"

/* A Deployment names each ReplicaSet after itself and the hash that it puts on the pods. */
static bool identify(json_object *pod, struct replica_id *id)
{
    const char *set = apps_controller_name(pod, "ReplicaSet");
    const char *hash = label_of(pod, "pod-template-hash");
    const char *dash = set ? strrchr(set, '-') : NULL;

    return dash && text_equal(dash + 1, hash) &&
           replica_id_set(id, set, (size_t)(dash - set), NO_ORDINAL);
}

static const struct kind as_job = {
    .name = "Deployment",
    .group = "apps",
    .plural = "deployments",
    .versions = {"apps/v1"},
    .read = replicas_read_as_job,
    .suspend_path = "spec.suspend",
    .pod_labels.job = "pod-template-hash",
};

static const struct replication replication = {
    .identify = identify,
    .templates = {"spec.template"},
    .rolling_update_path = "spec.strategy.rollingUpdate",
    .as_job = &as_job,
};

const struct kind deployment_kind = {
    .name = "Deployment",
    .group = "apps",
    .plural = "deployments",
    .family = "Pod",
    .versions = {"apps/v1"},
    .replication = &replication,
};
