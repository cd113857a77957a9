/* plan.h - the planner: finds a node for every member of a gang, or for none. It leaves the ledger
 * as it was, and taking the room is up to the caller. */
#ifndef MUSTER_GPU_PLAN_H
#define MUSTER_GPU_PLAN_H

#include "cluster/cluster.h"
#include "cluster/fit.h"
#include "gpu/model.h"
#include "gpu/wishes.h"

/* Everything is borrowed. */
struct plan_role {
    const struct pod_shape *shape;
    const struct labels *labels;
    struct wishes wishes; /* its strings are atoms */
    uint32_t count;       /* members to place; may be 0 */

    /* Where members of the role already are, for a replacement or for growth. */
    struct node *const *seated;
    size_t seated_count;
};

struct plan_request {
    const struct plan_role *roles;
    size_t role_count;

    /* What the queues still allow of muster/gpu and muster/gpu.<product>. No entry means no
     * limit. May be NULL. */
    const struct resources *gpu_quota;

    /* Nodes not to use. */
    struct node *const *avoid;
    size_t avoid_count;

    bool spreads; /* each member goes to the emptiest node, whatever the packing */
};

enum plan_outcome {
    PLAN_FOUND,
    PLAN_NO_ROOM,    /* `role` could not be completed */
    PLAN_OVER_QUOTA, /* there is room, but only at more of `resource` than the GPU quota has */
    PLAN_NO_DOMAIN,  /* there is room for `role`, but not within one domain of its topology */
};

/* Why other pods, or storage, last kept a member off a node that had room. */
struct rebuff {
    enum refusal refusal;
    struct culprit culprit;
};

/* A zeroed plan is ready for use, and can be used again. */
struct plan {
    enum plan_outcome outcome;
    VEC(struct node *) nodes; /* if found: one for each member, role by role */
    size_t role;
    uint32_t placed;      /* members of `role` that had found a node */
    struct rebuff rebuff; /* of that role */
    uint32_t resource;
    struct resources surcharge; /* if found: what its devices cost beyond the members' shapes */
};

void plan_clear(struct plan *plan);

enum packing {
    PACKING_FRAGMENTATION,
    PACKING_BINPACKING,
    PACKING_FAIR,
};

struct planner;

/* Borrows the cluster. */
struct planner *planner_create(struct cluster *cluster);
void planner_destroy(struct planner *planner);

/* `weights` has each resource's weight in thousandths; if it is empty the defaults hold. */
void planner_set_packing(struct planner *planner, enum packing packing,
                         const struct resources *weights);

/* Names the node labels of the cluster's topology, widest first, and copies them. A domain is then
 * the whole path down to its level, and a preferred topology falls back on each wider level. */
void planner_set_levels(struct planner *planner, const char *const *labels, size_t count);

/* Learns that `role->count` such pods were submitted. Planning itself teaches nothing. */
void planner_observe(struct planner *planner, const struct plan_role *role);

/* Lets the planner see how much room is left for what it has learned. Call it before each
 * admission, with no trial changes on the ledger. It does real work only once in a while. */
void planner_review(struct planner *planner);

/* Returns whether a plan was found. The ledger is left as it was. With the same observations, equal
 * ledgers and requests give equal plans. */
bool planner_plan(struct planner *planner, const struct plan_request *request, struct plan *plan);

/* Why the role could not use the node even if it were empty, short of its size: the node's rules,
 * and the role's wishes. */
enum refusal planner_refusal(struct planner *planner, const struct plan_role *role,
                             const struct node *node);

/* The same for many nodes. Valid until the planner or the nodes are next used otherwise. */
struct screen {
    const struct plan_role *role;
    const struct catalogue *catalogue;
    struct eligibility *eligibility;
    const struct demand *demand;
};

struct screen planner_screen(struct planner *planner, const struct plan_role *role);
enum refusal screen_refusal(const struct screen *screen, const struct node *node);

/* How many of the role's members fit on the node, if other pods mattered only for their room. */
int64_t screen_copies(const struct screen *screen, const struct node *node);

/* How many of the role's members have no room by that count. No plan leaves fewer. */
int64_t planner_count_unplaced(struct planner *planner, const struct plan_role *role);

/* How many of the role's members the empty nodes could hold, within limits on physical GPUs. At
 * most its count. */
int64_t planner_capacity(struct planner *planner, const struct plan_role *role,
                         const struct resources *gpu_quota);

/* Whether any node's GPUs are sliced. */
bool planner_has_slices(struct planner *planner);

/* The GPUs with the cheapest units on any node that does not refuse the role, or NULL. */
const struct gpu_model *planner_cheapest_gpus(struct planner *planner,
                                              const struct plan_role *role);

/* Scores each node from 0 to 10 for one pod that muster does not place. A node may be NULL. */
void planner_score(struct planner *planner, const struct pod_shape *shape,
                   struct node *const *nodes, size_t count, int *scores);

#endif
