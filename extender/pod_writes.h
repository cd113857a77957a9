/* pod_writes.h - what the extender writes to pods. Each write names the pod's UID, so that it
 * cannot hit a later pod of the same name. */
#ifndef MUSTER_EXTENDER_POD_WRITES_H
#define MUSTER_EXTENDER_POD_WRITES_H

#include "kube/watch/informer.h"
#include "sched/sched.h"

struct pod_writes;

#define BOUND_ANNOTATION "muster/bound"
#define WOKEN_ANNOTATION "muster/woken-at"

/* `message` is NULL on success. */
typedef void bind_callback(void *context, const char *uid, const char *node,
                           enum bind_result result, const char *message);

struct pod_writes *pod_writes_create(struct kube_client *client, bind_callback *done,
                                     void *context);
void pod_writes_destroy(struct pod_writes *writes);

/* Creates the Binding, and reads the pod back if the reply leaves doubt. While one is under way for
 * the pod, its result serves for this one too. */
void pod_writes_bind(struct pod_writes *writes, const struct object_ref *pod, const char *node);

/* Changes an annotation, which makes kube-scheduler try the pod again. */
void pod_writes_wake(struct pod_writes *writes, const struct object_ref *pod);

/* Sets PodScheduled back to True. A bind call that fails just as its pod is bound leaves it False,
 * and kube-scheduler does not repair that. */
void pod_writes_mark_scheduled(struct pod_writes *writes, const struct object_ref *pod);

#endif
