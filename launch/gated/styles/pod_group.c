/* pod_group.c - the PodGroup objects of coscheduling and of Volcano, and their status. */
#include "base/atom.h"
#include "base/duration.h"
#include "base/text.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "launch/gated/act.h"
#include "launch/gated/roles.h"
#include "net/timestamp.h"

#define VOLCANO_GROUP_KEY "scheduling.k8s.io/group-name"
#define VOLCANO_TASK_KEY "volcano.sh/task-spec"
#define DEFAULT_TIMEOUT_SECONDS 60

struct pod_group {
    bool had_pods;   /* that muster schedules */
    unsigned warned; /* a bit for each field that is not read */
};

static const char *coscheduling_name(json_object *pod)
{
    return label_of(pod, COSCHEDULING_LABEL);
}

static const char *volcano_name(json_object *pod)
{
    return annotation_of(pod, VOLCANO_GROUP_KEY);
}

static uint32_t count_at(json_object *object, const char *path, int64_t least)
{
    return (uint32_t)MIN(MAX(json_int(object, path, 0), least), GANG_MEMBERS_MAX);
}

/* Pods that have succeeded count towards the minimum. */
static uint32_t still_needed(const struct group *group, const char *set, uint32_t minimum)
{
    return minimum - MIN(minimum, group_count(group, set).succeeded);
}

/* Volcano ignores the tasks' minimums if they add up to more than the group's. */
static json_object *task_minimums(const struct group *group)
{
    json_object *tasks = json_map(group->object, "spec.minTaskMember");
    int64_t total = 0;

    JSON_EACH_KEY (each, tasks)
        total += count_at(each.value, "", 0);
    return total <= count_at(group->object, "spec.minMember", 1) ? tasks : NULL;
}

static bool plan_minimum(struct group *group, struct error *why)
{
    int64_t patience = SECOND_MS * MIN(json_int(group->object, "spec.scheduleTimeoutSeconds",
                                                DEFAULT_TIMEOUT_SECONDS),
                                       INT32_MAX);
    uint32_t need = MAX(still_needed(group, NULL, count_at(group->object, "spec.minMember", 1)), 1);
    uint32_t have = group_count(group, NULL).active;
    bool complete = true;

    JSON_EACH_KEY (each, task_minimums(group)) {
        uint32_t task_need = still_needed(group, each.key, count_at(each.value, "", 0));
        uint32_t task_have = group_count(group, each.key).active;

        roles_require(group, each.key, task_need);
        if (complete && have >= need && task_have < task_need)
            complete = plan_incomplete(group, task_have, task_need, patience, why) ||
                       error_wrap(why, "task %s", each.key);
    }
    roles_require(group, NULL, group->object ? need : MAX(group_count(group, NULL).bound, 1));
    if (!group->object) {
        error_set(why, "there is no PodGroup named %s", group->name);
        return timer_await(&group->timer, group_first_pod(group)->created_at + patience) &&
               group_complain(group, "IncompleteGroup", why);
    }
    return have < need ? plan_incomplete(group, have, need, patience, why) : complete;
}

static bool read_group(struct group *group, struct gang_spec *gang, struct error *why)
{
    ((struct pod_group *)group->state)->had_pods |= strmap_len(&group->pods) > 0;
    return plan_pod_group(group, gang, why);
}

static bool plan_coscheduling(struct group *group, struct gang_spec *gang, struct error *why)
{
    bool valid = read_group(group, gang, why);

    return plan_minimum(group, valid ? why : &(struct error){""}) && valid;
}

/* One member's part of the total. Devices are whole, so the first members get the remainder. */
static const struct pod_shape *share_of(const struct group *group, const struct resources *total,
                                        uint32_t members, uint32_t index)
{
    json_object *pod = json_object_new_object();
    struct pod_shape draft = {0};

    json_push(json_ensure_array(pod, "spec.tolerations"), JSON_OF("operator", "Exists"));
    decode_pod_footprint(pod, group->namespace, &draft, NULL);
    decode_pod_rules(pod, &draft, NULL);
    json_free(pod);
    VEC_EACH (entry, total) {
        const char *name = resource_name(entry->id);
        int64_t extra = resource_is_extended(entry->id) && index < entry->amount % members;

        /* Volcano's controllers also list the names under which a ResourceQuota counts. */
        if (entry->id != RESOURCE_PODS && !text_starts_with(name, "count/") &&
            !text_starts_with(name, "requests.") && !text_starts_with(name, "limits."))
            resources_set(&draft.request, entry->id, entry->amount / members + extra);
    }
    return shape_intern(&draft);
}

/* The first member after `first` whose share is another. */
static uint32_t end_of_equal_shares(const struct resources *total, uint32_t members, uint32_t first)
{
    int64_t end = members;

    VEC_EACH (entry, total) {
        if (resource_is_extended(entry->id) && entry->amount % members > first)
            end = MIN(end, entry->amount % members);
    }
    return (uint32_t)end;
}

/* Holds minResources, in equal parts, until the real pods show what they are like. */
static bool plan_stand_ins(struct group *group, struct error *why)
{
    uint32_t members = count_at(group->object, "spec.minMember", 1);
    struct resources total = {0};
    bool valid = decode_resources(json_map(group->object, "spec.minResources"), &total, why);

    roles_forget(group);
    GROUP_PODS_EACH (pod, group)
        atom_replace(&pod->role, NULL);
    for (uint32_t first = 0; valid && first < members;) {
        const struct pod_shape *shape = share_of(group, &total, members, first);
        char *name = xasprintf("expected-%zu", group->roles.len + 1);
        struct group_role *role = role_declare(group, name, shape, NULL);

        role->count = role->required = end_of_equal_shares(&total, members, first) - first;
        first += role->count;
        shape_release(shape);
        free(name);
    }
    resources_clear(&total);
    if (!valid)
        error_wrap(why, "spec.minResources");
    return valid || group_complain(group, "InvalidGroup", why);
}

/* Volcano's controllers create no pod until the group has left Pending. Room is held for them for
 * one launch: after that the group waits like any other that lacks pods. */
static bool awaits_its_pods(const struct group *group)
{
    const char *phase = json_text(group->object, "status.phase");
    struct headcount count = group_count(group, NULL);

    return group->object && count.bound + count.succeeded == 0 &&
           count.active < count_at(group->object, "spec.minMember", 1) &&
           (text_is_empty(phase) || text_equal(phase, "Pending") ||
            group_status(group).phase == GANG_LAUNCHING);
}

static void warn_of_unread_fields(struct group *group)
{
    static const char *const paths[] = {"spec.networkTopology", "spec.subGroupPolicy"};
    struct pod_group *state = group->state;

    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        if (json_len(json_at(group->object, paths[i])) == 0 || (state->warned & 1U << i))
            continue;
        state->warned |= 1U << i;
        group_event(group, true, "IgnoredField",
                    "muster does not read %s; put Kueue's topology annotations on the pods",
                    paths[i]);
    }
}

static bool plan_volcano(struct group *group, struct gang_spec *gang, struct error *why)
{
    const char *class = json_text(group->object, "spec.priorityClassName");
    const char *queue = json_text(group->object, "spec.queue");

    GROUP_PODS_EACH (pod, group) {
        const char *task = mark_of(pod->object, VOLCANO_TASK_KEY);

        atom_replace(&pod->set, task ? task : DEFAULT_SET);
    }

    bool valid = read_group(group, gang, why);
    bool ready = plan_minimum(group, valid ? why : &(struct error){""}) && valid;

    if (strmap_len(&group->pods) == 0 && json_text_is(group->object, "status.phase", "Completed"))
        gang->intent = GANG_FINISH;
    else if (valid && awaits_its_pods(group) && gang->intent == GANG_RUN)
        ready = plan_stand_ins(group, why);
    if (!text_is_empty(queue) && !names_a_queue(group->object))
        atom_replace(&group->request.queue, NULL);
    plan_volcano_queue(group, queue, gang);
    warn_of_unread_fields(group);
    if (!text_is_empty(class))
        atom_replace(&group->request.priority_class, class);
    return ready;
}

/* A group may be another scheduler's, and the two would overwrite each other's status for ever. */
static bool may_write_status(const struct group *group)
{
    const struct pod_group *state = group->state;
    const char *phase = json_text(group->object, "status.phase");

    return group->object && (state->had_pods || text_is_empty(phase) ||
                             (group->style == &volcano_style && text_equal(phase, "Pending")));
}

/* `condition` may be NULL, and is taken over. */
static void write_status(struct group *group, const char *phase, json_object *condition)
{
    struct headcount count = group_count(group, NULL);
    json_object *patch = JSON_OF("status.phase", phase);
    json_object *old = json_map(group->object, "status");
    json_object *shown = json_item(json_array(old, "conditions"), 0);
    int64_t running = 0;

    GROUP_PODS_EACH (pod, group)
        running += pod->running;
    json_set_int(patch, "status.running", running);
    json_set_int(patch, "status.succeeded", count.succeeded);
    json_set_int(patch, "status.failed", count.failed);

    bool same = json_text_is(old, "phase", phase) && json_int(old, "running", 0) == running &&
                json_int(old, "succeeded", 0) == count.succeeded &&
                json_int(old, "failed", 0) == count.failed;

    if (condition && !json_text_is(shown, "message", json_text(condition, "message"))) {
        json_set_text(condition, "lastTransitionTime", timestamp_format(group_now(group)).text);
        json_push(json_ensure_array(patch, "status.conditions"), json_hold(condition));
        same = false;
    }
    json_free(condition);
    if (same || !may_write_status(group))
        json_free(patch);
    else
        group_patch(group, true, patch);
}

static void act_coscheduling(struct group *group, const struct gang_status *status)
{
    const char *phase = "Pending";

    if (status->phase == GANG_FINISHED)
        phase = group->outcome.failed ? "Failed" : "Finished";
    else if (status->phase == GANG_RUNNING)
        phase = "Running";
    else if (group_count(group, NULL).active >= count_at(group->object, "spec.minMember", 1))
        phase = "Scheduling";
    write_status(group, phase, NULL);
}

static void act_volcano(struct group *group, const struct gang_status *status)
{
    const char *old = json_text(group->object, "status.phase");
    json_object *condition = NULL;
    const char *phase = "Inqueue";

    if (status->phase == GANG_FINISHED)
        phase = "Completed";
    else if (status->phase == GANG_RUNNING)
        phase = "Running";
    else if (status->phase == GANG_WAITING && !group_serves_a_job(group) &&
             (text_is_empty(old) || text_equal(old, "Pending")))
        phase = "Pending";

    if (status->phase == GANG_WAITING && group->said)
        condition = JSON_OF("type", "Unschedulable", "status", "True", "reason",
                            reason_name(group->reason), "message", group->said);
    else if (status_is_admitted(status))
        condition = JSON_OF("type", "Scheduled", "status", "True", "reason", "Admitted", "message",
                            "muster has admitted the group");
    write_status(group, phase, condition);
}

const struct style coscheduling_style = {
    .kind = &coscheduling_kind,
    .group_name = coscheduling_name,
    .plan = plan_coscheduling,
    .act = act_coscheduling,
    .state_size = sizeof(struct pod_group),
};

const struct style volcano_style = {
    .kind = &volcano_kind,
    .group_name = volcano_name,
    .plan = plan_volcano,
    .act = act_volcano,
    .state_size = sizeof(struct pod_group),
};
