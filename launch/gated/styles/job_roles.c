#include "launch/gated/styles/job_roles.h"

#include "base/atom.h"
#include "base/text.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "launch/gated/child_jobs.h"
#include "launch/gated/roles.h"
#include "workload/job_mark.h"

/* How many of the set's pods are to run at once from now on. */
static uint32_t members_of(const struct pod_set *set, const struct headcount *count)
{
    int64_t succeeded = MAX(set->succeeded, count->succeeded);
    int64_t left = set->completions - succeeded - set->given_up;

    if (set->completions == UNTIL_ONE_SUCCEEDS)
        left = succeeded > 0 ? count->active : set->width;
    /* Which pods go when a job shrinks is for its controller to say. */
    return (uint32_t)MAX(MIN(set->width, left), count->bound);
}

/* A pod that is stopping keeps its member, or one that stays could be left without. */
static bool needs_member(const struct group_pod *pod, bool if_bound)
{
    return pod->spec.state == POD_LIVE && (pod->spec.node || (!if_bound && !pod->spec.terminating));
}

static uint32_t count_needs(const struct group *group, const char *set, bool if_bound)
{
    uint32_t count = 0;

    GROUP_PODS_EACH (pod, group)
        count += text_equal(pod->set, set) && needs_member(pod, if_bound);
    return MIN(count, GANG_MEMBERS_MAX);
}

static void size_role(const struct group *group, struct group_role *role, const struct pod_set *set,
                      bool grows)
{
    const struct headcount count = group_count(group, set->name);

    role->count = members_of(set, &count);
    if (grows)
        role->count = MAX(role->count, count_needs(group, set->name, false));
    role->required = (uint32_t)MIN(set->minimum, role->count);
    /* The odd stages are for pods to come. */
    role->stage = 2 * set->stage;
    if (set->follows_a_leader && count.bound == 0 && role->required > 1) {
        role->to_come = role->required - 1;
        role->count = role->required = 1;
    }
}

static bool has_members(const struct group *group, const char *set)
{
    VEC_EACH (role, &group->roles) {
        if (role->count > 0 && text_equal(role->name, set))
            return true;
    }
    return false;
}

/* For the pods of sets that have no role yet, such as one that an upgrade is replacing. */
static void add_roles_like_pods(struct group *group, bool are_remains)
{
    GROUP_PODS_EACH (pod, group) {
        if (!needs_member(pod, are_remains) || has_members(group, pod->set))
            continue;

        struct group_role *role = role_declare(group, pod->set, pod->shape, pod->object);

        role->count = count_needs(group, pod->set, are_remains);
        role->required = are_remains ? role->count : 0;
    }
}

static void empty_roles(struct group *group)
{
    VEC_EACH (role, &group->roles)
        role->count = role->to_come = 0;
}

/* Sets that share a role are each one Job of a JobSet. */
static struct pod_set with_progress(const struct group *group, const struct outline *outline,
                                    const struct pod_set *set)
{
    struct pod_set known = *set;

    if (set->role)
        known.succeeded =
            child_job_successes(group->controller->child_jobs,
                                outline->part ? outline->part : group->object, set->name);
    return known;
}

void roles_from_outline(struct group *group, const struct outline *outline,
                        struct shape_uses shapes)
{
    empty_roles(group);
    for (size_t i = 0; i < outline->sets.len; i++) {
        const struct pod_set set = with_progress(group, outline, &outline->sets.items[i]);
        const struct pod_shape *shape =
            i < shapes.len ? shape_use_get(&shapes.items[i])->shape : NULL;
        struct group_role *role = role_declare(group, set.name, shape, set.template);

        outline_add_labels(group->kind, group->name, &set, &role->labels);
        size_role(group, role, &set, outline->grows);
    }
    if (outline->grows)
        add_roles_like_pods(group, false);
    GROUP_PODS_EACH (pod, group)
        atom_replace(&pod->role, pod->set);
}

void roles_from_remains(struct group *group)
{
    empty_roles(group);
    add_roles_like_pods(group, true);
    GROUP_PODS_EACH (pod, group)
        atom_replace(&pod->role, pod->spec.node ? pod->set : NULL);
}

/* Any pod can make pods that bear a job's mark. They count only if a controller made it for that
 * job. */
static bool has_member_for_parent(const struct group *group, json_object *ref, const char *mark)
{
    const struct group_pod *parent =
        strmap_get(&group->controller->pods, json_text_or_empty(ref, "uid"));
    struct pod_owner owner;

    return parent && kind_of(controller_ref(parent->object)) != &pod_kind &&
           pod_owner_read(parent->object, &owner) && text_equal(owner.mark, mark);
}

bool group_owns_pod(const struct group *group, const struct group_pod *pod,
                    const struct pod_owner *owner)
{
    json_object *ref = controller_ref(pod->object);

    if (!owner->mark)
        return !owner->uid || json_text_is(group->object, "metadata.uid", owner->uid);
    return text_equal(owner->mark, job_mark_of(group->object)) &&
           (kind_of(ref) != &pod_kind || has_member_for_parent(group, ref, owner->mark));
}
