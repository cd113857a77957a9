#include "launch/gated/submit.h"
#include "base/atom.h"
#include "base/text.h"
#include "launch/gated/interruptions.h"
#include "launch/gated/memory.h"
#include "launch/gated/priority.h"
#include "launch/gated/replicas/succession.h"
#include "launch/gated/report.h"
#include "launch/gated/roles.h"
#include "launch/gated/timing.h"
#include "net/timestamp.h"

void pod_submit(struct group_pod *pod, uint32_t index)
{
    atom_replace(&pod->spec.gang, pod->group->uid);
    if (pod->role || !pod->spec.role)
        atom_replace(&pod->spec.role, pod->role ? pod->role : pod->set);
    pod->spec.index = index;
    if (pod->stranded)
        return;

    struct pod_spec spec = pod->spec;

    spec.evicted = pod->spent && pod->spec.node;
    if (index == NO_INDEX)
        spec.pinned = NULL;
    sched_put_pod(driver_change(pod->group->controller->link.driver), &spec);
}

static bool wants_member(const struct group_pod *pod, const struct group_role *role)
{
    return pod->role == role->name && pod->spec.state == POD_LIVE &&
           (pod->spec.node || (!pod->spec.terminating && !pod->spent));
}

static bool keeps_member(const struct group_pod *pod, const struct group_role *role)
{
    return wants_member(pod, role) && pod->spec.gang == pod->group->uid &&
           pod->spec.role == role->name && pod->spec.index < role->count &&
           (!pod->spent || pod->spec.index >= role->required);
}

/* The order in which pods are given members. */
enum turn {
    TURN_SEATED,
    TURN_STOPPING,
    TURN_EVICTED,
    TURN_WAITING,
    TURN_COUNT
};

static enum turn turn_of(const struct group_pod *pod)
{
    if (pod->spent)
        return TURN_EVICTED;
    if (pod->spec.terminating)
        return TURN_STOPPING;
    return pod->spec.node || pod->spec.pinned ? TURN_SEATED : TURN_WAITING;
}

/* The lowest free index for a pod of that turn, or the role's count. An evicted pod was beyond the
 * minimum. */
static uint32_t next_index(const struct group_role *role, const bool *taken, enum turn turn,
                           uint32_t from)
{
    uint32_t index = turn == TURN_EVICTED ? MAX(from, MIN(role->required, role->count)) : from;

    while (taken[index])
        index++;
    return index;
}

/* A pod keeps its index while the role has it. The others fill the gaps, lowest first. */
static void number_role(struct group *group, const struct group_role *role)
{
    bool *taken = xcalloc(role->count + 1, sizeof(*taken));

    GROUP_PODS_EACH (pod, group) {
        if (keeps_member(pod, role))
            taken[pod->spec.index] = true;
    }
    for (enum turn turn = 0; turn < TURN_COUNT; turn++) {
        uint32_t next = 0;

        GROUP_PODS_EACH (pod, group) {
            if (!wants_member(pod, role) || keeps_member(pod, role) || turn_of(pod) != turn)
                continue;
            next = next_index(role, taken, turn, next);
            taken[next] = next < role->count;
            if (next < role->count)
                pod_submit(pod, next);
            else if (pod->spec.index != NO_INDEX)
                pod_submit(pod, NO_INDEX);
        }
    }
    free(taken);
}

static bool runs_as_member(const struct group_pod *pod, const struct group_role *role)
{
    return keeps_member(pod, role) && pod->spec.node && turn_of(pod) == TURN_SEATED;
}

/* The oldest pods are the minimum, as they would be after a restart, and the newest go first. */
static void promote_oldest(struct group *group, const struct group_role *role)
{
    VEC(struct group_pod *) surplus = {0};
    size_t promoted = 0;

    GROUP_PODS_EACH (pod, group) {
        if (!runs_as_member(pod, role))
            continue;
        if (pod->spec.index < role->required && promoted < surplus.len) {
            struct group_pod *elder = surplus.items[promoted++];
            uint32_t indexes[] = {pod->spec.index, elder->spec.index};

            pod_submit(pod, NO_INDEX);
            pod_submit(elder, indexes[0]);
            pod_submit(pod, indexes[1]);
        }
        if (pod->spec.index >= role->required)
            VEC_PUSH(&surplus, pod);
    }
    VEC_CLEAR(&surplus);
}

static bool has_member(const struct group *group, const struct group_pod *pod)
{
    VEC_EACH (role, &group->roles) {
        if (pod->role == role->name)
            return keeps_member(pod, role);
    }
    return false;
}

static void number_pods(struct group *group)
{
    GROUP_PODS_EACH (pod, group) {
        if (!has_member(group, pod) &&
            (pod->spec.index != NO_INDEX || pod->spec.gang != group->uid))
            pod_submit(pod, NO_INDEX);
    }
    VEC_EACH (role, &group->roles) {
        if (role->count > 0)
            number_role(group, role);
        if (role->required < role->count)
            promote_oldest(group, role);
    }
}

/* A gang has the UID of its object or only pod. Any other is named after its first pod. */
static void choose_uid(struct group *group)
{
    const struct group_pod *first = group_first_pod(group);
    const char *own = json_text(group->object, "metadata.uid");
    char *made = NULL;

    if (!own && !group->uid && group->style == &single_style)
        own = first->spec.uid;
    else if (!own && !group->uid)
        own = made = xasprintf("%s-group", first->spec.uid);
    if (own && !text_equal(own, group->uid)) {
        sched_drop_gang(driver_change(group->controller->link.driver), group->uid);
        atom_replace(&group->uid, own);
        group->setbacks = 0;
        GROUP_PODS_EACH (pod, group)
            pod->was_member = false;
    }
    free(made);
}

/* A group that has ended before muster started must not seem to end now. */
static int64_t time_of_end(const struct group *group)
{
    int64_t time = group->outcome.created_at;

    if (group->record.ended_at)
        return group->record.ended_at;
    if (driver_is_deciding(group->controller->link.driver))
        return group_now(group);
    GROUP_PODS_EACH (pod, group)
        time = MAX(time, pod->spec.ended_at);
    return time;
}

static int64_t first_place(const struct group *group)
{
    struct launch_shared *shared = group->controller->shared;
    int64_t created_at = group->outcome.created_at;
    int64_t recorded = group->record.queued_at;

    /* A replica may have the place of the one that it replaces. */
    if (group->replica && recorded && recorded < created_at)
        return recorded;
    if (!recorded && driver_is_deciding(shared->link.driver))
        return arrivals_add(&shared->arrivals, created_at);
    return MAX(arrivals_recall(&shared->arrivals, created_at, recorded), recorded);
}

static void note_times(struct group *group, const struct gang_spec *gang)
{
    const struct group_pod *first = group_first_pod(group);
    int64_t created_at = timestamp_parse(json_text(group->object, "metadata.creationTimestamp"),
                                         first ? first->created_at : 0);

    if (!group->queued_at) {
        group->outcome.created_at = created_at;
        group->queued_at = first_place(group);
    }
    /* One that was paused or finished joins the line at its end. */
    if (gang->intent != GANG_RUN ||
        (group_is_known(group) ? group_status(group).phase >= GANG_PAUSED : group->record.paused))
        group->queued_at = group_now(group);
    if (gang->intent != GANG_FINISH)
        group->outcome.finished_at = 0;
    else if (!group->outcome.finished_at)
        group->outcome.finished_at = time_of_end(group);
}

static void roles_list(const struct group *group, struct role_specs *specs)
{
    VEC_EACH (role, &group->roles) {
        struct role_spec spec = {role->name,  0,           role->count,   role->required,
                                 role->stage, role->shape, &role->labels, role->wishes};

        if (role->count > 0)
            VEC_PUSH(specs, spec);
        spec.first = role->count;
        spec.count = spec.required = role->to_come;
        spec.stage++;
        if (role->to_come > 0)
            VEC_PUSH(specs, spec);
    }
}

void gang_from_group(const struct group *group, struct gang_spec *gang)
{
    gang->uid = group->uid;
    gang->kind = group->kind->name;
    gang->namespace = group->namespace;
    gang->name = gang->name ? gang->name : group->name;
    gang->queued_at = group->queued_at;
    gang->pods_wait = true;
    job_request_describe(&group->request, group->controller->link.scope, gang);
    group_describe_timing(group, gang);
}

void group_describe(struct group *group, struct gang_spec *gang, struct role_specs *roles,
                    struct error *why)
{
    *gang = (struct gang_spec){.owner = &group->owner};

    bool ready = group->style->plan(group, gang, why);

    ready &= group_apply_class(group, gang, ready ? why : NULL);
    group_keep_lost_members(group);
    if (gang->never_victim)
        roles_require_only_bound(group);
    roles_list(group, roles);
    if (gang->intent == GANG_RUN)
        group_check_doom(group);
    if (group_is_doomed(group))
        ready = error_set(
            why, "%s%s",
            group->record.overuses || !group->request.runs_once ? "" : "it may run only once, and ",
            group->record.doom);
    if (ready && roles->len == 0)
        ready = error_set(why, "it asks for no pods");
    note_times(group, gang);
    gang_from_group(group, gang);
    gang->roles = roles->items;
    gang->role_count = roles->len;
    gang->not_ready = ready ? NULL : why->text;
    group_recall(group, gang);
    group->object_changed = false;
}

void group_submit(struct group *group)
{
    struct sched *sched = driver_change(group->controller->link.driver);
    struct gang_spec gang;
    struct role_specs roles = {0};
    struct error why = {""};

    bool is_new = !group->uid;

    choose_uid(group);
    if (is_new)
        group_load_record(group);
    /* Whether a job may go on without a pod is not known before it has been read. */
    if (!is_new || !kind_is_job(group->kind))
        group_note_stranded(group);
    if (group_serves_a_job(group)) {
        sched_drop_gang(sched, group->uid);
        group->object_changed = false;
        return;
    }
    group_describe(group, &gang, &roles, &why);
    group_report_end(group, gang.intent == GANG_FINISH, is_new);
    gang.replaces = succession_replaces(group);
    /* The core reads the memory only of a gang that it has never admitted. */
    if (gang.memory.running && gang.intent == GANG_RUN && !group_is_admitted(group))
        sched_drop_gang(sched, group->uid);
    sched_put_gang(sched, &gang);
    number_pods(group);
    /* The core's first pass may evict the gang before it has ever been acted on. */
    GROUP_PODS_EACH (pod, group)
        pod->was_member |=
            is_new && gang.memory.admitted && pod->spec.node && pod->spec.index != NO_INDEX;
    atom_replace(&group->not_ready, gang.not_ready);
    group_report_pods(group, is_new);
    VEC_CLEAR(&roles);
}
