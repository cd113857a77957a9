/* yunikorn.c - an application with task groups. Where YuniKorn would place a placeholder pod for
 * each member, muster holds room for all of them at once, and binds the real pods as they come. */
#include <inttypes.h>

#include "base/atom.h"
#include "kinds/table.h"
#include "launch/gated/act.h"
#include "launch/gated/memory.h"
#include "launch/gated/roles.h"
#include "launch/gated/styles/task_groups.h"
#include "launch/gated/submit.h"
#include "sched/view.h"
#include "workload/place.h"

#define TIMEOUT_REASON "ResourceReservationTimeout"

/* From the first pod that declares task groups, until no pod lives. */
struct application {
    bool declared;
    struct task_groups groups;
    int64_t partly_fits_since; /* 0 until it is seen to wait with room for some of its members */
};

static const char *group_name(json_object *pod)
{
    const char *id = mark_of(pod, "yunikorn.apache.org/app-id");

    if (!annotation_of(pod, TASK_GROUPS_KEY) && !annotation_of(pod, TASK_GROUP_NAME_KEY))
        return NULL;
    id = id ? id : label_of(pod, "applicationId");
    id = id ? id : label_of(pod, "spark-app-selector");
    id = id ? id : json_text(controller_ref(pod), "name");
    return id ? id : "autogen";
}

static void clear(struct group *group)
{
    struct application *app = group->state;

    task_groups_clear(&app->groups);
    *app = (struct application){0};
    group->record.closed = group->record.timed_out = false;
    role_sizes_clear(&group->record.arrived);
}

/* The first pod's word stands. One that says otherwise is reported, and still joins. */
static void read_declarations(struct group *group)
{
    struct application *app = group->state;
    const struct group_pod *first = NULL;
    struct error err;

    GROUP_PODS_EACH (pod, group) {
        const char *set = annotation_of(pod->object, TASK_GROUP_NAME_KEY);

        atom_replace(&pod->set, set ? set : DEFAULT_SET);
        if (!pod_is_active(pod) || !annotation_of(pod->object, TASK_GROUPS_KEY))
            continue;
        first = first ? first : pod;
        if (!app->declared &&
            !task_groups_read(&app->groups, pod->object, group->namespace, &err)) {
            error_wrap(&err, "its pods are scheduled one by one");
            group_complain(group, "InvalidGroup", &err);
        }
        app->declared = true;
        if (!pod->counted && !(pods_agree(first, pod, TASK_GROUPS_KEY, &err) &&
                               pods_agree(first, pod, "yunikorn.apache.org/queue", &err) &&
                               pods_agree(first, pod, "queue", &err)))
            group_complain(group, "InvalidGroup", &err);
    }
}

static void count_arrivals(struct group *group)
{
    struct application *app = group->state;

    GROUP_PODS_EACH (pod, group) {
        if (pod->counted || !app->declared || !pod_is_active(pod))
            continue;
        pod->counted = true;
        VEC_EACH (task, &app->groups)
            task->filled += task->name == pod->set && task->filled < task->members;
    }
    /* Pods that came before a restart may have gone since. */
    VEC_EACH (task, &app->groups) {
        uint32_t recorded = MIN(role_sizes_get(&group->record.arrived, task->name), task->members);

        task->filled = MAX(task->filled, recorded);
        if (task->filled > recorded)
            group_save_record(group);
        role_sizes_set(&group->record.arrived, task->name, task->filled);
    }
}

static uint32_t missing_pods(const struct application *app)
{
    uint32_t missing = 0;

    VEC_EACH (task, &app->groups)
        missing += task->members - task->filled;
    return missing;
}

static void check_release(struct group *group)
{
    struct application *app = group->state;
    struct gang_status status = group_status(group);

    if (group->record.closed || !status_is_admitted(&status) || missing_pods(app) == 0 ||
        !timer_await(&group->timer, status.admitted_at + app->groups.timeout_ms))
        return;
    group_stop_expecting(group);
    group_event(group, true, "IncompleteGroup",
                "%" PRIu32 " of its pods did not come in time, and their room is released",
                missing_pods(app));
}

static bool plan(struct group *group, struct gang_spec *gang, struct error *why)
{
    struct application *app = group->state;

    if (group_count(group, NULL).live == 0)
        clear(group);
    read_declarations(group);
    count_arrivals(group);
    check_release(group);

    bool ready = plan_pods(group, group_first_pod(group)->object, gang, why);

    for (size_t i = 0; !group->record.timed_out && i < app->groups.len; i++) {
        const struct task_group *task = &app->groups.items[i];

        roles_require(group, task->name, task->members);
        roles_expect(group, task->name, task->shape,
                     group->record.closed ? 0 : task->members - task->filled);
    }
    roles_require(group, NULL, 1);
    if (group->record.timed_out && app->groups.hard)
        return error_set(why, "its task groups did not fit in time, and its style is Hard");
    return ready;
}

/* YuniKorn's clock starts with the first placeholder, so it stands still in a full queue. */
static bool one_member_fits(const struct group *group)
{
    const struct group_pod *pod = group_first_pod(group);
    struct role_spec role = {.name = pod->set, .count = 1, .required = 1, .shape = pod->shape};
    struct gang_spec gang = {.roles = &role, .role_count = 1, .never_preempts = true};
    struct what_if result = {0};

    gang_from_group(group, &gang);
    sched_what_if(driver_sched(group->controller->link.driver), &gang, &result);

    bool fits = result.outlook == OUTLOOK_STARTS || result.reason == REASON_RESERVED;

    what_if_clear(&result);
    return fits;
}

static void watch_wait(struct group *group, const struct gang_status *status)
{
    struct application *app = group->state;
    const struct group_pod *first = group_first_pod(group);

    if (status->phase != GANG_WAITING || app->groups.len == 0 || group->record.timed_out ||
        (first && pods_are_paused(first->object))) {
        app->partly_fits_since = 0;
        return;
    }
    if (!app->partly_fits_since && group->said && one_member_fits(group))
        app->partly_fits_since = group_now(group);
    if (!app->partly_fits_since ||
        !timer_await(&group->timer, app->partly_fits_since + app->groups.timeout_ms))
        return;
    group->record.timed_out = true;
    group_save_record(group);
    group_event(group, true, TIMEOUT_REASON, "its task groups did not fit in time, so %s: %s",
                app->groups.hard ? "its pods fail" : "its pods are scheduled one by one",
                group->said ? group->said : "");
    group_touch(group);
}

static void act(struct group *group, const struct gang_status *status)
{
    const struct application *app = group->state;

    watch_wait(group, status);
    GROUP_PODS_EACH (pod, group) {
        if (group->record.timed_out && app->groups.hard && !pod->spec.node)
            pod_fail(pod, TIMEOUT_REASON, "its task groups did not fit in time");
    }
}

const struct style yunikorn_style = {
    .kind = &task_groups_kind,
    .group_name = group_name,
    .plan = plan,
    .act = act,
    .clear = clear,
    .state_size = sizeof(struct application),
};
