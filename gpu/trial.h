/* trial.h - a plan in the making: members put on the ledger, which can be taken off again.
 *
 * The groups are not brought up to date meanwhile, so the nodes that the trial has touched must be
 * weighed one by one. */
#ifndef MUSTER_GPU_TRIAL_H
#define MUSTER_GPU_TRIAL_H

#include "cluster/fit.h"
#include "gpu/ranking.h"

/* A role of the request. */
struct part {
    const struct plan_role *role;
    const struct demand *demand;
    size_t first;       /* its first member's place in the plan */
    uint32_t placed;    /* members on the ledger now */
    uint32_t best;      /* the most that have been at once */
    uint32_t followers; /* members of later roles that need just the same room */
    struct rebuff rebuff;
};

struct step {
    struct booking booking;
    struct part *part;
    const struct terms *terms;
    struct resources spent; /* only with devices; else it is the terms' cost */
};

/* Zero it, then set `packer` and `rankings`. It can be used for one request after another. */
struct trial {
    struct packer *packer;
    struct rankings *rankings;

    /* How to choose. The planner changes these between attempts. */
    enum packing packing;
    bool thrifty;      /* the cheapest grades first, at any cost to packing */
    bool mixes_grades; /* members of a role need not be equal */
    bool anywhere;     /* topology wishes are ignored */
    bool indifferent;  /* so are the pods' preferences */
    bool hopeful;      /* see mounts_hope_for_reach() */

    const struct plan_request *request;
    VEC(struct part) parts;     /* its roles that have members to place */
    VEC(struct step) steps;     /* never grows while it has bookings */
    VEC(struct node *) touched; /* in the order of their first member */
    VEC(uint32_t) marks;        /* by node index: not 0 if touched or to be avoided */
    struct node **nodes;        /* the plan's */

    struct resources gpu_quota; /* what is left */
    quantity reserve;           /* the least muster/gpu that the unplaced members need */
    uint32_t short_resource;    /* the last one that the GPU quota lacked, or 0 */

    /* One part's view of the other pods. Counting them can take a pass over every booking. */
    struct neighbours *neighbours;
    const struct plan_role *neighbours_of;
    size_t recounts; /* how many such passes there have been */

    /* For search.c to reuse. */
    struct offers single_nodes;
    struct offers taken;
};

/* Sizes the plan's list of nodes, and borrows it and the request until trial_end(). */
void trial_begin(struct trial *trial, const struct plan_request *request, struct plan *plan);
void trial_end(struct trial *trial);
void trial_clear(struct trial *trial);

/* With no member placed: copies `gpu_quota`, which may be NULL. */
void trial_set_quota(struct trial *trial, const struct resources *gpu_quota);

static inline const struct terms *trial_terms(const struct trial *trial, const struct part *part,
                                              const struct node *node)
{
    return &part->demand->terms[catalogue_type(&trial->packer->catalogue, node->gpus)];
}

void trial_set_hopeful(struct trial *trial, bool hopeful);

bool trial_avoids(const struct trial *trial, const struct node *node);

/* Whether the GPU quota allows one more member on these terms, and all the rest at their
 * cheapest. */
bool trial_affords(struct trial *trial, const struct part *part, const struct terms *terms);

/* For a member that needs devices on the node: whether it would get them, as it wishes and within
 * the GPU quota. If the node is at fault, the part's rebuff says so. */
bool trial_has_devices(struct trial *trial, struct part *part, struct node *node);

/* Adds what the members cost beyond their requests and terms. */
void trial_add_surcharge(const struct trial *trial, struct resources *total);

/* May be NULL. It follows trial_put() for that part, and lasts until any other change. */
struct neighbours *trial_neighbours(struct trial *trial, const struct part *part);

/* Places the part's next member. */
void trial_put(struct trial *trial, struct part *part, struct node *node);

/* Takes members off until `steps.len` is `keep`. */
void trial_undo(struct trial *trial, size_t keep);

#endif
