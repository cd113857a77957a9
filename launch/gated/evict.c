#include "launch/gated/evict.h"

#include "base/text.h"
#include "kube/decode/decode.h"
#include "launch/eviction.h"
#include "launch/gated/act.h"

/* An annotation: "gang" or "member". */
#define EVICTED_KEY "muster/evicted"
#define TRACKING_FINALIZER "batch.kubernetes.io/job-tracking"

/* A pod that cannot be marked must still make way. */
static void on_marked(void *context, struct kube_reply *reply)
{
    struct group_pod *pod = context;

    pod->eviction = !reply->ok && kube_reply_is_transient(reply) ? EVICTION_NONE : EVICTION_MARKED;
    if (pod->group)
        group_wake(pod->group);
}

static void on_evicted(void *context, struct kube_reply *reply)
{
    struct group_pod *pod = context;
    struct group *group = pod->group;

    if (reply->ok || reply->status == 404 || !group)
        return;
    if (!pod->protected)
        group_event(group, true, "EvictionDelayed", "%s: %s", pod->spec.name, reply->message);
    pod->protected = true;
    pod->ending = false;
    group->retry_at = group_now(group) + EVICT_AGAIN_MS;
    timer_await(&group->timer, group->retry_at);
}

/* Only a pod that runs and has been preempted is evicted. */
static void remove_pod(struct group_pod *pod, int64_t evict_by)
{
    if (!evict_by || !pod->spec.node) {
        pod_delete(pod);
    } else if (!pod->ending && pod_is_active(pod)) {
        pod->ending = true;
        pod->evict_by = pod->evict_by ? pod->evict_by : evict_by;
        victim_remove(pod->group->controller->link.client,
                      &(struct victim){pod->spec.namespace, pod->spec.name, pod->spec.uid,
                                       pod->grace, pod->evict_by, pod->protected},
                      (struct kube_request){
                          .done = on_evicted, .context = pod, .owner = &pod->eviction_calls});
    }
}

static void on_notified(void *context, struct kube_reply *reply)
{
    struct group_pod *pod = context;

    pod_notice_sent(&pod->notice, reply, pod->group ? group_now(pod->group) : 0);
    if (pod->group)
        group_wake(pod->group);
}

void pod_give_notice(struct group_pod *pod, int64_t evict_at)
{
    if (!pod_notice_is_stale(&pod->notice, evict_at) || pod->eviction || pod->ending ||
        !timer_await(&pod->group->timer, pod->notice.retry_at))
        return;
    kube_send(
        pod->group->controller->link.client,
        &(struct kube_request){.method = KUBE_MERGE_PATCH,
                               .body = pod_notice_patch(&pod->notice, pod->spec.uid, evict_at),
                               .repeatable = true,
                               .done = on_notified,
                               .context = pod,
                               .owner = &pod->eviction_calls},
        "/api/v1/namespaces/%s/pods/%s", pod->spec.namespace, pod->spec.name);
}

bool pod_is_tracked(const struct group_pod *pod)
{
    return json_find(json_array(pod->object, "metadata.finalizers"), "", TRACKING_FINALIZER) !=
           NULL;
}

bool group_evicts_first(const struct group *group, const struct gang_status *status)
{
    const struct sched *sched = driver_sched(group->controller->link.driver);
    bool needs_care = false;

    if (!status->evict_by || status_is_admitted(status) || group->is_stopping)
        return false;
    GROUP_PODS_EACH (pod, group) {
        if (!pod_is_active(pod) || !pod->spec.node)
            continue;
        /* Any other controller would count the pod's end against its job. */
        if (!pod->eviction && !pod_is_tracked(pod))
            return false;
        needs_care |= pod->eviction || pod->grace > status->max_grace ||
                      sched_pod_has_budget(sched, pod->spec.uid);
    }
    return needs_care;
}

void pod_evict(struct group_pod *pod, bool with_gang)
{

    if (pod->eviction || pod->ending)
        return;
    if (!pod_is_tracked(pod) &&
        (!pod->spec.node || !with_gang || strmap_len(&pod->group->pods) == 1)) {
        pod->eviction = EVICTION_MARKED;
        return;
    }

    json_object *patch = JSON_OF("metadata.uid", pod->spec.uid);

    json_set_text(patch, "metadata.annotations." EVICTED_KEY, with_gang ? "gang" : "member");

    if (pod_is_tracked(pod))
        json_push_text(json_ensure_array(patch, "metadata.$deleteFromPrimitiveList/finalizers"),
                       TRACKING_FINALIZER);
    pod->eviction = EVICTION_MARKING;
    kube_send(pod->group->controller->link.client,
              &(struct kube_request){.method = KUBE_STRATEGIC_PATCH,
                                     .body = patch,
                                     .repeatable = true,
                                     .done = on_marked,
                                     .context = pod,
                                     .owner = &pod->eviction_calls},
              "/api/v1/namespaces/%s/pods/%s", pod->spec.namespace, pod->spec.name);
}

void group_finish_evictions(struct group *group, const struct gang_status *status)
{
    GROUP_PODS_EACH (pod, group) {
        if (pod->eviction == EVICTION_MARKING)
            return;
    }
    GROUP_PODS_EACH (pod, group) {
        if (pod->eviction)
            remove_pod(pod, status->evict_by);
    }
}

void pod_recall_eviction(struct group_pod *pod, json_object *object)
{
    const char *mark = annotation_of(object, EVICTED_KEY);

    pod->eviction = mark ? EVICTION_MARKED : EVICTION_NONE;
    pod->spent = text_equal(mark, "member");
}
