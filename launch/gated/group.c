#include "launch/gated/group.h"

#include "base/atom.h"
#include "base/log.h"
#include "base/text.h"
#include "kinds/table.h"
#include "kube/recorder.h"
#include "launch/gated/priority.h"
#include "launch/gated/replicas/parent.h"
#include "launch/gated/roles.h"
#include "sched/inspect.h"
#include "workload/scope.h"

void group_wake(struct group *group)
{
    list_append(&group->controller->due, &group->in_due);
    task_schedule(&group->controller->task);
}

static void gang_changed(struct gang_owner *owner)
{
    group_wake(CONTAINER_OF(owner, struct group, owner));
}

static void on_timer(void *context)
{
    group_touch(context);
}

const struct style *style_of_kind(const struct kind *kind)
{
    if (kind_is_job(kind))
        return &job_style;
    if (kind == native_group_style.kind)
        return &native_group_style;
    return kind == volcano_style.kind ? &volcano_style : &coscheduling_style;
}

struct group *group_create(struct gated_controller *controller, const struct style *style,
                           const struct kind *kind, const char *namespace, const char *name)
{
    struct group *group = xcalloc(1, sizeof(*group));

    group->owner = (struct gang_owner){gang_changed, &group_workload_class};
    group->controller = controller;
    group->style = style;
    group->kind = kind;
    group->api_version = kind->versions[0];
    group->namespace = atom_get(namespace);
    group->name = atom_get(name);
    group->state = style->state_size ? xcalloc(1, style->state_size) : NULL;
    group->class_check = (struct class_check){.client = &group_class_client, .owner = group};
    timer_init(&group->timer, controller->loop, on_timer, group);
    list_append(&controller->groups, &group->in_all);
    return group;
}

struct group *group_find(struct gated_controller *controller, const struct style *style,
                         const struct kind *kind, const char *namespace, const char *name, bool add)
{
    char *key = xasprintf("%p/%p/%s/%s", (const void *)style, (const void *)kind, namespace, name);
    struct group *group = strmap_get(&controller->by_key, key);

    if (!group && add) {
        group = group_create(controller, style, kind, namespace, name);
        group->key = atom_get(key);
        strmap_put(&controller->by_key, key, group);
    }
    free(key);
    return group;
}

void group_take_object(struct group *group, json_object *object)
{
    json_free(group->object);
    group->object = json_hold(object);
    group->api_version = kind_version_of(group->kind, object);
    group->object_changed = true;
    group_touch(group);
}

void group_close(struct group *group)
{
    if (group->key)
        strmap_remove(&group->controller->by_key, group->key);
    atom_replace(&group->key, NULL);
}

void group_destroy(struct group *group)
{
    if (group->style->clear)
        group->style->clear(group);
    replica_destroy(group->replica);
    group_close(group);
    ATOMS_RELEASE(group->namespace, group->name, group->uid, group->said, group->not_ready,
                  group->explained, group->complaint, group->written_version);
    roles_forget(group);
    job_request_clear(&group->request);
    class_check_clear(&group->class_check);
    strmap_clear(&group->pods, NULL);
    startup_clear(&group->startup);
    job_record_clear(&group->record);
    json_free(group->object);
    kube_calls_cancel(&group->calls);
    list_remove(&group->in_all);
    list_remove(&group->in_stale);
    list_remove(&group->in_due);
    timer_stop(&group->timer);
    free(group->state);
    free(group);
}

bool group_serves_a_job(const struct group *group)
{
    json_object *owner = controller_ref(group->object);

    return owner && group->style != &job_style && strmap_len(&group->pods) == 0 &&
           group_find(group->controller, &job_style, kind_of(owner), group->namespace,
                      json_text_or_empty(owner, "name"), false);
}

int64_t group_now(const struct group *group)
{
    return loop_now(group->controller->loop);
}

void group_forget_gang(struct group *group)
{
    atom_replace(&group->uid, NULL);
    job_record_clear(&group->record);
    group->record = (struct job_record){0};
    group->phase = GANG_WAITING;
}

void group_touch(struct group *group)
{
    if (group->is_proposal)
        return;
    list_append(&group->controller->stale, &group->in_stale);
    task_schedule(&group->controller->task);
}

struct gang_status group_status(const struct group *group)
{
    struct gang_status status = {0};

    sched_gang_status(driver_sched(group->controller->link.driver), group->uid, &status);
    return status;
}

bool group_is_known(const struct group *group)
{
    struct gang_view view;

    return sched_gang_view(driver_sched(group->controller->link.driver), group->uid, &view) &&
           view.known;
}

bool group_is_admitted(const struct group *group)
{
    struct gang_status status = group_status(group);

    return status_is_admitted(&status);
}

/* A group with no object of its own reports on its oldest pod. */
void group_event(const struct group *group, bool warning, const char *reason, const char *format,
                 ...)
{
    const struct cluster_link *link = &group->controller->link;
    const struct group_pod *pod = group->object ? NULL : group_first_pod(group);
    struct event event = {
        .api_version = pod ? "v1" : group->api_version,
        .kind = pod ? "Pod" : group->kind->name,
        .object = object_ref_of(pod ? pod->object : group->object),
        .warning = warning,
        .reason = reason,
    };

    DECLARE_FORMATTED(text, format);
    if (scope_observes(link->scope))
        log_info("observing: %s %s/%s: %s: %s", group->kind->name, group->namespace, group->name,
                 reason, text);
    else if (*event.object.uid)
        recorder_emit(link->recorder, &event, "%s", text);
    free(text);
}

bool group_complain(struct group *group, const char *reason, const struct error *err)
{
    if (!text_equal(group->complaint, err->text))
        group_event(group, true, reason, "%s", err->text);
    atom_replace(&group->complaint, err->text);
    return false;
}
