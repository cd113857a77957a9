/* mirror.h - watches all that placement depends on, and keeps the core told: nodes, pods,
 * namespaces, ResourceQuotas, volumes, devices and PriorityClasses. Others share its one pod watch.
 */
#ifndef MUSTER_KUBE_MIRROR_MIRROR_H
#define MUSTER_KUBE_MIRROR_MIRROR_H

#include "kube/watch/informer.h"
#include "sched/specs.h"

struct driver;
struct error;
struct mirror;
struct recorder;

/* Holds the driver until every list is in. */
struct mirror *mirror_create(struct kube_client *client, struct driver *driver);

/* Objects that cannot be read whole get an event, besides the line in the log. */
void mirror_report_to(struct mirror *mirror, struct recorder *recorder);

/* Accepts NULL. */
void mirror_destroy(struct mirror *mirror);

bool mirror_is_synced(const struct mirror *mirror);

/* Why some list or watch is failing, or NULL. */
const char *mirror_problem(const struct mirror *mirror);

/* Any callback may be NULL. JSON is lent for the call; pods and nodes are pruned as in parse.h. */
struct mirror_listener {
    /* Called before each pod goes to the core, and for pods that the extender is asked about, so
     * it must change nothing. For a member of one of its gangs it sets `gang`, `role`, `index` and
     * `attempt`, with strings that last as long as `pod`, and may change `state`, which starts as
     * the pod's phase says. All else but `shape` is filled in already. */
    void (*identify)(void *context, json_object *pod, struct pod_spec *spec);

    /* The core has been told of a pod that some listener knows as a member. */
    void (*member_changed)(void *context, json_object *pod, const struct pod_spec *spec);

    /* Both follow the core being told. See struct informer_spec. */
    void (*pod_changed)(void *context, json_object *pod);
    void (*pod_deleted)(void *context, const struct object_ref *ref);

    /* After the core has been told. `node` is NULL when it has been deleted. */
    void (*node_changed)(void *context, const char *name, json_object *node);

    /* Only once synced: shapes with claims, of volumes or of devices, may differ now. A NULL
     * namespace means all. With a `source`, only those that name that ResourceClaim or template. */
    void (*claims_changed)(void *context, const char *namespace, const char *source);

    /* After the core has been told. `claim` is NULL when it has been deleted. */
    void (*device_claim_changed)(void *context, const struct object_ref *ref, json_object *claim);

    /* Only once synced: a PriorityClass has come or gone. */
    void (*priorities_changed)(void *context);

    /* Once, when every list is in, and before the mirror releases the driver. */
    void (*synced)(void *context);
    void *context;
};

/* Copies `listener`. Call it before the loop next turns, or pods will be missed. */
void mirror_listen(struct mirror *mirror, const struct mirror_listener *listener);

/* Reports a pod from the reply to its creation, as if the watch had shown it, listeners included.
 * Does nothing if the watch has been quicker, even with its deletion. If a new list may have
 * skipped the pod, the mirror looks it up, and reports it deleted if it is gone. */
void mirror_pod_created(struct mirror *mirror, json_object *pod);

/* Tells the core of the pod again, for when `identify` would now answer differently. */
void mirror_put_pod(struct mirror *mirror, json_object *pod);

/* Lists the pods again, and reports each as if it had changed. */
void mirror_replay_pods(struct mirror *mirror);

/* The whole shape of a pod, a dry-run reply or a template, with its bound volumes' node affinity.
 * Returns NULL, with an error naming a field under "spec", if a value is invalid. The caller calls
 * shape_release(). */
const struct pod_shape *mirror_shape(const struct mirror *mirror, json_object *pod,
                                     const char *namespace, struct error *err);

/* The shape that a decoded pod has in common with others from its template: its own, without the
 * names of its ephemeral claims. The caller releases it. */
const struct pod_shape *mirror_shape_of_peers(const struct mirror *mirror, json_object *pod,
                                              const struct pod_spec *spec);

/* The error names a claim or a template that the shape needs and that does not exist. */
bool mirror_has_claims(const struct mirror *mirror, const struct pod_shape *shape,
                       struct error *err);

bool mirror_has_volume_claim(const struct mirror *mirror, const char *namespace, const char *name);

/* A pod as the core would be told of it. It borrows from the JSON, and must not move. */
struct decoded_pod {
    struct pod_spec spec;
    struct labels labels;
    bool has_claims; /* on devices while unbound, or on volumes while unbound or being deleted */
};

/* Call decoded_pod_clear() afterwards, whatever the result. */
bool mirror_decode_pod(const struct mirror *mirror, json_object *pod, struct decoded_pod *decoded,
                       struct error *err);
void decoded_pod_clear(struct decoded_pod *decoded);

struct priority_class {
    int32_t value;
    bool never_preempts;
    bool last_victim; /* annotated yunikorn.apache.org/allow-preemption: "false" */
    bool is_default;
};

/* NULL if there is none. A NULL name finds the cluster's default. Valid within this loop turn. */
const struct priority_class *mirror_priority_class(const struct mirror *mirror, const char *name);

#endif
