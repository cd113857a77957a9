/* pods.c - the kinds whose pods exist from the start, and wait as pods. launch/gated/styles/ says
 * which pods make a group of each. */
#include "kinds/table.h"

const struct kind pod_kind = {.name = "Pod", .group = "", .plural = "pods", .versions = {"v1"}};

/* By Kueue's labels or Volcano's annotation, with no object. */
const struct kind pod_group_kind = {.name = "PodGroup", .group = "", .plural = "podgroups"};

const struct kind coscheduling_kind = {
    .name = "PodGroup",
    .group = "scheduling.x-k8s.io",
    .plural = "podgroups",
    .versions = {"scheduling.x-k8s.io/v1alpha1"},
};

const struct kind volcano_kind = {
    .name = "PodGroup",
    .group = "scheduling.volcano.sh",
    .plural = "podgroups",
    .versions = {"scheduling.volcano.sh/v1beta1"},
};

/* YuniKorn's, by annotations. */
const struct kind task_groups_kind = {
    .name = "TaskGroups",
    .group = "",
    .plural = "taskgroup",
    .family = "PodGroup",
};
