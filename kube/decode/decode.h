/* decode.h - API objects as the core's structs. Each function fills a zeroed struct, which the
 * caller clears whatever the result. An error names the field, starting from the value given. */
#ifndef MUSTER_KUBE_DECODE_DECODE_H
#define MUSTER_KUBE_DECODE_DECODE_H

#include "net/json.h"
#include "queue/resource_quota.h"
#include "sched/specs.h"

struct error;

/* Both give NULL for an empty value. */
const char *label_of(json_object *object, const char *key);
const char *annotation_of(json_object *object, const char *key);

/* The entry of ownerReferences that is the controller, or NULL. */
json_object *controller_ref(json_object *object);

/* The text at `path` as an atom for the caller to release, or NULL if it is absent or empty. */
const char *decode_atom(json_object *root, const char *path);

/* Accepts text, a bare number, or null for 0. Refuses a negative value. */
bool decode_quantity(json_object *value, quantity *amount, struct error *err);

/* A map of resource names to quantities. */
bool decode_resources(json_object *map, struct resources *resources, struct error *err);

void decode_labels(json_object *map, struct labels *labels);

/* Adds what a LabelSelector requires. NULL matches nothing, as in Kubernetes. */
bool decode_label_selector(json_object *from, struct selector *selector, struct error *err);

/* Requires each label in `map`. */
void decode_label_matches(json_object *map, struct selector *selector);

bool decode_node_term(json_object *from, struct node_term *term, struct error *err);

/* A NodeSelector, which holds nodeSelectorTerms. NULL allows every node. */
bool decode_node_choice(json_object *from, struct node_choice *choice, struct error *err);

enum taint_effect decode_taint_effect(json_object *taint_or_toleration);
struct toleration decode_toleration(json_object *from);

bool decode_node(json_object *node, struct node_spec *spec, struct error *err);
bool decode_quota(json_object *quota, struct quota_spec *spec, struct error *err);

/* It borrows from the JSON, and must not move. */
struct decoded_namespace {
    struct namespace_spec spec;
    struct labels labels;
    struct resources max;
    struct resources guaranteed;
};

/* On failure the result is still usable, without the annotations that are invalid. */
bool decode_namespace(json_object *namespace, struct decoded_namespace *decoded, struct error *err);
void decoded_namespace_clear(struct decoded_namespace *decoded);

/* The next two take a pod or a template, and each fills its part of a draft shape. */

/* What the pod takes from its node and its neighbours, wherever it runs: requests, limits, ports,
 * anti-affinity and quota scopes. A missing request is taken from the limit. */
bool decode_pod_footprint(json_object *pod, const char *namespace, struct pod_shape *draft,
                          struct error *err);

/* Where it may go: selector, node affinity, tolerations, pod affinity and spread; and where it
 * would like to. */
bool decode_pod_rules(json_object *pod, struct pod_shape *draft, struct error *err);

/* The part of decode_pod_footprint() that sums the containers. */
bool decode_pod_resources(json_object *pod, struct pod_shape *draft, struct error *err);

/* Fills what needs no other object: all but the shape, the labels, `awaits_volumes` and the gang.
 * The strings are borrowed from `pod`. */
void decode_pod_state(json_object *pod, struct pod_spec *spec);

/* The pod's PodScheduled condition if that is False, else NULL. */
json_object *decode_unscheduled_condition(json_object *pod);

/* On a Node, with any value: muster plans nothing there. */
#define QUARANTINE_LABEL "muster/quarantined"

/* NULL if the node has none. Borrowed. */
json_object *node_ready_condition(json_object *node);

/* When the last of a pod's containers stopped, or 0 if none says. */
int64_t decode_pod_end(json_object *pod);

/* When its deletion was asked for, or 0. */
int64_t pod_deleted_at(json_object *pod);

#endif
