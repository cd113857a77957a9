/* ranking.h - the cluster's node groups, best first, for each query that has been asked lately.
 *
 * A ranking is kept between plans, and weighs only the groups that a node has joined since. So the
 * work for a pod follows what has changed, and not the size of the cluster. */
#ifndef MUSTER_GPU_RANKING_H
#define MUSTER_GPU_RANKING_H

#include "gpu/packer.h"

/* A place for members: a group of nodes, or one node. */
struct offer {
    uint64_t rank;
    uint64_t serial; /* the group's when it was weighed */
    uint32_t tie;
    uint32_t slot;    /* the group's */
    uint32_t node;    /* the node's index; for a group, the lowest that the rules may allow */
    uint32_t penalty; /* of a single node, from cluster/appeal.h */
};

/* A heap with the best offer first. A zeroed struct is empty. */
struct offers {
    struct offer *items;
    size_t len;
    size_t cap;
};

static inline bool offer_before(const struct offer *a, const struct offer *b)
{
    if (a->penalty != b->penalty)
        return a->penalty < b->penalty;
    if (a->rank != b->rank)
        return a->rank < b->rank;
    return a->tie != b->tie ? a->tie < b->tie : a->node < b->node;
}

void offers_push(struct offers *offers, struct offer offer);
struct offer offers_pop(struct offers *offers);

/* A group's room when it had that serial. */
struct known_room {
    uint64_t serial;
    uint32_t slot;
    struct node_room room;
};

/* By rising serial. Some are out of date. */
struct shelf {
    struct known_room *items;
    size_t len;
    size_t cap;
};

/* The groups go on shelves by their free GPU units: 0, 1, 2 or 3, 4 to 7 and so on. The last shelf
 * has the nodes without GPUs. A query weighs a shelf only if it could have the best offer. */
#define SHELF_COUNT 9

struct ranking {
    /* Has offers that offer_group() no longer knows. The user may drop those and any that the node
     * rules refuse, and must put back all others before the next rankings_get(). */
    struct offers offers;

    struct query query;
    uint64_t serials[SHELF_COUNT]; /* of the latest group weighed on each shelf */
    size_t unread;                 /* the shelves below this may have groups to weigh */
    uint64_t unread_rank;          /* no offer from those is better */
};

/* A zeroed struct is empty. */
struct rankings {
    struct strmap by_query;
    size_t size; /* how many offers there is memory for */
    struct buffer key;

    struct shelf shelves[SHELF_COUNT];
    size_t shelved;
    uint64_t serial; /* of the latest group on a shelf */
};

/* Forgets everything. Call it whenever the packer would rank differently. */
void rankings_clear(struct rankings *rankings);

/* The ranking as of the last cluster_groups(), borrowed until the next call. */
struct ranking *rankings_get(struct rankings *rankings, const struct packer *packer,
                             const struct query *query);

/* Adds the offers of the next unread shelf. */
void ranking_read_on(struct ranking *ranking, struct rankings *rankings,
                     const struct packer *packer);

/* Visits the groups that may have room for the demand, as of the last cluster_groups() and in no
 * order, until `visit` returns true. */
void rankings_visit(struct rankings *rankings, const struct packer *packer,
                    const struct demand *demand,
                    bool (*visit)(void *context, const struct node_group *group), void *context);

/* NULL if the group has ended, or has been weighed again. */
static inline struct node_group *offer_group(const struct cluster *cluster,
                                             const struct offer *offer)
{
    struct node_group *group = cluster->groups_by_slot.items[offer->slot];

    return group && group->serial == offer->serial ? group : NULL;
}

#endif
