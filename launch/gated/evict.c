#include "launch/gated/evict.h"

#include "base/text.h"
#include "kube/decode/decode.h"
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

void pod_evict(struct group_pod *pod, bool with_gang)
{
    bool is_tracked =
        json_find(json_array(pod->object, "metadata.finalizers"), "", TRACKING_FINALIZER) != NULL;

    if (pod->eviction || pod->ending)
        return;
    if (!is_tracked && (!pod->spec.node || !with_gang || strmap_len(&pod->group->pods) == 1)) {
        pod_delete(pod);
        return;
    }

    json_object *patch = JSON_OF("metadata.uid", pod->spec.uid);

    json_set_text(patch, "metadata.annotations." EVICTED_KEY, with_gang ? "gang" : "member");

    if (is_tracked)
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

void group_finish_evictions(struct group *group)
{
    GROUP_PODS_EACH (pod, group) {
        if (pod->eviction == EVICTION_MARKING)
            return;
    }
    GROUP_PODS_EACH (pod, group) {
        if (pod->eviction)
            pod_delete(pod);
    }
}

void pod_recall_eviction(struct group_pod *pod, json_object *object)
{
    const char *mark = annotation_of(object, EVICTED_KEY);

    pod->eviction = mark ? EVICTION_MARKED : EVICTION_NONE;
    pod->spent = text_equal(mark, "member");
}
