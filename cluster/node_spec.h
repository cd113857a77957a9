/* node_spec.h - a node as the cluster reports it, and a pod's rules for choosing one.
 *
 * Every string is an atom that its struct holds, and the clear functions release. */
#ifndef MUSTER_CLUSTER_NODE_SPEC_H
#define MUSTER_CLUSTER_NODE_SPEC_H

#include "base/resources.h"
#include "cluster/labels.h"

enum taint_effect {
    TAINT_ANY, /* only in a toleration */
    TAINT_NO_SCHEDULE,
    TAINT_NO_EXECUTE,
    TAINT_PREFER_NO_SCHEDULE,
};

struct taint {
    const char *key;
    const char *value; /* NULL if empty */
    enum taint_effect effect;
};

struct node_spec {
    const char *name;
    struct labels labels;
    struct resources capacity;
    struct resources allocatable;
    VEC(struct taint) taints;
    bool cordoned;
    bool silent; /* its kubelet has stopped answering */
    bool quarantined;
    bool leaving;   /* it is being deleted, or an autoscaler is about to do that */
    bool dedicated; /* only the gang that it was bought for may use it */
    int64_t created_at;
    const char *topology; /* what the node agent published, or NULL */
};

bool node_spec_equal(const struct node_spec *a, const struct node_spec *b);
void node_spec_clear(struct node_spec *spec);

struct toleration {
    const char *key;   /* NULL matches any */
    const char *value; /* NULL if empty */
    bool any_value;    /* the operator Exists */
    enum taint_effect effect;
};

bool tolerations_cover(const struct toleration *list, size_t count, const struct taint *taint);
void tolerations_write_key(struct buffer *out, const struct toleration *list, size_t count);

/* A term with no requirement at all matches no node. */
struct node_term {
    struct selector labels;
    struct selector fields; /* the only field is metadata.name */
};

/* Any one term must match. With no terms, every node does. */
struct node_choice {
    struct node_term *items;
    size_t len;
    size_t cap;
};

struct node_rules {
    struct selector selector;        /* spec.nodeSelector */
    struct node_choice affinity;     /* required node affinity */
    VEC(struct node_choice) volumes; /* where its bound volumes can be reached */
    VEC(struct toleration) tolerations;
};

/* Why a node is no place for a pod, in the order of checking. */
enum refusal {
    REFUSAL_NONE,
    REFUSAL_GONE,
    REFUSAL_CORDONED,
    REFUSAL_QUARANTINED,
    REFUSAL_LEAVING,
    REFUSAL_TAINT,
    REFUSAL_SELECTOR,
    REFUSAL_VOLUME,
    REFUSAL_NO_DEVICE,       /* even if nothing were allocated */
    REFUSAL_GPU_CLAIMS_ONLY, /* no DeviceClass serves the resource */
    REFUSAL_GPU_SHARED,      /* the pod needs whole GPUs */
    REFUSAL_GPU_UNSHARED,    /* the pod asks for slices */
    REFUSAL_GPU_MEMORY,      /* a unit has too little memory */
    REFUSAL_GPU_ONE_SLICE,   /* the node gives a container one slice at most */
    REFUSAL_GPU_TOPOLOGY,    /* the kubelet's topology policy would refuse the pod */
    REFUSAL_NO_DOMAIN,       /* the node lacks the label of a required topology */
    REFUSAL_TOO_SMALL,
    REFUSAL_FULL,
    REFUSAL_PORT,
    REFUSAL_AFFINITY,
    REFUSAL_ANTI_AFFINITY,
    REFUSAL_SPREAD,
    REFUSAL_CLAIM_UNBOUND,
    REFUSAL_CLAIM_IN_USE,
    REFUSAL_NO_VOLUME,
    REFUSAL_DISK_IN_USE,
    REFUSAL_ATTACH_LIMIT,
    REFUSAL_DEVICES_TAKEN,

    REFUSAL_COUNT,
};

/* A constant phrase that follows a count of nodes: "cordoned", "with an untolerated taint". */
const char *refusal_phrase(enum refusal refusal);

/* Checks cordon, quarantine, taints, selector, affinity and volumes. */
enum refusal node_rules_check(const struct node_rules *rules, const struct node_spec *node);

/* Checks only the selector and affinity. */
bool node_rules_select(const struct node_rules *rules, const struct node_spec *node);

/* The first taint that keeps the pod off the node, or NULL. */
const struct taint *node_rules_untolerated(const struct node_rules *rules,
                                           const struct node_spec *node);

/* How many of the node's PreferNoSchedule taints the pod does not tolerate. */
int node_rules_count_soft_taints(const struct node_rules *rules, const struct node_spec *node);

bool node_choice_matches(const struct node_choice *choice, const struct node_spec *node);

/* Adds the terms of `from`. */
void node_choice_copy(struct node_choice *to, const struct node_choice *from);
void node_choice_write_key(struct buffer *out, const struct node_choice *choice);
void node_choice_clear(struct node_choice *choice);

/* Appends text that is equal exactly for equal rules. */
void node_rules_write_key(struct buffer *out, const struct node_rules *rules);

void node_rules_clear(struct node_rules *rules);

#endif
