/* store.h - the cluster's objects for dynamic resource allocation: slices in their pools, classes,
 * taint rules and claims. Every string is an atom that its struct holds.
 *
 * An allocated claim takes its devices while a booking uses it, or if no pod is its cause. Once its
 * pods are gone Kubernetes frees it within moments, so it counts as free at once, and a rehearsal
 * frees devices just as it frees room. */
#ifndef MUSTER_CLUSTER_DEVICES_STORE_H
#define MUSTER_CLUSTER_DEVICES_STORE_H

#include "base/list.h"
#include "base/strmap.h"
#include "cluster/devices/pool.h"

struct device_class {
    struct device_selectors selectors;
    uint32_t serves;    /* the extended resource that it stands in for, or 0 */
    int64_t created_at; /* of two that serve one name, the newer wins */
};

/* A DeviceTaintRule. NULL matches any. */
struct taint_rule {
    const char *driver;
    const char *pool;
    const char *device;
    const char *class;
    struct device_selectors selectors;
    struct taint taint;
};

/* All accept NULL. */
void device_class_destroy(void *class);
void taint_rule_destroy(void *rule);
void device_claim_destroy(void *claim);

struct allocated_device {
    const char *driver;
    const char *pool;
    const char *name;
    bool is_admin;
    struct named_amounts consumed;
};

struct device_claim {
    const struct claim_spec *spec;
    const char *entry;      /* of the pod's list, if it was made from a template */
    bool is_extended;       /* kube-scheduler made it for a pod's extended resources */
    VEC(const char *) pods; /* UIDs: its owner, and those that it is reserved for */
    bool has_other_consumer;

    bool is_allocated;
    bool awaits_binding; /* its driver must attach a device before the pod is bound */
    struct node_choice reach;
    VEC(struct allocated_device) results;

    /* Kept by the store and by holder.c. */
    struct grants grants; /* its allocation, or else what `planner` has planned for it */
    bool is_counted;      /* the grants are on the tally */
    struct holder *planner;
    VEC(struct holder *) users;
};

struct device_claims {
    struct device_claim **items;
    size_t len;
    size_t cap;
};

/* A zeroed struct is empty. */
struct device_store {
    struct strmap slices;
    struct strmap pools;
    struct strmap local; /* a node's name to the struct slices that only it reaches */
    struct slices wide;  /* all the others */
    struct strmap classes;
    struct strmap taint_rules;
    struct strmap claims; /* by "NAMESPACE/NAME" */
    struct strmap by_pod; /* a pod's UID to the struct device_claims that list it */

    /* Of struct holder; see holder.h. */
    struct list floating;
    struct list unmet;
    struct list changed;
};

/* The three take over the object, and NULL deletes. The stock of each node that reaches the old or
 * the new one must be closed meanwhile; for a class or a rule that is every node. */
void devices_put_slice(struct device_store *store, const char *name, struct slice *slice);
void devices_put_class(struct device_store *store, const char *name, struct device_class *class);
void devices_put_taint_rule(struct device_store *store, const char *name, struct taint_rule *rule);

/* Likewise. The old claim must have no users. */
void devices_put_claim(struct device_store *store, const char *name, struct device_claim *claim);

/* NULL if the slice is NULL or its pool is unknown. */
const struct pool *devices_pool_of(const struct device_store *store, const struct slice *slice);

/* Puts an allocated claim's devices on the tally or takes them off, after its users have changed.
 * Returns whether it did either. */
bool claim_recount(struct device_claim *claim);

/* The pod's own claim for an entry of its list, or NULL. */
const struct device_claim *devices_claim_of_pod(const struct device_store *store, const char *uid,
                                                const char *entry);

void devices_clear(struct device_store *store);

#endif
