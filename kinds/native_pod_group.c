/* native_pod_group.c - Kubernetes' own PodGroup, which is served from 1.36 behind the feature gate
 * GenericWorkload. launch/gated/styles/native_group.c reads it. */
#include "kinds/table.h"

const struct kind native_pod_group_kind = {
    .name = "PodGroup",
    .group = "scheduling.k8s.io",
    .plural = "podgroups",
    .versions = {"scheduling.k8s.io/v1beta1", "scheduling.k8s.io/v1alpha2"},
};
