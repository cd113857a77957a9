/* native_group.c - Kubernetes' own PodGroup, which a pod names in spec.schedulingGroup. Its status
 * is kube-scheduler's to write. */
#include "base/atom.h"
#include "base/duration.h"
#include "base/text.h"
#include "kinds/table.h"
#include "launch/gated/roles.h"

#define PATIENCE_MS MINUTE_MS
#define MINIMUM_PATH "spec.schedulingPolicy.gang.minCount"

static const char *group_name(json_object *pod)
{
    const char *name = json_text(pod, "spec.schedulingGroup.podGroupName");

    return text_is_empty(name) ? NULL : name;
}

/* The mode is a word in v1alpha2. */
static bool is_disrupted_whole(json_object *object)
{
    return json_map(object, "spec.disruptionMode.all") ||
           json_text_is(object, "spec.disruptionMode", "PodGroup");
}

static void keep_to_one_domain(struct group *group)
{
    json_object *levels = json_array(group->object, "spec.schedulingConstraints.topology");
    const char *key = json_text(json_item(levels, 0), "key");

    if (text_is_empty(key))
        return;
    VEC_EACH (role, &group->roles) {
        atom_replace(&role->wishes.required_topology, key);
        atom_replace(&role->wishes.topology_group, key);
    }
}

static bool read_minimum(struct group *group, int64_t *minimum, struct error *why)
{
    *minimum = json_int(group->object, MINIMUM_PATH, 0);
    if (json_map(group->object, "spec.schedulingPolicy.basic"))
        *minimum = 1;
    if (*minimum >= 1 && *minimum <= GANG_MEMBERS_MAX)
        return true;
    if (!group->object)
        return error_set(why, "there is no PodGroup named %s", group->name);
    error_set(why, MINIMUM_PATH " must be a number from 1 to %d", GANG_MEMBERS_MAX);
    return group_complain(group, "InvalidGroup", why);
}

static bool plan(struct group *group, struct gang_spec *gang, struct error *why)
{
    struct headcount count = group_count(group, NULL);
    bool valid = plan_pod_group(group, gang, why);
    bool is_whole = is_disrupted_whole(group->object);
    int64_t minimum = 0;

    keep_to_one_domain(group);
    if (!read_minimum(group, &minimum, why)) {
        roles_require(group, NULL, MAX(count.bound, 1));
        return false;
    }

    uint32_t need = (uint32_t)MAX(minimum - count.succeeded, 1);

    gang->is_array = json_map(group->object, "spec.schedulingPolicy.basic") && !is_whole;
    /* Only members beyond the minimum are ever evicted by themselves. */
    roles_require(group, NULL, is_whole ? MAX(need, count.bound) : need);
    return valid &&
           (count.active >= need || plan_incomplete(group, count.active, need, PATIENCE_MS, why));
}

const struct style native_group_style = {
    .kind = &native_pod_group_kind, .group_name = group_name, .plan = plan, .is_native = true};
