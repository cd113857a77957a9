/* affinity.c - the order in which a gang's gates are lifted. Required pod affinity cannot be taken
 * off a pod, and kube-scheduler may not retry one that it has rejected for it until some pod is
 * bound. But it counts those at the barrier, so a pod follows the members that it wants. */
#include "base/duration.h"
#include "base/text.h"
#include "cluster/fit.h"
#include "launch/gated/act.h"
#include "sched/inspect.h"

/* The core does not announce arrivals. */
#define LOOK_AGAIN_MS 100

/* A kube-scheduler that knows the group lets no pod arrive until the minimum has lost its gates.
 * Only its flags say whether it does, so it is taken to once nobody has arrived for this long. */
#define NATIVE_PATIENCE_MS (5 * SECOND_MS)

struct role_progress {
    bool underway; /* some member has room, and has not reached the barrier */
    bool held;
};

struct progress {
    const struct group *group;
    struct role_progress *roles; /* as in the group */
};

static void note_seat(void *context, const struct seat_view *seat)
{
    const struct progress *progress = context;

    if (seat->stage != SEAT_PLANNED && seat->stage != SEAT_PENDING)
        return;
    for (size_t i = 0; i < progress->group->roles.len; i++) {
        const struct group_role *role = &progress->group->roles.items[i];

        /* Room that is held for pods to come belongs to a later stage. */
        if (text_equal(role->name, seat->role) && seat->index < role->count)
            progress->roles[i].underway = true;
    }
}

static bool has_affinity(const struct group_role *role)
{
    return role->shape && role->shape->affinity.len > 0;
}

static bool wants(const struct group *group, const struct group_role *role,
                  const struct group_role *other)
{
    const struct cluster *cluster = sched_cluster(driver_sched(group->controller->link.driver));

    if (!has_affinity(role))
        return false;
    VEC_EACH (term, &role->shape->affinity) {
        if (!pod_term_matches(cluster, term, group->namespace, group->namespace, &other->labels))
            return false;
    }
    return true;
}

/* Of pods that want each other, kube-scheduler lets any be the first. */
static bool lacks_peers(const struct progress *progress, const struct group_role *role)
{
    const struct group *group = progress->group;

    for (size_t i = 0; i < group->roles.len; i++) {
        const struct group_role *other = &group->roles.items[i];

        if (progress->roles[i].underway && other->stage <= role->stage &&
            wants(group, role, other) && !wants(group, other, role))
            return true;
    }
    return false;
}

static bool scheduler_awaits_all(const struct group *group)
{
    struct gang_status status = group_status(group);

    return group->style->is_native && status.phase == GANG_LAUNCHING && status.arrived == 0 &&
           group_now(group) >= status.admitted_at + NATIVE_PATIENCE_MS;
}

void affinity_order(struct group *group)
{
    bool any_wants = false;
    bool any_moves = false;

    VEC_EACH (role, &group->roles) {
        role->awaits_peers = false;
        any_wants |= has_affinity(role);
    }
    if (!any_wants || scheduler_awaits_all(group))
        return;

    struct progress progress = {group, xcalloc(group->roles.len, sizeof(*progress.roles))};

    sched_each_member(driver_sched(group->controller->link.driver), group->uid, note_seat,
                      &progress);
    for (size_t i = 0; i < group->roles.len; i++) {
        progress.roles[i].held = lacks_peers(&progress, &group->roles.items[i]);
        any_moves |= progress.roles[i].underway && !progress.roles[i].held;
    }
    /* Roles that wait for each other in a circle all go. */
    for (size_t i = 0; i < group->roles.len; i++)
        group->roles.items[i].awaits_peers = any_moves && progress.roles[i].held;
    free(progress.roles);
}

bool affinity_holds_back(const struct group_pod *pod)
{
    VEC_EACH (role, &pod->group->roles) {
        if (role->name == pod->role && role->awaits_peers)
            return !timer_await(&pod->group->timer, group_now(pod->group) + LOOK_AGAIN_MS);
    }
    return false;
}
