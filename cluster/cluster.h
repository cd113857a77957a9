/* cluster.h - the ledger: owns the nodes, and knows what runs or is held on each.
 *
 * Other modules read these structs, and change them only through the functions. Making a booking
 * and releasing it again leaves no trace but the order and identity of groups, so trial placements
 * are free of side effects as long as ties break on a node's index. */
#ifndef MUSTER_CLUSTER_CLUSTER_H
#define MUSTER_CLUSTER_CLUSTER_H

#include "base/buffer.h"
#include "base/list.h"
#include "base/strmap.h"
#include "cluster/devices/stock.h"
#include "cluster/shape.h"

struct gpu_model; /* opaque here: nodes with the same GPUs have the same pointer */

/* Valid until cluster_sweep() finds it absent and without bookings. */
struct node {
    struct node_spec spec; /* only the name is set while absent */
    const struct gpu_model *gpus;
    uint32_t index; /* small and dense; reused after the node is swept */
    bool present;   /* false while pods name a node that the cluster does not have */

    struct resources free;     /* allocatable less every booking; negative when overcommitted */
    struct resources reserved; /* the part of the bookings that is only a reservation */
    struct resources overlap;  /* see cluster_set_overlap(); empty on most nodes */
    VEC(struct booking *) bookings;
    struct device_stock stock;

    struct node_group *group; /* up to date only after cluster_groups() */
    struct link stale;        /* in `regroup` or `absent` */
};

/* Present nodes that are alike in allocatable, free room and GPUs. Never empty. */
struct node_group {
    struct resources allocatable;
    struct resources free;
    const struct gpu_model *gpus;
    VEC(struct node *) nodes; /* by falling index, so the last is the first choice */
    uint32_t slot;            /* small and dense, for caches; reused after the group ends */
    uint64_t serial;          /* new whenever a node joins; rises, and is never reused */
    struct link link;
    const char *key;
};

/* A trial placement has seniority 0, and a booking that a queue pays for has more. */
#define SENIORITY_UNCHARGED (-1)

/* Room that a pod has, or that is held for one. The owner keeps the booking in place, and the shape
 * and labels alive and unchanged, while it is on a node. */
struct booking {
    const struct pod_shape *shape;
    const struct labels *labels;
    bool leaving;     /* a terminating pod, which spread does not count */
    bool reservation; /* room that a waiting gang expects, which may still be in use */

    /* These matter only with devices; see devices/holder.h. */
    bool is_allocating;    /* kube-scheduler has been let go ahead */
    const char *pod;       /* its UID, borrowed; NULL while there is none */
    int64_t seniority;     /* the highest of a shared claim's users pays for it */
    struct holder *holder; /* NULL unless it is on a node and needs devices there */

    struct node *node; /* NULL while on none */
    struct link on_repeller;
    struct link on_mounter;
};

struct cluster {
    VEC(struct node *) nodes; /* by index; NULL in a free place */
    size_t present;
    struct resources allocatable; /* of all present nodes */
    uint64_t node_epoch;          /* rises whenever a node comes, goes or changes its spec */

    size_t soft_taints; /* PreferNoSchedule, on all nodes */
    struct storage storage;
    struct list mounters; /* the bookings that have mounts */
    struct device_store devices;

    struct strmap by_name;
    struct strmap namespaces;  /* name to struct labels */
    struct strmap repellers;   /* shape key to a list of the bookings with that anti-affinity */
    struct strmap eligibility; /* rules key to struct eligibility */
    struct list regroup;
    struct list absent;
    VEC(uint32_t) free_indexes;

    struct list groups; /* by rising serial */
    struct strmap groups_by_key;
    VEC(uint32_t) free_slots;
    VEC(struct node_group *) groups_by_slot; /* NULL in a free slot */
    uint64_t last_serial;
    struct buffer scratch;
};

struct cluster *cluster_create(void);

/* Every booking must have been released. */
void cluster_destroy(struct cluster *cluster);

/* NULL if unknown. The node may be absent. */
struct node *cluster_find_node(const struct cluster *cluster, const char *name);

/* Finds the node, or adds it as absent. */
struct node *cluster_name_node(struct cluster *cluster, const char *name);

/* Takes the contents of `spec` and leaves it zeroed. `gpus` stays the caller's. */
struct node *cluster_put_node(struct cluster *cluster, struct node_spec *spec,
                              const struct gpu_model *gpus);

/* Says that the node offers the same things under these names, and how many of the smallest each
 * unit is. Taking one then leaves less of all. It holds until the node is next put. */
void cluster_set_overlap(struct node *node, const struct resources *weights);

/* To change what the node reaches in `devices`: close its stock, do that, and open it again. */
void cluster_close_stock(struct cluster *cluster, struct node *node);
void cluster_open_stock(struct cluster *cluster, struct node *node);

/* The sum of its bookings' requests. */
int64_t node_booked(const struct node *node, uint32_t id);

/* Makes the node absent. Its bookings stay. */
void cluster_drop_node(struct cluster *cluster, struct node *node);

/* Frees the absent nodes that have no bookings. */
void cluster_sweep(struct cluster *cluster);

/* Copies the labels, for affinity's namespace selectors. NULL forgets the namespace. */
void cluster_put_namespace(struct cluster *cluster, const char *name, const struct labels *labels);

/* Takes the room whether or not it is free. */
void cluster_book(struct cluster *cluster, struct booking *booking, struct node *node);

/* Does nothing if the booking is on no node. */
void cluster_release(struct cluster *cluster, struct booking *booking);

/* The list of struct node_group, after moving the nodes that have changed since the last call. */
const struct list *cluster_groups(struct cluster *cluster);

#endif
