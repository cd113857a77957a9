/* claim_spec.h - what a ResourceClaim asks for, and a pod's list of claims.
 *
 * Every string is an atom that its struct holds. Equal selectors are the same pointer, and so are
 * equal specs. The tables are process-wide and for one thread. */
#ifndef MUSTER_CLUSTER_DEVICES_CLAIM_SPEC_H
#define MUSTER_CLUSTER_DEVICES_CLAIM_SPEC_H

#include "cel/cel.h"
#include "cluster/node_spec.h"

/* The API's limit on one claim's allocation. */
#define CLAIM_DEVICES_MAX 32

/* Followed by a class, it is a resource that any container may ask for. */
#define CLASS_RESOURCE_PREFIX "deviceclass.resource.kubernetes.io/"

struct device_selector {
    const char *text;
    struct cel_program *program; /* NULL if it is beyond muster */
    char *problem;               /* then why */
    uint64_t serial;             /* never reused */
    size_t slot;                 /* small and dense, for caches; reused after the last release */
    size_t holds;
};

/* All must hold. */
struct device_selectors {
    struct device_selector **items;
    size_t len;
    size_t cap;
};

void device_selectors_add(struct device_selectors *selectors, const char *text);
void device_selectors_clear(struct device_selectors *selectors);

struct named_amount {
    const char *name;
    quantity amount;
};

struct named_amounts {
    struct named_amount *items;
    size_t len;
    size_t cap;
};

/* NULL if there is none. `name` is an atom. */
const struct named_amount *named_amounts_find(const struct named_amounts *list, const char *name);
void named_amounts_clear(struct named_amounts *list);

/* A request, or one of its alternatives. Those follow each other, and have the same name. */
struct device_request {
    const char *name;
    const char *alternative; /* "REQUEST/ALTERNATIVE", or NULL */
    const char *class;
    struct device_selectors selectors;
    int64_t count; /* 0 for all that match */
    bool is_admin; /* it may have devices that are in use, and keeps nobody from them */
    VEC(struct toleration) tolerations;
    struct named_amounts capacities;
};

struct device_constraint {
    VEC(const char *) requests; /* with none, it covers all */
    const char *domain;
    const char *attribute;
    bool is_distinct; /* the values must all differ, and not all be equal */
};

struct claim_spec {
    VEC(struct device_request) requests;
    VEC(struct device_constraint) constraints;
    const char *key;
    size_t holds;
};

/* Takes the draft's contents and leaves it zeroed. Pair it with claim_spec_release(). */
const struct claim_spec *claim_spec_intern(struct claim_spec *draft);

/* Both accept NULL. */
const struct claim_spec *claim_spec_hold(const struct claim_spec *spec);
void claim_spec_release(const struct claim_spec *spec);

/* What follows the last alternative of `request`. */
const struct device_request *request_end(const struct claim_spec *spec,
                                         const struct device_request *request);

struct pod_claim {
    const char *entry;  /* its name in the pod; NULL if the pod asks for the class as a resource */
    const char *source; /* for people: the name of the claim, its template or the class */
    const char *shared; /* "NAMESPACE/NAME" of a claim that the pod names; else NULL */
    const struct claim_spec *spec; /* NULL if the claim or the template does not exist */

    /* From the cluster's devices; see forecast.h. */
    int64_t least_worth; /* in muster/gpu, beyond what `units` stands for */
    bool is_local;       /* only one node reaches any device that it could get */
};

struct pod_claims {
    VEC(struct pod_claim) list;
    struct resources units;   /* the part of the shape's request that stands for claimed GPUs */
    struct resources objects; /* what ResourceQuotas count of the pod's own claims */
    int64_t most_worth;       /* charged until the allocation is known, if a selector is unknown */
    bool may_be_gpus;
    const char *remark; /* a sentence on a class or a selector that is a problem, or NULL */
    const char *key;    /* set by shape_intern(); equal for equal claims */
};

void pod_claims_set_key(struct pod_claims *claims);

/* Accepts NULL. */
void pod_claims_destroy(struct pod_claims *claims);

#endif
