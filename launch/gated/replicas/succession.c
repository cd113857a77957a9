#include "launch/gated/replicas/succession.h"

#include "base/atom.h"
#include "launch/gated/memory.h"
#include "launch/gated/pods.h"
#include "launch/gated/replicas/census.h"
#include "launch/gated/roles.h"
#include "launch/gated/submit.h"
#include "queue/account.h"
#include "sched/inspect.h"
#include "workload/object.h"
#include "workload/scope.h"

bool group_is_vacant(const struct group *group)
{
    return group->replica && group->replica->in_vacant.list;
}

void succession_keep_room(struct group *group)
{
    group->replica->vacant_since = group_now(group);
    list_append(&group->replica->parent->vacant, &group->replica->in_vacant);
}

static void add_up_roles(const struct group *group, struct resources *total)
{
    total->len = 0;
    VEC_EACH (role, &group->roles) {
        if (!role->shape)
            continue;
        resources_add_times(total, &role->shape->request, role->required);
        resources_set(total, RESOURCE_PHYSICAL_GPU,
                      resources_get(total, RESOURCE_PHYSICAL_GPU) +
                          shape_claims_worth(role->shape) * role->required);
    }
}

static bool asks_for_more(const struct group *group, const struct resources *had)
{
    struct resources total = {0};

    add_up_roles(group, &total);

    bool more = resources_first_short(had, &total) != NULL;

    resources_clear(&total);
    return more;
}

/* As after a maximum was lowered. The queue then gets back below it as replicas are replaced. */
static bool is_past_a_limit(const struct group *group)
{
    struct gang_view view;

    if (!sched_gang_view(driver_sched(group->controller->link.driver), group->uid, &view) ||
        !view.account)
        return true;
    VEC_EACH (entry, view.used) {
        const struct meter *meter = account_tightest(view.account, entry->id);

        if (entry->amount > 0 && meter && meter_headroom(meter, entry->id, false) < 0)
            return true;
    }
    return false;
}

/* A pod that has ended and stays is kept for people to look at, and ends its gang. */
static bool may_keep_room(const struct group *group)
{
    json_object *parent = group->replica->parent->object;

    GROUP_PODS_EACH (pod, group) {
        if (!pod->has_ended || !pod->spec.terminating || pod->stranded)
            return false;
    }
    return group->replica->is_routed && parent && !object_is_deleting(parent) &&
           group_status(group).phase == GANG_RUNNING &&
           !scope_observes(group->controller->link.scope);
}

/* Whether its parent is going to make pods for it. */
static bool is_missed(const struct replica *replica)
{
    json_object *parent = replica->parent->object;
    bool is_only_one =
        replica->ordinal != NO_ORDINAL || replica->group->style != &one_replica_style;
    int64_t wanted = is_only_one ? MIN(replicas_wanted(parent), 1) : replicas_wanted(parent);

    if (replica->ordinal != NO_ORDINAL && !ordinal_is_wanted(parent, replica->ordinal))
        return false;
    return wanted > census_peers_with_room(replica);
}

static bool waits_with_all_its_pods(const struct group *group)
{
    struct headcount count = group_count(group, NULL);

    return count.active > 0 && count.active == strmap_len(&group->pods) && count.bound == 0 &&
           !group->not_ready && group_is_known(group) && group_status(group).phase == GANG_WAITING;
}

static bool may_move_in(const struct replica *heir, const struct replica *replica)
{
    return heir->group->style == replica->group->style && heir->terms == replica->terms &&
           heir->never_borrows == replica->never_borrows &&
           heir->never_victim == replica->never_victim &&
           !asks_for_more(heir->group, &replica->had) && !is_past_a_limit(replica->group);
}

/* The first that may move in, else the first that waits in a place of its own. */
static struct replica *find_heir(const struct replica *replica)
{
    struct replica *first = NULL;

    LIST_EACH (other, &replica->parent->waiting, struct replica, in_waiting) {
        if (other->ordinal != replica->ordinal || !waits_with_all_its_pods(other->group))
            continue;
        if (may_move_in(other, replica))
            return other;
        if (!first && !other->has_inherited)
            first = other;
    }
    return first;
}

static void move_in(struct group *heir, struct group *group)
{
    struct gated_controller *controller = group->controller;

    while (strmap_len(&heir->pods) > 0) {
        struct group_pod *pod = group_first_pod(heir);

        pod_join(pod, group, NULL);
        pod->revision = 0;
    }
    sched_drop_gang(driver_change(controller->link.driver), heir->uid);
    census_count(heir->replica);
    /* The heir's later pods are to come here too. */
    group_close(group);
    group->key = heir->key;
    heir->key = NULL;
    strmap_put(&controller->by_key, group->key, group);
}

static void hand_over(struct group *group, struct replica *heir)
{
    if (may_move_in(heir, group->replica)) {
        move_in(heir->group, group);
        return;
    }
    heir->has_inherited = true;
    heir->group->queued_at = MIN(heir->group->queued_at, group->queued_at);
    group_submit(heir->group);
    census_count(heir);
    group_wake(heir->group);
}

/* Returns whether the room is still kept. */
static bool await_heir(struct group *group)
{
    struct replica *replica = group->replica;
    struct replica *heir = find_heir(replica);

    /* A gang that has been recalled has its room only after the core's first pass. */
    if (heir && strmap_len(&group->pods) == 0 && group->phase == GANG_RUNNING) {
        hand_over(group, heir);
        return false;
    }
    if (!group_is_vacant(group))
        replica->vacant_since = group_now(group);
    return (heir || is_missed(replica)) &&
           !timer_await(&group->timer, replica->vacant_since + SUCCESSOR_AWAITED_MS);
}

/* The core knows of a binding before the watch shows it. */
static bool has_only_new_pods(const struct group *group)
{
    struct headcount count = group_count(group, NULL);

    return count.active > 0 && count.active == count.live && count.bound == 0 &&
           group_status(group).arrived == 0;
}

/* As a new gang in the old one's place, which can say why it waits, and preempt. */
static void queue_again(struct group *group)
{
    int64_t revision = group->record.revision;

    sched_drop_gang(driver_change(group->controller->link.driver), group->uid);
    group_forget_gang(group);
    group->record.revision = revision + 1;
}

void succession_advance(struct group *group)
{
    struct replica *replica = group->replica;

    if (replica->must_queue_again && has_only_new_pods(group))
        queue_again(group);
    replica->must_queue_again = false;
    if (may_keep_room(group) && await_heir(group))
        list_append(&replica->parent->vacant, &replica->in_vacant);
    else
        list_remove(&replica->in_vacant);
}

static void note_room(struct replica *replica, bool has_room)
{
    if (has_room)
        list_append(&replica->parent->with_room, &replica->in_with_room);
    else
        list_remove(&replica->in_with_room);
}

static int64_t size_wanted(const struct replica *replica)
{
    json_object *parent = replica->parent->object;

    return parent && replica->group->style != &all_replicas_style ? replicas_wanted(parent) : 1;
}

static void note_size(const struct replica *replica)
{
    struct parent *parent = replica->parent;

    parent->size_had =
        MIN(MAX(parent->size_had, (int64_t)parent->with_room.len), size_wanted(replica));
    resources_copy(&parent->had, &replica->had);
    atom_replace(&parent->terms_had, replica->terms);
}

void succession_recall(struct replica *replica)
{
    note_room(replica, true);
    if (replica->had.len)
        note_size(replica);
}

static bool asks_for_more_gpus(const struct group *group, const struct resources *had)
{
    struct resources total = {0};
    bool more = false;

    add_up_roles(group, &total);
    VEC_EACH (entry, &total) {
        more |= (resource_is_gpu(entry->id) || resource_is_physical_gpu(entry->id)) &&
                entry->amount > resources_get(had, entry->id);
    }
    resources_clear(&total);
    return more;
}

bool succession_replaces(struct group *group)
{
    struct replica *replica = group->replica;
    const struct parent *parent = replica ? replica->parent : NULL;

    if (!parent || parent->terms_had != replica->terms || group_is_admitted(group))
        return group->record.replaces;

    bool replaces = !asks_for_more_gpus(group, &parent->had) &&
                    (group->record.replaces || size_wanted(replica) <= parent->size_had ||
                     (int64_t)parent->with_room.len < parent->size_had);

    if (replaces != group->record.replaces)
        group_save_record(group);
    group->record.replaces = replaces;
    note_room(replica, replaces);
    return replaces;
}

void succession_watch(struct group *group, const struct gang_status *status)
{
    struct replica *replica = group->replica;

    replica->has_inherited &= !status_is_admitted(status);
    census_count(replica);
    note_room(replica, status_is_admitted(status) ||
                           (status->phase == GANG_WAITING && group->record.replaces &&
                            !group->record.gang.setbacks.sent_back));
    if (group_is_vacant(group))
        return;
    LIST_EACH (other, &replica->parent->vacant, struct replica, in_vacant)
        group_touch(other->group);
    if (status->phase != GANG_RUNNING)
        return;
    if (!has_only_new_pods(group)) {
        add_up_roles(group, &replica->had);
        note_size(replica);
        return;
    }
    /* The room that was kept is of no use, as when its node is being drained. */
    replica->must_queue_again =
        status->seated < status->required || asks_for_more(group, &replica->had);
    if (replica->must_queue_again)
        group_touch(group);
}
