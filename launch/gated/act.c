#include "launch/gated/act.h"
#include "base/atom.h"
#include "base/buffer.h"
#include "base/duration.h"
#include "base/text.h"
#include "launch/gated/evict.h"
#include "launch/gated/interruptions.h"
#include "launch/gated/memory.h"
#include "launch/gated/report.h"
#include "launch/gated/roles.h"
#include "launch/gated/submit.h"
#include "launch/gated/timing.h"
#include "launch/own/gang.h"
#include "net/timestamp.h"
#include "sched/capacity.h"
#include "workload/autoscaling.h"
#include "workload/object.h"
#include "workload/scope.h"

#define POD_PATH "/api/v1/namespaces/%s/pods/%s"
#define RETRY_MS (2 * SECOND_MS)

/* Most groups are incomplete for a moment, which is not worth a write to each of their pods. */
#define SAY_AFTER_MS 500

#define BEYOND_MINIMUM "its group has started, and this pod joins it when there is room and quota"

static void retry_later(struct group *group, const char *what, const struct kube_reply *reply)
{
    struct error err;

    error_set(&err, "cannot %s: %s", what, reply->message);
    if (!kube_reply_is_transient(reply))
        group_complain(group, "FailedWrite", &err);
    group->retry_at = group_now(group) + RETRY_MS;
    timer_await(&group->timer, group->retry_at);
}

static void report_stored_requeue(const struct group *group)
{
    if (group->uid && !group->record.gang.admitted &&
        group->saved_revision == group->record.revision)
        driver_requeue_stored(group->controller->link.driver, group->uid);
}

static void on_patched(void *context, struct kube_reply *reply)
{
    struct group *group = context;

    if (reply->ok)
        group->saved_revision = group->sent_revision;
    if (reply->ok || (reply->status != 409 && !kube_reply_is_transient(reply)))
        group_report_stored(group, group->sent_revision);
    report_stored_requeue(group);
    if (kind_is_job(group->kind) && group->saved_revision != group->record.revision)
        group_wake(group);
    /* After a conflict or a deletion, the watch brings the news. */
    if (reply->ok || reply->status == 409)
        return;
    atom_replace(&group->written_version, NULL);
    if (reply->status == 404 && !group->lacks_status) {
        group->lacks_status = true;
        group_touch(group);
    } else {
        retry_later(group, "update it", reply);
    }
}

static void add_record(const struct group *group, const char *uid, json_object *patch)
{
    job_record_write(&group->record, uid, patch);
    sched_gang_stored(driver_sched(group->controller->link.driver), group->uid,
                      &group->record.gang);
}

static void send_patch(struct group *group, bool of_status, json_object *patch)
{
    struct kube_request request = {
        .method = KUBE_MERGE_PATCH,
        .body = patch,
        .repeatable = true,
        .done = on_patched,
        .context = group,
        .owner = &group->calls,
    };
    char *path = kind_path(group->kind, group->api_version, group->namespace, group->name);

    if (kind_is_job(group->kind)) {
        add_record(group, group->uid, patch);
        group->sent_revision = group->record.revision;
    }
    kube_send(group->controller->link.client, &request, "%s%s", path,
              of_status && !group->lacks_status ? "/status" : "");
    free(path);
}

void group_patch(struct group *group, bool of_status, json_object *patch)
{
    const char *version = json_text(group->object, "metadata.resourceVersion");

    if (group->object_changed || text_equal(version, group->written_version)) {
        json_free(patch);
        return;
    }
    atom_replace(&group->written_version, version);
    json_set_text(patch, "metadata.resourceVersion", version);
    send_patch(group, of_status, patch);
}

/* It names no version, since the job's controller keeps changing that. */
void group_store_record(struct group *group)
{
    if (group->saved_revision != group->record.revision && !kube_calls_pending(&group->calls))
        send_patch(group, false, JSON_OF("metadata.uid", group->uid));
}

/* A group that is only pods has no other place for its record. */
static bool lacks_record(const struct group_pod *pod)
{
    return pod->routed && !kind_is_job(pod->group->kind) &&
           pod->revision != pod->group->record.revision;
}

static void on_pod_written(void *context, struct kube_reply *reply)
{
    struct group_pod *pod = context;

    /* Its revision may be that of another write, which is still under way. */
    if (pod->group && !kind_is_job(pod->group->kind) && !kube_calls_pending(&pod->calls) &&
        (reply->ok || !kube_reply_is_transient(reply)))
        group_report_stored(pod->group, pod->revision);
    if (pod->group && reply->ok && lacks_record(pod))
        group_wake(pod->group);
    if (reply->ok || reply->status == 404 || !pod->group)
        return;
    pod->ungating = pod->ending = false;
    pod->revision = 0;
    retry_later(pod->group, "update one of its pods", reply);
}

/* Any patch takes the record along, so that it seldom needs a write of its own. */
static void pod_write(struct group_pod *pod, enum kube_method method, const char *subresource,
                      enum kube_priority priority, json_object *body)
{
    struct kube_request request = {
        .method = method,
        .priority = priority,
        .body = body,
        .repeatable = true,
        .done = on_pod_written,
        .context = pod,
        .owner = &pod->calls,
    };

    json_set_text(body, method == KUBE_DELETE ? "preconditions.uid" : "metadata.uid",
                  pod->spec.uid);
    if (method != KUBE_DELETE && lacks_record(pod)) {
        add_record(pod->group, pod->spec.uid, body);
        pod->revision = pod->group->record.revision;
    }
    kube_send(pod->group->controller->link.client, &request, POD_PATH "%s", pod->spec.namespace,
              pod->spec.name, subresource);
}

void pod_delete(struct group_pod *pod)
{
    if (pod->ending || !pod_is_active(pod))
        return;
    pod->ending = true;
    pod_write(pod, KUBE_DELETE, "", KUBE_PRIORITY_NORMAL,
              JSON_OF("apiVersion", "v1", "kind", "DeleteOptions"));
}

void pod_end(struct group_pod *pod, json_object *patch)
{
    pod->ending = true;
    pod_write(pod, KUBE_STRATEGIC_PATCH, "/status", KUBE_PRIORITY_NORMAL, patch);
}

void pod_fail(struct group_pod *pod, const char *reason, const char *message)
{
    if (!pod->ending && pod_is_active(pod))
        pod_end(pod, JSON_OF("status.phase", "Failed", "status.reason", reason, "status.message",
                             message));
}

void pod_stop(struct group_pod *pod)
{
    if (pod->ending || !pod_is_active(pod))
        return;

    /* A ResourceQuota on pods with deadlines may have refused it. */
    if (pod->was_told_to_stop) {
        pod_delete(pod);
        return;
    }

    json_object *patch = json_object_new_object();

    json_set_int(patch, "spec.activeDeadlineSeconds", 1);
    pod->ending = pod->was_told_to_stop = true;
    pod_write(pod, KUBE_MERGE_PATCH, "", KUBE_PRIORITY_NORMAL, patch);
}

static void tell_autoscaler(const struct group_pod *pod, const struct gang_status *status,
                            const char *node, json_object *patch)
{
    const struct gated_controller *controller = pod->group->controller;

    if (controller->shared->guards_nodes)
        pod_guard_from_scale_down(patch, pod->object, status);
    if (!status->scale_up_at ||
        !sched_node_is_dedicated(driver_sched(controller->link.driver), node))
        return;
    if (pod->tolerations)
        json_set(patch, "spec.tolerations", json_copy(pod->tolerations));
    pod_consume_scale_up(patch, pod->group->uid, status);
}

void pod_ungate(struct group_pod *pod, const struct gang_status *status, const char *node)
{
    json_object *patch = json_object_new_object();

    tell_autoscaler(pod, status, node, patch);

    json_push(json_ensure_array(patch, "spec.schedulingGates"),
              JSON_OF("name", ADMISSION_GATE, "$patch", "delete"));
    if (pod->group->pins) {
        json_object *terms = pod->terms ? json_copy(pod->terms) : json_object_new_array();

        pin_terms(terms, node);
        json_set(patch, TERMS_PATH, terms);
        json_set_text(patch, "metadata.annotations." PINNED_KEY, node);
        atom_replace(&pod->spec.pinned, node);
    }
    /* This may pass a write that has the record, and the pod must not start without that. */
    if (kube_calls_pending(&pod->calls))
        pod->revision = 0;
    pod->ungating = true;
    pod_write(pod, KUBE_STRATEGIC_PATCH, "", KUBE_PRIORITY_NORMAL, patch);
}

/* Sets the pod's condition Queued, or for a NULL message removes it. */
static void show_reason(struct group_pod *pod, const char *reason, const char *message)
{
    if (text_equal(pod->said, message))
        return;

    json_object *patch = json_object_new_object();
    struct timestamp now = timestamp_format(group_now(pod->group));

    /* A reason that has not left yet must not land after this one. */
    if (!pod->ungating && !pod->ending && kube_calls_pending(&pod->calls) > 0) {
        kube_calls_cancel(&pod->calls);
        pod->revision = 0;
    }
    json_push(json_ensure_array(patch, "status.conditions"),
              message ? JSON_OF("type", "Queued", "status", "True", "reason", reason, "message",
                                message, "lastTransitionTime", now.text)
                      : JSON_OF("type", "Queued", "$patch", "delete"));
    atom_replace(&pod->said, message);
    pod_write(pod, KUBE_STRATEGIC_PATCH, "/status", KUBE_PRIORITY_STATUS, patch);
}

/* A pin cannot be changed, so a pod whose plan has been given up can only make way for another. */
static void check_pin(struct group_pod *pod, const struct gang_status *status, const char *node)
{
    struct group *group = pod->group;
    bool was_refused = status->setback == SETBACK_REPLANNED;
    bool goes_alone = status->phase == GANG_RUNNING || !group->stops_itself ||
                      (was_refused && pod_is_tracked(pod));

    if (!pod->spent && pod->spec.pinned && !pod->spec.node && pod->spec.gang == group->uid &&
        !text_equal(node, pod->spec.pinned)) {
        pod->spent = true;
        group_touch(group);
        /* No pod has run yet, so the whole gang can be planned anew. */
        if (status->phase == GANG_LAUNCHING && !goes_alone) {
            sched_requeue(driver_change(group->controller->link.driver), group->uid,
                          was_refused ? status->setback_text
                                      : "a node that was planned for it can no longer be used",
                          NULL, 0);
            return;
        }
    }
    if (pod->spent && goes_alone)
        pod_evict(pod, false);
}

static bool will_stay(const struct group_pod *pod, bool is_finished)
{
    return is_finished ? !pod->spec.terminating
                       : pod_is_active(pod) && !pod->ending && !pod->eviction;
}

/* Sees to it that so many pods carry the record. Returns how many do, or are about to. */
static size_t store_on(struct group *group, size_t wanted, bool is_finished, bool on_any)
{
    size_t carriers = 0;

    for (int writes = 0; writes < 2; writes++) {
        GROUP_PODS_EACH (pod, group) {
            if (carriers == wanted || !pod->routed || lacks_record(pod) != writes ||
                !(on_any || will_stay(pod, is_finished)))
                continue;
            carriers++;
            /* Two writes to one pod could land in either order. */
            if (writes && !kube_calls_pending(&pod->calls))
                pod_write(pod, KUBE_MERGE_PATCH, "", KUBE_PRIORITY_STATUS,
                          json_object_new_object());
        }
    }
    return carriers;
}

/* For a group whose pods have needed no other patch. While it runs, a second copy outlasts the loss
 * of a pod. */
static void store_on_pods(struct group *group, const struct gang_status *status)
{
    bool is_finished = status->phase == GANG_FINISHED;

    if (!store_on(group, status_is_admitted(status) ? 2 : 1, is_finished, false) && is_finished)
        store_on(group, 1, true, true);
}

/* Such a pod would wait for ever, and hold up a deletion that orphans the job's pods. One that
 * belongs to a part of the job does not, and would be made again. */
static bool blocks_deletion(const struct group_pod *pod)
{
    const struct group *group = pod->group;

    return pod->spec.gated && kind_is_job(group->kind) && object_is_deleting(group->object) &&
           (!kind_has_marks(group->kind) ||
            json_text_is(controller_ref(pod->object), "uid", group->uid));
}

static void act_on_pod(struct group_pod *pod, const struct gang_status *status, bool evicts_all)
{
    struct group *group = pod->group;
    const struct sched *sched = driver_sched(group->controller->link.driver);
    const char *node = sched_pod_node(sched, pod->spec.uid);
    bool admitted = status_is_admitted(status);

    if (blocks_deletion(pod))
        pod_delete(pod);
    check_pin(pod, status, node);
    if (node || status->phase >= GANG_PAUSED)
        show_reason(pod, NULL, NULL);
    else if (status->phase == GANG_RUNNING && pod->spec.index != NO_INDEX)
        show_reason(pod, "BeyondMinimum", BEYOND_MINIMUM);
    else if (!admitted && group->said && !group->say_at && !group->stops_itself)
        show_reason(pod, reason_name(group->reason), group->said);

    if (node && pod->spec.gated && !pod->ungating && !pod->spent && !affinity_holds_back(pod))
        pod_ungate(pod, status, node);
    if (pod->was_member && pod->spec.gang == group->uid && (admitted || evicts_all) &&
        !sched_pod_wanted(sched, pod->spec.uid))
        pod_evict(pod, !admitted);
    if (admitted && pod->was_member && pod->spec.node)
        pod_give_notice(pod, status->evict_at);
}

static void report_wait(struct group *group, const struct gang_status *status)
{
    const char *cause = status->reason == REASON_NOT_READY ? group->not_ready : status->awaited;
    bool is_news = status->reason != group->reason || group->explained != cause;
    struct buffer text = {0};

    if (!is_news || status->reason == REASON_NONE) {
        group->say_at = 0;
        return;
    }
    if (!group->say_at)
        group->say_at = group_now(group) + SAY_AFTER_MS;
    if (!timer_await(&group->timer, group->say_at))
        return;
    group->say_at = 0;
    group->reason = sched_explain(driver_sched(group->controller->link.driver), group->uid, &text);
    atom_replace(&group->said, buffer_text(&text));
    atom_replace(&group->explained, cause);
    group_event(group, false, "Queued", "%s: %s", reason_name(group->reason), group->said);
    group->reason = status->reason;
    buffer_clear(&text);
}

static void report_coming_stop(struct group *group, const struct gang_status *status)
{
    char *news = notice_news(status, &group->stop_reported);

    if (news)
        group_event(group, true, "Notice", "%s", news);
    free(news);
}

static void report(struct group *group, const struct gang_status *status)
{
    bool was_admitted = group->phase == GANG_LAUNCHING || group->phase == GANG_RUNNING;

    if (status->setbacks != group->setbacks && status->setback_text) {
        bool preempted = status->setback == SETBACK_PREEMPTED || status->setback == SETBACK_SHRUNK;
        bool replanned = status->setback == SETBACK_REPLANNED;

        group_event(group, true,
                    preempted   ? "Preempted"
                    : replanned ? "Replanned"
                                : "Requeued",
                    "%s", status->setback_text);
        if (group->record.gang.running && group->has_started && !replanned)
            group_doom(group, status->setback_text);
    }
    group->setbacks = status->setbacks;
    report_coming_stop(group, status);
    if (status->detour && !group->is_warned)
        group_event(group, true, "OtherQueue", "%s", status->detour);
    group->is_warned = status->detour != NULL;
    if (status->phase == GANG_LAUNCHING && !was_admitted)
        group_event(group, false, "Admitted", "Admitted to %s", status->queue);
    if (status->phase == GANG_WAITING) {
        report_wait(group, status);
    } else {
        group->reason = REASON_NONE;
        atom_replace(&group->said, NULL);
    }
    /* What a style plans may depend on the phase. */
    if (status->phase != group->phase)
        group_touch(group);
    group->phase = status->phase;
}

void group_act(struct group *group)
{
    struct gang_status status = group_status(group);

    if (group_note_stranded(group))
        group_touch(group);
    group_blame_nodes(group);
    report(group, &status);
    GROUP_PODS_EACH (pod, group)
        pod->was_member |= status_is_admitted(&status) && pod->spec.index != NO_INDEX;
    if (group_is_known(group))
        group_remember(group, &status);
    report_stored_requeue(group);
    if (group->controller->is_shadow || scope_observes(group->controller->link.scope) ||
        !timer_await(&group->timer, group->retry_at))
        return;

    bool evicts_all = !group->stops_itself || group_evicts_first(group, &status);

    group_enforce_limit(group, &status);
    affinity_order(group);
    GROUP_PODS_EACH (pod, group) {
        if (pod_is_active(pod))
            act_on_pod(pod, &status, evicts_all);
    }
    group_finish_evictions(group, &status);
    group_fail_stranded(group);
    /* A group that is being looked at for the first time may well fit, and then needs no write. */
    if (!kind_is_job(group->kind) && (status.phase != GANG_WAITING || group->said))
        store_on_pods(group, &status);
    if (group->style->act)
        group->style->act(group, &status);
}
