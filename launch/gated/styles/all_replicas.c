/* all_replicas.c - a Deployment or a StatefulSet whose replicas are declared a gang. Old and new
 * pods are members of the one gang, so that a rolling update passes room from one to the next. */
#include <inttypes.h>

#include "base/atom.h"
#include "launch/gated/replicas/fixed_roles.h"
#include "launch/gated/replicas/replica.h"
#include "launch/gated/replicas/succession.h"
#include "launch/gated/replicas/volumes.h"
#include "launch/gated/roles.h"

#define PATIENCE_MS MINUTE_MS

struct all_replicas {
    int64_t short_since;   /* 0 unless it keeps room for pods that have gone */
    struct headcount told; /* to its siblings */
};

/* The parent's pods of another user or queue. They count towards the minimum, or an update that
 * changes either would never have enough new pods. */
static uint32_t bound_elsewhere(const struct group *group)
{
    uint32_t bound = 0;

    REPLICAS_EACH (other, group->replica->parent)
        bound += other->group == group ? 0 : group_count(other->group, NULL).bound;
    return bound;
}

static uint32_t active_elsewhere(const struct group *group)
{
    uint32_t active = 0;

    REPLICAS_EACH (other, group->replica->parent)
        active += other->group == group ? 0 : group_count(other->group, NULL).active;
    return active;
}

static bool is_active_elsewhere(const struct group *group, const char *pod_name)
{
    REPLICAS_EACH (other, group->replica->parent) {
        const struct group_pod *pod = strmap_get(&other->group->pods, pod_name);

        if (pod && other->group != group && pod_is_active(pod))
            return true;
    }
    return false;
}

static bool has_same_footprint(const struct pod_shape *a, const struct pod_shape *b)
{
    bool same = shapes_take_same_room(a, b) && a->ports.len == b->ports.len &&
                a->anti_affinity.len == b->anti_affinity.len && a->mounts.len == b->mounts.len;

    for (size_t i = 0; same && i < a->mounts.len; i++)
        same = a->mounts.items[i].claim == b->mounts.items[i].claim;
    for (size_t i = 0; same && i < a->ports.len; i++)
        same = a->ports.items[i].port == b->ports.items[i].port;
    return same;
}

static void set_shape(const struct pod_shape **slot, const struct pod_shape *shape)
{
    shape_hold(shape);
    shape_release(*slot);
    *slot = shape;
}

/* Room passes only within a role. A bound pod's rules no longer matter, and after a restart they
 * are not known, so it joins the role of the newest pod if it takes the same room. */
static void follow_newest_shape(struct group *group)
{
    const struct pod_shape *newest = NULL;

    GROUP_PODS_EACH (pod, group)
        newest = pod_is_active(pod) && !pod->spec.node ? pod->shape : newest;
    if (!newest)
        return;
    GROUP_PODS_EACH (pod, group) {
        if (pod->spec.node && has_same_footprint(pod->shape, newest))
            set_shape(&pod->shape, newest);
    }
}

/* Adds up to `wanted` members that have no pod. Returns how many. */
static int64_t add_members(struct group *group, struct group_role *role, int64_t wanted,
                           int64_t need)
{
    int64_t added = MAX(wanted, 0);

    VEC_EACH (each, &group->roles)
        need -= each->required;
    role->count += (uint32_t)added;
    role->required += (uint32_t)MAX(MIN(added, need), 0);
    return added;
}

/* Gives roles back up to `missing` of the members that they had `before`, for a while. */
static void keep_members(struct group *group, const uint32_t *before, size_t roles, int64_t missing,
                         int64_t need)
{
    struct all_replicas *state = group->state;

    if (missing <= 0 || group_status(group).phase != GANG_RUNNING) {
        state->short_since = 0;
        return;
    }
    state->short_since = state->short_since ? state->short_since : group_now(group);
    if (timer_await(&group->timer, state->short_since + SUCCESSOR_AWAITED_MS))
        return;
    for (size_t i = 0; i < roles; i++) {
        struct group_role *role = &group->roles.items[i];

        missing -= add_members(group, role, MIN(missing, (int64_t)before[i] - role->count), need);
    }
}

/* After a restart, the seats whose pods have gone are given to the role of the newest bound pod. */
static void recall_members(struct group *group, int64_t missing, int64_t need)
{
    int64_t seats = group->replica->recalled_seats;
    const char *newest = NULL;

    GROUP_PODS_EACH (pod, group)
        newest = pod->role && pod->spec.node ? pod->role : newest;
    GROUP_PODS_EACH (pod, group)
        seats -= pod->role && pod->spec.node && pod->role != newest;
    VEC_EACH (role, &group->roles) {
        if (role->name != newest || seats <= 0)
            continue;
        add_members(group, role, MIN(missing, seats - role->count), need);
        role_sizes_set(&group->record.gang.sizes, newest, (uint32_t)seats);
        if (seats > role->required)
            role_sizes_set(&group->record.gang.seats, newest, (uint32_t)seats);
    }
}

static bool plan_together(struct group *group, uint32_t need, struct error *why)
{
    json_object *parent = group->replica->parent->object;
    size_t roles = group->roles.len;
    uint32_t *before = xcalloc(roles + 1, sizeof(*before));
    int64_t missing = parent ? replicas_wanted(parent) - active_elsewhere(group) : 0;
    uint32_t active = group_count(group, NULL).active;

    for (size_t i = 0; i < roles; i++)
        before[i] = group->roles.items[i].count;
    GROUP_PODS_EACH (pod, group)
        atom_replace(&pod->set, DEFAULT_SET);
    follow_newest_shape(group);
    roles_from_pods(group);
    roles_require(group, NULL, need);
    VEC_EACH (role, &group->roles)
        missing -= role->count;
    if (group_is_known(group))
        keep_members(group, before, roles, missing, need);
    else
        recall_members(group, missing, need);
    free(before);
    return active >= need || plan_incomplete(group, active, need, PATIENCE_MS, why);
}

static void set_of_ordinal(const char **set, int64_t ordinal)
{
    char *name = xasprintf("replica-%" PRId64, ordinal);

    atom_replace(set, name);
    free(name);
}

static void add_ordinal(struct group *group, int64_t ordinal, uint32_t stage, bool *ready,
                        struct error *why)
{
    const struct parent *parent = group->replica->parent;
    char *name = xasprintf("%s-%" PRId64, parent->name, ordinal);
    const char *set = NULL;

    set_of_ordinal(&set, ordinal);

    struct group_role *role = role_of_pods(group, set, 1);

    /* A pod of another user or queue may be waiting for this very room. */
    if (!role && !is_active_elsewhere(group, name)) {
        json_object *template = json_copy(json_map(parent->object, "spec.template"));

        add_claimed_volumes(group->controller->link.mirror, parent->object, name, template);
        role = role_of_template(group, set, 1, template, ready, why);
        json_free(template);
    }
    if (role)
        role->stage = stage;
    atom_release(set);
    free(name);
}

/* Each pod is made once the one before is ready, so each is a stage, and room is held for all. */
static bool plan_in_turn(struct group *group, uint32_t need, struct error *why)
{
    const struct parent *parent = group->replica->parent;
    int64_t first = MIN(MAX(json_int(parent->object, "spec.ordinals.start", 0), 0), INT32_MAX);
    int64_t expected = bound_elsewhere(group) ? 0 : MIN(need, replicas_wanted(parent->object));
    bool ready = group_count(group, NULL).active > 0 || error_set(why, "it has no pods");

    fixed_roles_begin(group);
    GROUP_PODS_EACH (pod, group)
        set_of_ordinal(&pod->set, ordinal_in(pod->spec.name, parent->name));
    for (uint32_t i = 0; i < expected; i++)
        add_ordinal(group, first + i, i, &ready, why);
    fixed_roles_end(group);
    roles_require(group, NULL, need);
    return ready;
}

static bool comes_in_turn(const struct group *group)
{
    json_object *parent = group->replica->parent->object;

    return json_text_is(parent, "spec.podManagementPolicy", "OrderedReady") &&
           json_map(parent, "spec.template");
}

static bool read_minimum(struct group *group, int64_t *minimum, struct error *why)
{
    json_object *pod = group_first_pod(group)->object;
    json_object *parent = group->replica->parent->object;

    if (!replicas_read_minimum(pod, parent, minimum, why))
        return group_complain(group, "InvalidGroup", why);
    if (comes_in_turn(group) && *minimum > FIXED_ROLES_MAX) {
        error_set(why, "a gang of more than %d pods needs podManagementPolicy: Parallel",
                  FIXED_ROLES_MAX);
        return group_complain(group, "InvalidGroup", why);
    }
    return parent || annotation_of(pod, VOLCANO_MINIMUM_KEY) || replica_lacks_parent(group, why);
}

/* A gang that changes its user or queue is not vacant until the end, and so has no heir. */
static void take_siblings_place(struct group *group)
{
    REPLICAS_EACH (other, group->replica->parent) {
        int64_t place = other->group->queued_at;

        if (!group_is_admitted(other->group) || (group->queued_at && group->queued_at <= place))
            continue;
        if (!group->queued_at)
            group->outcome.created_at = group_first_pod(group)->created_at;
        group->queued_at = place;
    }
}

static bool plan(struct group *group, struct gang_spec *gang, struct error *why)
{
    bool valid = replica_plan(group, gang, why);
    int64_t minimum = 0;

    if (group_is_vacant(group))
        return false;
    if (!group_is_admitted(group))
        take_siblings_place(group);
    if (!read_minimum(group, &minimum, why)) {
        plan_together(group, MAX(group_count(group, NULL).bound, 1), &(struct error){""});
        return false;
    }

    uint32_t need = (uint32_t)MAX(minimum - bound_elsewhere(group), 1);
    struct error *lack = valid ? why : &(struct error){""};
    bool in_turn =
        comes_in_turn(group) && minimum <= replicas_wanted(group->replica->parent->object);

    valid &= in_turn ? plan_in_turn(group, need, lack) : plan_together(group, need, lack);
    /* A new pod that cannot be placed must not take the replicas that serve down with it. */
    if (update_is_under_way(group->replica->parent->object))
        roles_require_only_bound(group);
    return valid;
}

static void act(struct group *group, const struct gang_status *status)
{
    struct all_replicas *state = group->state;
    struct headcount count = group_count(group, NULL);
    bool is_news = count.bound != state->told.bound || count.active != state->told.active;

    REPLICAS_EACH (other, group->replica->parent) {
        if (is_news && other->group != group)
            group_touch(other->group);
    }
    state->told = count;
    replica_act(group, status);
}

const struct style all_replicas_style = {
    .plan = plan, .act = act, .state_size = sizeof(struct all_replicas)};
