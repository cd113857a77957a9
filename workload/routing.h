/* routing.h - the marks by which a pod or a job is known to be muster's to schedule. The webhook
 * sets them and gated launch reads them. */
#ifndef MUSTER_WORKLOAD_ROUTING_H
#define MUSTER_WORKLOAD_ROUTING_H

#include "gpu/resource.h"
#include "kube/decode/decode.h"

#define ADMISSION_GATE "muster/admission"

/* An annotation: the job is suspended until admission, and not by its owner. */
#define HELD_KEY "muster/held"

#define MULTIKUEUE_MANAGER "kueue.x-k8s.io/multikueue"
#define QUEUE_LABEL "muster/queue"
#define KUEUE_QUEUE_LABEL "kueue.x-k8s.io/queue-name"
#define COSCHEDULING_LABEL "scheduling.x-k8s.io/pod-group"
#define VOLCANO_QUEUE_KEY "scheduling.volcano.sh/queue-name"
#define VOLCANO_MINIMUM_KEY "scheduling.volcano.sh/group-min-member"

/* The strings must outlive whatever is given this. */
struct routing {
    const char *scheduler_name;
    const char *aliases;         /* further scheduler names, joined by commas; may be NULL */
    const char *member_resource; /* see mark_member(); may be NULL */
    bool gpu_pods;               /* route every pod that asks for a GPU */
};

bool routing_has_scheduler(const struct routing *routing, const char *name);

/* The label, or else the annotation. */
const char *mark_of(json_object *object, const char *key);

bool names_a_queue(json_object *object);

/* The rest take a pod or a template. */
bool pod_is_gated(json_object *pod);
bool pod_uses_gpus(json_object *pod);

/* Whether a pod is for muster's scheduler: it names it, or has a mark that no other reads. System
 * pods never are. */
bool routing_wants_pod(const struct routing *routing, json_object *pod);

/* Gives a pod or template a limit of 0 of `resource`, which may be NULL. That costs nothing, but
 * has kube-scheduler call an extender whose managedResources list it. */
void mark_member(json_object *pod, const char *resource);

/* Gives it muster's scheduler and gate. */
void routing_take(const struct routing *routing, json_object *pod);

/* pod_uses_gpus() for an admission request, in CEL. */
#define USES_GPUS_CEL                                                               \
    "(object.spec.containers + object.spec.?initContainers.orValue([])).exists(c, " \
    "c.?resources.?limits.orValue({}).exists(r, " GPU_NAME_IS_ROUTED_CEL "))"

#endif
