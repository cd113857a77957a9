/* grace.h - keeps grace periods within `preemption.max-grace`. A kubelet does not shorten one that
 * has begun, so a long one would keep GPUs from the queue that they are guaranteed to. */
#ifndef MUSTER_WEBHOOK_GRACE_H
#define MUSTER_WEBHOOK_GRACE_H

#include "net/json.h"

struct kind;
struct names;
struct queue_config;

/* All three accept a NULL config, which limits nothing. */

/* For a routed pod that no job's controller is making. The pod must have its stamp. */
void grace_cap_pod(const struct queue_config *config, const char *namespace, json_object *pod,
                   struct names *warnings);

/* For the gated templates of a job. `old` is the job before an update, or NULL. */
void grace_cap_job(const struct queue_config *config, const char *namespace,
                   const struct kind *kind, json_object *job, json_object *old,
                   struct names *warnings);

/* For a request to delete or to evict a pod, which may name a grace period of its own. */
bool grace_guard_deletion(const struct queue_config *config, json_object *request,
                          struct error *err);

#endif
