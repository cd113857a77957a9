/* native_pod_group.c - Kubernetes' own PodGroup, which is served from 1.36 behind the feature gate
 * GenericWorkload. launch/gated/styles/native_group.c queues its pods. */
#include "kinds/native_pod_group.h"

#include "base/atom.h"
#include "base/error.h"
#include "base/text.h"
#include "kinds/table.h"
#include "sched/specs.h"
#include "workload/gathering.h"
#include "workload/routing.h"

#define MINIMUM_PATH "spec.schedulingPolicy.gang.minCount"
#define TOPOLOGY_KEY "kueue.x-k8s.io/podset-required-topology"
#define TOPOLOGY_GROUP_KEY "kueue.x-k8s.io/podset-group-name"

static const char *text_or_null(json_object *object, const char *path)
{
    const char *text = json_text(object, path);

    return text_is_empty(text) ? NULL : text;
}

const char *native_group_of(json_object *pod)
{
    return text_or_null(pod, "spec.schedulingGroup.podGroupName");
}

const char *native_group_topology(json_object *group)
{
    return text_or_null(json_item(json_array(group, "spec.schedulingConstraints.topology"), 0),
                        "key");
}

const char *native_group_class(json_object *group)
{
    return text_or_null(group, "spec.priorityClassName");
}

static bool is_basic(json_object *group)
{
    return json_map(group, "spec.schedulingPolicy.basic") != NULL;
}

bool native_group_minimum(json_object *group, int64_t *minimum, struct error *err)
{
    *minimum = is_basic(group) ? 1 : json_int(group, MINIMUM_PATH, 0);
    return (*minimum >= 1 && *minimum <= GANG_MEMBERS_MAX) ||
           error_set(err, MINIMUM_PATH " must be a number from 1 to %d", GANG_MEMBERS_MAX);
}

/* The mode is a word in v1alpha2. */
bool native_group_is_disrupted_whole(json_object *group)
{
    return json_map(group, "spec.disruptionMode.all") ||
           json_text_is(group, "spec.disruptionMode", "PodGroup");
}

bool native_group_is_array(json_object *group)
{
    return is_basic(group) && !native_group_is_disrupted_whole(group);
}

static void keep_to_one_domain(struct outline *outline, const char *key)
{
    VEC_EACH (set, &outline->sets) {
        json_object *marks = json_ensure_map(outline_derive(outline, set), "metadata.annotations");

        json_set_key_text(marks, TOPOLOGY_KEY, key);
        json_set_key_text(marks, TOPOLOGY_GROUP_KEY, key);
    }
}

static bool read_as_job(const struct kind *kind, json_object *group, struct outline *outline,
                        struct error *err)
{
    int64_t minimum = 0;

    (void)kind;
    if (!native_group_minimum(group, &minimum, err) ||
        !gathering_read(group, minimum, outline, err))
        return false;
    outline->is_array = native_group_is_array(group);
    if (native_group_topology(group))
        keep_to_one_domain(outline, native_group_topology(group));
    if (native_group_class(group))
        atom_replace(&outline->request.priority_class, native_group_class(group));
    return true;
}

static const struct kind as_job = {
    .name = "PodGroup",
    .group = "scheduling.k8s.io",
    .plural = "podgroups",
    .versions = {"scheduling.k8s.io/v1beta1"},
    .read = read_as_job,
    .suspend_path = "spec.suspend",
    .pod_labels.job = "muster/pod-group",
};

static const struct gathering gathering = {.group_of = native_group_of, .as_job = &as_job};

const struct kind native_pod_group_kind = {
    .name = "PodGroup",
    .group = "scheduling.k8s.io",
    .plural = "podgroups",
    .versions = {"scheduling.k8s.io/v1beta1", "scheduling.k8s.io/v1alpha2"},
    .gathering = &gathering,
};
