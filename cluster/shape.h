/* shape.h - all that decides where a pod fits and what it costs, except for its labels.
 *
 * Fill a zeroed draft, whose strings are atoms that it holds, then intern it. Equal shapes are the
 * same pointer. The table is process-wide and for one thread. */
#ifndef MUSTER_CLUSTER_SHAPE_H
#define MUSTER_CLUSTER_SHAPE_H

#include "cluster/devices/claim_spec.h"
#include "cluster/node_spec.h"
#include "cluster/storage.h"

struct host_port {
    const char *address;  /* NULL for 0.0.0.0 */
    const char *protocol; /* NULL for TCP */
    int32_t port;
};

/* A pod affinity or anti-affinity term. For a null labelSelector, which matches no pod,
 * require a key to be in an empty list. */
struct pod_term {
    struct selector pods;
    VEC(const char *) namespaces; /* with none and no selector: the pod's own */
    bool has_namespace_selector;
    struct selector namespace_selector;
    const char *topology_key;
};

/* A topology spread constraint, with matchLabelKeys folded into `pods`. */
struct spread_rule {
    struct selector pods;
    const char *topology_key;
    int32_t max_skew;
    int32_t min_domains;
    bool ignores_node_affinity;
    bool honours_taints;
};

/* One of a pod's volumes that can keep it off a node: a claim, or a disk that it names itself. */
struct mount {
    const char *name; /* for people: of the claim, or else of the volume in the pod */
    const char
        *claim; /* "NAMESPACE/NAME"; NULL for a disk, or if each pod gets a claim of its own */
    struct claim *template; /* of an ephemeral volume; else NULL */
    const char *disk;       /* equal for the same disk; else NULL */
    const char *driver;     /* that attaches the disk; may be NULL */
    bool may_share;         /* the disk, on one node, with other pods that may */
};

struct node_preference {
    int32_t weight;
    struct node_choice nodes;
};

struct peer_preference {
    int32_t weight; /* negative for anti-affinity */
    struct pod_term term;
};

/* What a pod would like, and can do without. */
struct preferences {
    VEC(struct node_preference) nodes;
    VEC(struct peer_preference) peers;
    VEC(struct spread_rule) spread;
};

struct pod_shape {
    /* Atoms set by shape_intern(). Each is equal exactly when what it covers is. */
    const char *key;       /* everything */
    const char *rules_key; /* `rules` and `claims` */
    const char *room_key;  /* those, `request` and `container_devices` */

    const char *namespace;
    struct resources request;  /* effective, and with 1 of RESOURCE_PODS */
    struct resources limits;   /* effective; only a ResourceQuota reads it */
    int64_t container_devices; /* the most GPU units that any one container asks for */
    struct pod_claims *claims; /* of devices; NULL if it has none */

    /* A bound pod needs only `ports`, `anti_affinity` and `mounts` of these. */
    struct node_rules rules;
    VEC(struct host_port) ports;
    VEC(struct pod_term) affinity;
    VEC(struct pod_term) anti_affinity;
    VEC(struct spread_rule) spread;
    VEC(struct mount) mounts;
    struct preferences preferences;

    /* What the scopes of a ResourceQuota ask about. */
    const char *priority_class;
    bool best_effort;
    bool has_deadline;
    bool crosses_namespaces; /* some pod (anti-)affinity term names other namespaces */
};

/* Takes the draft's contents and leaves it zeroed. Pair it with shape_release(). */
const struct pod_shape *shape_intern(struct pod_shape *draft);

/* Both accept NULL. */
const struct pod_shape *shape_hold(const struct pod_shape *shape);
void shape_release(const struct pod_shape *shape);

/* Frees a draft that will not be interned. */
void shape_draft_clear(struct pod_shape *draft);

static inline bool shape_has_preferences(const struct pod_shape *shape)
{
    return shape->preferences.nodes.len || shape->preferences.peers.len ||
           shape->preferences.spread.len;
}

/* True if other pods, beyond the room they take, decide where this one may go. */
bool shape_minds_neighbours(const struct pod_shape *shape);

/* A host port that both need, or 0. */
int32_t shapes_clash_on_port(const struct pod_shape *a, const struct pod_shape *b);

/* Whether each pod of this shape gets a claim of its own, which the shape does not name. */
bool shape_has_unnamed_claims(const struct pod_shape *shape);

/* Whether it names a ResourceClaim, which other pods may use too. */
bool shape_shares_claims(const struct pod_shape *shape);

static inline bool shapes_claim_alike(const struct pod_shape *a, const struct pod_shape *b)
{
    return a->claims && b->claims ? a->claims->key == b->claims->key : a->claims == b->claims;
}

/* Whether a pod of either could use room that is held for the other. */
static inline bool shapes_take_same_room(const struct pod_shape *a, const struct pod_shape *b)
{
    return a == b || (resources_equal(&a->request, &b->request) && shapes_claim_alike(a, b));
}

/* How much of a resource the pod asks for by name, and not through a claim. */
static inline int64_t shape_plain_units(const struct pod_shape *shape, uint32_t id)
{
    return resources_get(&shape->request, id) -
           (shape->claims ? resources_get(&shape->claims->units, id) : 0);
}

/* The least that the pod's own claims are worth, beyond the GPUs in its request. */
static inline int64_t shape_claims_worth(const struct pod_shape *shape)
{
    int64_t worth = 0;

    for (size_t i = 0; shape->claims && i < shape->claims->list.len; i++)
        worth += shape->claims->list.items[i].shared ? 0 : shape->claims->list.items[i].least_worth;
    return worth;
}

#endif
