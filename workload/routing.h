/* routing.h - the marks by which a pod or a job is known to be muster's to schedule. The webhook
 * sets them and gated launch reads them. */
#ifndef MUSTER_WORKLOAD_ROUTING_H
#define MUSTER_WORKLOAD_ROUTING_H

#include "gpu/resource.h"
#include "kube/decode/decode.h"

#define ADMISSION_GATE "muster/admission"

/* The variable by which NVIDIA's container runtime gives GPUs to a container. */
#define VISIBLE_DEVICES "NVIDIA_VISIBLE_DEVICES"

/* An annotation: the job is suspended until admission, and not by its owner. */
#define HELD_KEY "muster/held"

/* Annotations that the webhook gives a pod as it is created, and that nobody may change. The first:
 * no job's controller made it, so it is no job's member, whatever owner it names. The second: it is
 * muster's only because it asks for an accelerator. */
#define STANDALONE_KEY "muster/standalone"
#define BY_DEFAULT_KEY "muster/routed-by-default"

/* "true" on a parent or its template: its replicas start together. */
#define GANG_ANNOTATION "muster/gang"

#define MULTIKUEUE_MANAGER "kueue.x-k8s.io/multikueue"
#define QUEUE_LABEL "muster/queue"
#define KUEUE_QUEUE_LABEL "kueue.x-k8s.io/queue-name"
#define COSCHEDULING_LABEL "scheduling.x-k8s.io/pod-group"
#define VOLCANO_QUEUE_KEY "scheduling.volcano.sh/queue-name"
#define VOLCANO_MINIMUM_KEY "scheduling.volcano.sh/group-min-member"

#define TERMS_PATH \
    "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"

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

/* Whether it names a queue or muster's scheduler, or has a mark that no other scheduler reads. */
bool routing_is_asked_for(const struct routing *routing, json_object *pod);

/* Whether it is for muster's scheduler. Nothing in a pod exempts it, since its submitter writes
 * all of that: webhook/conditions.c has the exemptions. */
bool routing_wants_pod(const struct routing *routing, json_object *pod);

/* Gives a pod or template a limit of 0 of `resource`, which may be NULL. That costs nothing, but
 * has kube-scheduler call an extender whose managedResources list it. */
void mark_member(json_object *pod, const char *resource);

/* Gives it muster's scheduler and gate. A node that it names becomes its node affinity. */
void routing_take(const struct routing *routing, json_object *pod);

#endif
