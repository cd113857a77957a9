#include "launch/notice.h"

#include "base/duration.h"
#include "kube/decode/decode.h"
#include "net/timestamp.h"
#include "sched/sched.h"

void pod_notice_read(struct pod_notice *notice, json_object *pod)
{
    const char *text = annotation_of(pod, EVICT_AT_KEY);

    *notice =
        (struct pod_notice){.shown = text ? timestamp_parse(text, -SECOND_MS) / SECOND_MS : 0};
}

json_object *pod_notice_patch(struct pod_notice *notice, const char *uid, int64_t evict_at)
{
    json_object *patch = JSON_OF("metadata.uid", uid);
    json_object *time = evict_at ? json_object_new_string(timestamp_format(evict_at).text) : NULL;

    json_object_object_add(json_ensure_map(patch, "metadata.annotations"), EVICT_AT_KEY, time);
    notice->shown = evict_at / SECOND_MS;
    notice->is_sending = true;
    return patch;
}

/* After 404 or 409 the pod is gone, and the watch is about to say so. */
void pod_notice_sent(struct pod_notice *notice, const struct kube_reply *reply, int64_t now)
{
    notice->is_sending = false;
    if (reply->ok || reply->status == 404 || reply->status == 409)
        return;
    notice->shown = -1;
    notice->retry_at = now + NOTICE_AGAIN_MS;
}

char *notice_news(const struct gang_status *status, int64_t *reported)
{
    int64_t stop = status->evict_at ? status->evict_at : status->deferred_until;
    bool is_news = stop && stop != *reported;

    *reported = stop;
    if (!is_news)
        return NULL;
    if (stop != status->deferred_until)
        return xasprintf("Its run-time limit ends it at %s", timestamp_format(stop).text);
    return xasprintf("It is evicted at %s, or once it reports a checkpoint: %s",
                     timestamp_format(stop).text,
                     status->deferred_text ? status->deferred_text : "");
}
