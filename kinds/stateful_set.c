/* stateful_set.c - Kubernetes' StatefulSet, which is also what runs a notebook. */
#include <string.h>

#include "kinds/table.h"
#include "workload/replication.h"

static bool identify(json_object *pod, struct replica_id *id)
{
    const char *set = apps_controller_name(pod, "StatefulSet");
    int64_t ordinal = ordinal_in(json_text(pod, "metadata.name"), set);

    return ordinal != NO_ORDINAL && replica_id_set(id, set, strlen(set), ordinal);
}

static const struct kind as_job = {
    .name = "StatefulSet",
    .group = "apps",
    .plural = "statefulsets",
    .versions = {"apps/v1"},
    .read = replicas_read_as_job,
    .suspend_path = "spec.suspend",
    .pod_labels.job = "controller-revision-hash",
};

static const struct replication replication = {
    .identify = identify,
    .templates = {"spec.template"},
    .as_job = &as_job,
};

const struct kind stateful_set_kind = {
    .name = "StatefulSet",
    .group = "apps",
    .plural = "statefulsets",
    .family = "Pod",
    .versions = {"apps/v1"},
    .replication = &replication,
};
