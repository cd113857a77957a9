/* storage.h - the cluster's volumes, claims, classes and CSI drivers, as far as they decide where a
 * pod may run. Every string is an atom that its struct holds. A claim goes by "NAMESPACE/NAME". */
#ifndef MUSTER_CLUSTER_STORAGE_H
#define MUSTER_CLUSTER_STORAGE_H

#include "base/list.h"
#include "base/strmap.h"
#include "cluster/node_spec.h"

enum volume_access {
    ACCESS_ONE_NODE = 1,
    ACCESS_READ_MANY = 2,
    ACCESS_WRITE_MANY = 4,
    ACCESS_ONE_POD = 8,
};

/* What a claim asks for, or a volume offers. */
struct volume_terms {
    const char *class;      /* NULL for none */
    const char *attributes; /* its VolumeAttributesClass, or NULL */
    int64_t size;
    unsigned access; /* a set of enum volume_access */
    bool is_block;
};

struct claim {
    struct volume_terms terms;
    struct selector volumes;
    bool wants_default_class; /* only in a template; the API server settles it for a real one */

    const char *uid;
    const char *volume; /* that it names; it may not be bound to it yet */
    const char *node;   /* for which it is being provisioned, or NULL */
    bool is_bound;
    bool is_unusable; /* lost, or being deleted */
};

struct volume {
    const char *name; /* set by storage_put(), and borrowed from its map */
    struct volume_terms terms;
    struct labels labels;
    VEC(struct node_choice)
    reach; /* its node affinity, and then one for each label that names zones */
    bool has_affinity;
    const char *claim;     /* that it is bound or promised to, or NULL */
    const char *claim_uid; /* may be NULL */
    bool is_available;
    const char *driver; /* NULL unless a CSI driver attaches it */
    const char *handle;

    struct link filed;
};

struct storage_class {
    const char *provisioner; /* NULL if volumes are only made by hand */
    bool waits_for_pod;
    int64_t default_since; /* 0 unless it is a default class */
    struct node_choice allowed;
};

/* A CSIStorageCapacity: how much a class can still provision for some nodes. */
struct storage_capacity {
    const char *class;
    struct selector nodes;
    int64_t largest; /* of one volume */
    int64_t total;   /* INT64_MAX if not reported */

    struct link filed;
};

struct storage_driver {
    bool reports_capacity;
};

struct node_driver {
    const char *name;
    int64_t most_volumes;
    VEC(const char *) topology_keys;
};

/* A CSINode. */
struct node_drivers {
    VEC(struct node_driver) drivers;
};

struct attachment {
    const char *node;
    const char *volume;

    struct link filed;
};

/* Each names the struct above that goes with it. */
enum storage_kind {
    STORAGE_CLAIM,
    STORAGE_VOLUME,
    STORAGE_CLASS,
    STORAGE_CAPACITY,
    STORAGE_DRIVER,
    STORAGE_NODE_DRIVERS,
    STORAGE_ATTACHMENT,
    STORAGE_KINDS,
};

/* A zeroed struct is empty. Others only read it. */
struct storage {
    struct strmap objects[STORAGE_KINDS];

    /* Maps to lists. The first two go by a label value that a node must have, or else by "". */
    struct strmap available; /* volumes that no claim has */
    struct strmap capacities;
    struct strmap claimed;     /* volumes, by their claim */
    struct strmap attachments; /* by node */

    /* Sets of the drivers that some node has had, and has had a limit for. */
    struct strmap on_nodes;
    struct strmap limited;
};

/* Takes over `object`, which is on the heap. NULL removes the one of that name. */
void storage_put(struct storage *storage, enum storage_kind kind, const char *name, void *object);

/* NULL if there is none, or `name` is NULL. */
static inline const void *storage_get(const struct storage *storage, enum storage_kind kind,
                                      const char *name)
{
    return strmap_get(&storage->objects[kind], name);
}

/* The name of the claim's class, or NULL. */
const char *storage_class_of(const struct storage *storage, const struct claim *claim);

/* NULL unless the claim is bound to a volume that exists. Accepts NULL. */
const struct volume *storage_volume_of(const struct storage *storage, const struct claim *claim);

/* NULL if the node does not have that driver. */
const struct node_driver *storage_node_driver(const struct storage *storage, const char *node,
                                              const char *driver);

void storage_clear(struct storage *storage);

/* Accepts NULL. */
void claim_destroy(struct claim *claim);

/* Appends text that is equal exactly for templates that ask for the same. */
void claim_write_key(struct buffer *out, const struct claim *claim);

#endif
