/* native_group.c - Kubernetes' own PodGroup, which a pod names in spec.schedulingGroup. Its status
 * is kube-scheduler's to write. */
#include "base/atom.h"
#include "base/duration.h"
#include "kinds/native_pod_group.h"
#include "kinds/table.h"
#include "launch/gated/roles.h"

#define PATIENCE_MS MINUTE_MS

static void keep_to_one_domain(struct group *group)
{
    const char *key = native_group_topology(group->object);

    if (!key)
        return;
    VEC_EACH (role, &group->roles) {
        atom_replace(&role->wishes.required_topology, key);
        atom_replace(&role->wishes.topology_group, key);
    }
}

static bool read_minimum(struct group *group, int64_t *minimum, struct error *why)
{
    if (!group->object)
        return error_set(why, "there is no PodGroup named %s", group->name);
    return native_group_minimum(group->object, minimum, why) ||
           group_complain(group, "InvalidGroup", why);
}

static bool plan(struct group *group, struct gang_spec *gang, struct error *why)
{
    struct headcount count = group_count(group, NULL);
    bool valid = plan_pod_group(group, gang, why);
    bool is_whole = native_group_is_disrupted_whole(group->object);
    int64_t minimum = 0;

    keep_to_one_domain(group);
    if (native_group_class(group->object))
        atom_replace(&group->request.priority_class, native_group_class(group->object));
    if (!read_minimum(group, &minimum, why)) {
        roles_require(group, NULL, MAX(count.bound, 1));
        return false;
    }

    uint32_t need = (uint32_t)MAX(minimum - count.succeeded, 1);

    gang->is_array = native_group_is_array(group->object);
    /* Only members beyond the minimum are ever evicted by themselves. */
    roles_require(group, NULL, is_whole ? MAX(need, count.bound) : need);
    return valid &&
           (count.active >= need || plan_incomplete(group, count.active, need, PATIENCE_MS, why));
}

const struct style native_group_style = {
    .kind = &native_pod_group_kind, .group_name = native_group_of, .plan = plan, .is_native = true};
