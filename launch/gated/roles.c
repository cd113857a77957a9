#include <inttypes.h>

#include "base/atom.h"
#include "base/text.h"
#include "kube/decode/decode.h"
#include "launch/gated/roles.h"
#include "workload/place.h"

struct headcount group_count(const struct group *group, const char *set)
{
    struct headcount count = {0};

    GROUP_PODS_EACH (pod, group) {
        if (set && !text_equal(pod->set, set))
            continue;
        count.active += pod_is_active(pod);
        count.bound += pod_is_active(pod) && pod->spec.node;
        count.succeeded += pod->spec.state == POD_DONE && !pod->spec.terminating;
        count.failed += pod->spec.state == POD_FAILED;
        count.live += pod->spec.state == POD_LIVE;
    }
    return count;
}

struct group_pod *group_first_pod(const struct group *group)
{
    struct group_pod *first = NULL;

    GROUP_PODS_EACH (pod, group) {
        if (pod_is_active(pod))
            return pod;
        first = first ? first : pod;
    }
    return first;
}

static struct group_role *role_named(const struct group *group, const char *name)
{
    VEC_EACH (role, &group->roles) {
        if (text_equal(role->name, name))
            return role;
    }
    return NULL;
}

struct group_role *role_declare(struct group *group, const char *name,
                                const struct pod_shape *shape, json_object *template)
{
    struct group_role *role = role_named(group, name);

    if (!role) {
        role = VEC_ADD(&group->roles);
        role->name = atom_get(name);
        role->set = atom_get(name);
    }
    shape_hold(shape);
    shape_release(role->shape);
    role->shape = shape;
    role->count = role->required = role->to_come = role->stage = 0;
    labels_clear(&role->labels);
    decode_labels(json_map(template, "metadata.labels"), &role->labels);
    wishes_clear(&role->wishes);
    job_request_role_wishes(&group->request, template, &role->wishes, NULL);
    return role;
}

/* Another name for the set: "main", then "main-2". A role that has emptied is used again. Pods that
 * differ only in their claims still mean one domain by their topology. */
static struct group_role *role_add_to_set(struct group *group, const struct group_pod *pod)
{
    const char *emptied = NULL;
    size_t number = 1;

    VEC_EACH (each, &group->roles) {
        number += each->set == pod->set;
        if (!emptied && each->count == 0 && each->set == pod->set)
            emptied = each->name;
    }

    char *name = emptied       ? xstrdup(emptied)
                 : number == 1 ? xstrdup(pod->set)
                               : xasprintf("%s-%zu", pod->set, number);

    while (!emptied && role_named(group, name)) {
        free(name);
        name = xasprintf("%s-%zu", pod->set, ++number);
    }

    struct group_role *role = role_declare(group, name, pod->shape, pod->object);
    struct wishes *wishes = &role->wishes;

    free(name);
    atom_replace(&role->set, pod->set);
    if (pod->shape->mounts.len && !wishes->topology_group &&
        (wishes->required_topology || wishes->preferred_topology))
        wishes->topology_group = atom_hold(pod->set);
    return role;
}

static struct group_role *role_like(const struct group *group, const struct group_pod *pod)
{
    VEC_EACH (role, &group->roles) {
        if (role->set == pod->set && role->shape == pod->shape)
            return role;
    }
    return NULL;
}

bool pod_needs_role(const struct group_pod *pod)
{
    return pod_is_active(pod) || (pod->spec.state == POD_LIVE && pod->spec.node);
}

void roles_from_pods(struct group *group)
{
    VEC_EACH (role, &group->roles)
        role->count = role->required = role->to_come = role->stage = 0;
    /* Roles that are in use are found first, so that no new shape takes one over. */
    for (int pass = 0; pass < 2; pass++) {
        GROUP_PODS_EACH (pod, group) {
            if (pass == 1 && (pod->role || !pod_needs_role(pod)))
                continue;

            struct group_role *role = pod_needs_role(pod) ? role_like(group, pod) : NULL;

            if (!role && pass == 1)
                role = role_add_to_set(group, pod);
            atom_replace(&pod->role, role ? role->name : NULL);
            if (role)
                role->count++;
        }
    }
}

void roles_require(struct group *group, const char *set, uint32_t count)
{
    uint32_t have = 0;

    VEC_EACH (role, &group->roles)
        have += !set || text_equal(role->set, set) ? role->required : 0;

    /* A role's required members are the first that these two passes meet. Pods that are bound have
     * been part of the minimum so far, so they come first. */
    uint32_t *met = xcalloc(group->roles.len + 1, sizeof(*met));

    for (int pass = 0; pass < 2; pass++) {
        GROUP_PODS_EACH (pod, group) {
            struct group_role *role = role_named(group, pod->role);
            bool is_due = (pass == 0) == (pod->spec.node != NULL);

            if (have < count && role && is_due && (!set || text_equal(pod->set, set)) &&
                ++met[role - group->roles.items] > role->required && role->required < role->count) {
                role->required++;
                have++;
            }
        }
    }
    free(met);
}

void roles_require_only_bound(struct group *group)
{
    /* After a restart, the seats that were recorded as beyond the minimum must be so again. */
    bool is_running = group_is_known(group) ? group_status(group).phase == GANG_RUNNING
                                            : group->record.gang.seats.len > 0;

    if (!is_running || group_count(group, NULL).bound == 0)
        return;
    VEC_EACH (role, &group->roles) {
        uint32_t bound = 0;

        GROUP_PODS_EACH (pod, group)
            bound += pod->role == role->name && pod_is_active(pod) && pod->spec.node;
        role->required = MIN(role->required, bound);
    }
}

void roles_leave_out(struct group *group, struct group_pod *pod)
{
    role_named(group, pod->role)->count--;
    atom_replace(&pod->role, NULL);
}

void roles_expect(struct group *group, const char *set, const struct pod_shape *shape,
                  uint32_t count)
{
    struct group_role *found = NULL;

    VEC_EACH (role, &group->roles) {
        if (role->count > 0 && text_equal(role->set, set))
            found = role;
    }
    if (!found && count > 0)
        found = role_declare(group, set, shape, NULL);
    if (found)
        found->to_come = count;
}

void roles_forget(struct group *group)
{
    VEC_EACH (role, &group->roles) {
        ATOMS_RELEASE(role->name, role->set);
        shape_release(role->shape);
        labels_clear(&role->labels);
        wishes_clear(&role->wishes);
    }
    VEC_CLEAR(&group->roles);
}

static void take_from_pods(struct group *group, struct gang_spec *gang)
{
    bool found = false;

    GROUP_PODS_EACH (pod, group) {
        if (!pod_is_active(pod))
            continue;
        if (!found || pod->priority > gang->priority) {
            gang->priority = pod->priority;
            gang->never_preempts = pod->never_preempts;
        }
        found = true;
    }
}

bool pod_is_server(json_object *pod)
{
    static const char *const servers[] = {"ReplicaSet", "StatefulSet", "DaemonSet",
                                          "ReplicationController"};
    json_object *owner = controller_ref(pod);

    for (size_t i = 0; i < ARRAY_LEN(servers); i++) {
        if (json_text_is(owner, "kind", servers[i]))
            return true;
    }
    return false;
}

/* A replica that serves, or a pod that nothing would make again. */
static bool is_costly_victim(const struct group_pod *pod)
{
    return pod_is_server(pod->object) || !controller_ref(pod->object);
}

/* Pods that never asked for a queue are not evicted, so they must not borrow. In a mixed group no
 * change of members may turn borrowed room into room that cannot be taken back. */
static void set_eviction_terms(struct group *group, struct gang_spec *gang)
{
    const struct group_pod *first = group_first_pod(group);
    size_t by_default = 0;

    GROUP_PODS_EACH (pod, group)
        by_default += annotation_of(pod->object, BY_DEFAULT_KEY) != NULL;
    gang->never_borrows = by_default > 0;
    gang->never_victim = by_default > 0 && by_default == strmap_len(&group->pods);
    group->request.evictable &= !gang->never_victim;
    group->request.last_victim |= first && !group->request.evictable && is_costly_victim(first);
}

/* Reads the place, and returns whether the group is paused. Its owner may have the right to say so
 * only on the pods. */
static bool steps_aside(struct group *group, json_object *source)
{
    const struct group_pod *first = group_first_pod(group);
    json_object *pod = first ? first->object : NULL;

    group->request.place_at = MAX(group->request.place_at, place_at_of(pod));
    return pods_are_paused(source) || pods_are_paused(pod);
}

bool plan_terms(struct group *group, json_object *source, struct gang_spec *gang, struct error *why)
{
    struct headcount count = group_count(group, NULL);

    job_request_clear(&group->request);

    bool valid = job_request_read_plain(&group->request, source, NULL, why);

    take_from_pods(group, gang);
    set_eviction_terms(group, gang);
    if (count.live == 0 && strmap_len(&group->pods) > 0) {
        gang->intent = GANG_FINISH;
        group->outcome.failed = count.failed > 0 || group->record.failed;
    }
    if (valid && steps_aside(group, source))
        return error_set(why, "it is on hold until 'muster release'");
    return valid || group_complain(group, "InvalidAnnotation", why);
}

bool plan_pods(struct group *group, json_object *source, struct gang_spec *gang, struct error *why)
{
    bool valid = plan_terms(group, source, gang, why);

    roles_from_pods(group);
    return valid;
}

void plan_volcano_queue(const struct group *group, const char *name, struct gang_spec *gang)
{
    if (group->request.queue || text_is_empty(name))
        return;
    gang->queue = name;
    /* Volcano's names are flat, so an alias can give them a place in the tree. */
    gang->kueue_name = true;
}

bool pods_agree(const struct group_pod *first, const struct group_pod *pod, const char *key,
                struct error *err)
{
    const char *wanted = mark_of(first->object, key);
    const char *found = mark_of(pod->object, key);

    return text_equal(wanted, found) ||
           error_set(err, "pods %s and %s disagree on %s: \"%s\" and \"%s\"", first->spec.name,
                     pod->spec.name, key, wanted ? wanted : "", found ? found : "");
}

static bool check_queues(struct group *group, struct error *why)
{
    const struct group_pod *first = group_first_pod(group);

    GROUP_PODS_EACH (pod, group) {
        if (pod_is_active(pod) && (!pods_agree(first, pod, QUEUE_LABEL, why) ||
                                   !pods_agree(first, pod, KUEUE_QUEUE_LABEL, why)))
            return group_complain(group, "InvalidGroup", why);
    }
    return true;
}

bool plan_pod_group(struct group *group, struct gang_spec *gang, struct error *why)
{
    const struct group_pod *first = group_first_pod(group);
    bool by_object = !first || names_a_queue(group->object);
    bool valid = plan_pods(group, by_object ? group->object : first->object, gang, why);

    /* Anybody can point a pod at a PodGroup, so that names the user only if the pods do not. */
    stamp_clear(&group->request.stamp);
    stamp_read(&group->request.stamp, first ? first->object : NULL);
    if (!group->request.stamp.user)
        stamp_read(&group->request.stamp, group->object);
    return valid && (by_object || check_queues(group, why));
}

bool plan_incomplete(struct group *group, uint32_t have, uint32_t need, int64_t patience_ms,
                     struct error *why)
{
    const struct group_pod *first = group_first_pod(group);

    error_set(why, "%s %s has %" PRIu32 " of the %" PRIu32 " pods that it needs", group->kind->name,
              group->name, have, need);
    if (first && pod_is_active(first) &&
        timer_await(&group->timer, first->created_at + patience_ms))
        group_complain(group, "IncompleteGroup", why);
    return false;
}
