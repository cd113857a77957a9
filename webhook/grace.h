/* grace.h - keeps grace periods within `preemption.max-grace`. A kubelet does not shorten one that
 * has begun, so a long one would keep GPUs from the queue that they are guaranteed to. */
#ifndef MUSTER_WEBHOOK_GRACE_H
#define MUSTER_WEBHOOK_GRACE_H

#include "webhook/review.h"

struct kind;
struct names;

/* Until the queues are known, none of the three limits anything. */

/* For a routed pod that no queued job accounts for. The pod must have its stamp. */
void grace_cap_pod(const struct review_policy *review, const char *namespace, json_object *pod,
                   struct names *warnings);

/* For the gated templates of a job. `old` is the job before an update, or NULL. */
void grace_cap_job(const struct review_policy *review, const char *namespace,
                   const struct kind *kind, json_object *job, json_object *old,
                   struct names *warnings);

/* For a request to delete or to evict a pod, which may name a grace period of its own. It
 * passes unless its `oldObject` is a pod that could be evicted. */
bool grace_guard_deletion(const struct review_policy *review, json_object *request,
                          struct error *err);

#endif
