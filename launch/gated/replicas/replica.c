#include "launch/gated/replicas/replica.h"

#include "base/atom.h"
#include "base/text.h"
#include "kube/recorder.h"
#include "launch/gated/replicas/census.h"
#include "launch/gated/replicas/room.h"
#include "launch/gated/replicas/room_store.h"
#include "launch/gated/replicas/succession.h"
#include "launch/gated/roles.h"

/* It has to outlast the pod. */
static void take_volcano_queue(struct group *group, const struct group_pod *pod)
{
    const char *name = annotation_of(pod->object, VOLCANO_QUEUE_KEY);

    if (group->request.queue || !name)
        return;
    group->request.queue = atom_get(name);
    group->request.kueue_name = true;
}

static bool plan_from_pods(struct group *group, struct gang_spec *gang, struct error *why)
{
    struct replica *replica = group->replica;
    const struct group_pod *first = group_first_pod(group);
    bool valid = plan_terms(group, first->object, gang, why);

    take_volcano_queue(group, first);
    if (pod_is_active(first)) {
        replica->priority = gang->priority;
        replica->never_preempts = gang->never_preempts;
    }
    /* The core never evicts a gang that began so, whichever pods it has since. */
    replica->never_borrows |= gang->never_borrows;
    replica->never_victim = gang->never_victim || !first->routed;
    replica->is_routed = first->routed;
    return valid;
}

bool replica_plan(struct group *group, struct gang_spec *gang, struct error *why)
{
    const struct replica *replica = group->replica;
    bool valid = group_is_vacant(group) ? error_set(why, "it has no pods")
                                        : plan_from_pods(group, gang, why);

    if (replica->recalled_nodes)
        room_plan_recalled(group);
    gang->name = replica->parent->name;
    gang->priority = replica->priority;
    gang->never_preempts = replica->never_preempts;
    gang->never_borrows = replica->never_borrows;
    gang->never_victim = replica->never_victim;
    return valid;
}

bool replica_lacks_parent(const struct group *group, struct error *why)
{
    return error_set(why, "there is no %s named %s that says what its other pods are",
                     group->kind->name, group->replica->parent->name);
}

/* Whether no replica is about to make room, by stopping or by letting an old one stop. */
static bool is_at_rest(const struct parent *parent)
{
    return parent->census.stopping == 0 && parent->vacant.len == 0 &&
           parent->census.seated <= replicas_wanted(parent->object);
}

static bool stalls_an_update(const struct group *group)
{
    const struct parent *parent = group->replica->parent;

    if (!update_obstacle(group->kind, parent->object))
        return false;

    struct gang_status status = group_status(group);
    bool waits = status.phase == GANG_WAITING
                     ? group->said && !group->not_ready
                     : status.phase == GANG_RUNNING && status.seated < status.members;

    return waits && is_at_rest(parent);
}

static void report_stall(const struct group *group)
{
    struct parent *parent = group->replica->parent;
    int64_t generation = json_int(parent->object, "metadata.generation", 0);

    if (parent->warned_in == generation || !stalls_an_update(group))
        return;
    /* A sibling may have been admitted in the same pass. */
    REPLICAS_EACH (replica, parent)
        census_count(replica);
    if (!is_at_rest(parent))
        return;
    parent->warned_in = generation;
    recorder_emit(group->controller->link.recorder,
                  &(struct event){.api_version = group->kind->versions[0],
                                  .kind = group->kind->name,
                                  .object = object_ref_of(parent->object),
                                  .warning = true,
                                  .reason = "UpdateStalled"},
                  "A new replica has no room or no quota. %s",
                  update_obstacle(group->kind, parent->object));
}

void replica_act(struct group *group, const struct gang_status *status)
{
    succession_watch(group, status);
    room_store_note(group->replica);
    report_stall(group);
}

void replica_describe(const struct group *group, struct workload *workload)
{
    json_object *parent = group->replica->parent->object;

    workload->is_replica = true;
    workload->ordinal = group->replica->ordinal;
    workload->parent_uid = json_text(parent, "metadata.uid");
    workload->advice = stalls_an_update(group) ? update_obstacle(group->kind, parent) : NULL;
    /* Its own controller, such as a notebook's, would only make it again. */
    if (parent && !controller_ref(parent)) {
        workload->kind = group->kind;
        workload->api_version = group->api_version;
    }
}
