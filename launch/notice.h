/* notice.h - shows a job's pods when they are to be stopped.
 *
 * The annotation is all the state there is. Each pod is brought into line with what the core says,
 * so a restart or an eviction that is called off needs no step of its own. */
#ifndef MUSTER_LAUNCH_NOTICE_H
#define MUSTER_LAUNCH_NOTICE_H

#include "kube/client/client.h"

#define EVICT_AT_KEY "muster/evict-at"
#define NOTICE_AGAIN_MS 2000

struct gang_status;

/* A zeroed struct is for a pod that has none. */
struct pod_notice {
    int64_t shown; /* in whole seconds, as the pod has it or is about to; -1 if that is not known */
    int64_t retry_at;
    bool is_sending; /* two writes to one pod could land in either order */
};

/* For a pod that is seen for the first time. */
void pod_notice_read(struct pod_notice *notice, json_object *pod);

static inline bool pod_notice_is_stale(const struct pod_notice *notice, int64_t evict_at)
{
    return notice->shown != evict_at / 1000 && !notice->is_sending;
}

/* The merge patch that sets the annotation, or with 0 removes it. The caller sends it, and passes
 * the reply to pod_notice_sent(). */
json_object *pod_notice_patch(struct pod_notice *notice, const char *uid, int64_t evict_at);
void pod_notice_sent(struct pod_notice *notice, const struct kube_reply *reply, int64_t now);

/* The text of an event if the gang's coming stop is news since `*reported`, which it updates; else
 * NULL. The caller frees it. */
char *notice_news(const struct gang_status *status, int64_t *reported);

#endif
