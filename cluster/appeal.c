#include "cluster/appeal.h"

#include <stdlib.h>

#include "cluster/domain_counts.h"
#include "cluster/fit.h"

/* The most that each sort of wish can cost, in the ratio of kube-scheduler's default weights. */
#define TAINTS_MOST 3e8
#define NODES_MOST 2e8
#define PEERS_MOST 2e8
#define SPREAD_MOST 2e8

struct appeal {
    const struct cluster *cluster;
    const struct pod_shape *shape;
    VEC(struct domain_counts) peers; /* these go with the shape's preferences */
    VEC(struct domain_counts) spread;
};

bool appeal_minds_neighbours(const struct pod_shape *shape)
{
    return shape->preferences.peers.len || shape->preferences.spread.len;
}

struct appeal *appeal_create(const struct cluster *cluster, const struct pod_shape *shape)
{
    struct appeal *appeal = xcalloc(1, sizeof(*appeal));

    *appeal = (struct appeal){.cluster = cluster, .shape = shape};
    VEC_EACH (preference, &shape->preferences.peers)
        VEC_ADD(&appeal->peers)->topology_key = preference->term.topology_key;
    VEC_EACH (rule, &shape->preferences.spread)
        VEC_ADD(&appeal->spread)->topology_key = rule->topology_key;
    for (size_t i = 0; appeal_minds_neighbours(shape) && i < cluster->nodes.len; i++) {
        const struct node *node = cluster->nodes.items[i];

        for (size_t j = 0; node && j < node->bookings.len; j++)
            appeal_note(appeal, node->bookings.items[j]);
    }
    return appeal;
}

bool appeal_note(struct appeal *appeal, const struct booking *booking)
{
    const struct pod_shape *shape = appeal->shape;
    bool attracts = false;

    if (booking->reservation || booking->leaving || !booking->labels)
        return false;
    for (size_t i = 0; i < appeal->peers.len; i++) {
        const struct peer_preference *preference = &shape->preferences.peers.items[i];
        struct domain_counts *domains = &appeal->peers.items[i];

        if (pod_term_matches(appeal->cluster, &preference->term, shape->namespace,
                             booking->shape->namespace, booking->labels) &&
            domain_add(domains, booking->node, 1))
            attracts |= preference->weight > 0 && domain_count(domains, booking->node) == 1;
    }
    for (size_t i = 0; booking->shape->namespace == shape->namespace && i < appeal->spread.len;
         i++) {
        if (selector_matches(&shape->preferences.spread.items[i].pods, booking->labels))
            domain_add(&appeal->spread.items[i], booking->node, 1);
    }
    return attracts;
}

/* Rises with the count, from 0 towards 1. */
static double crowding(size_t count)
{
    return (double)count / (double)(count + 1);
}

static double nodes_missed(const struct preferences *preferences, const struct node *node)
{
    int64_t total = 0;
    int64_t missed = 0;

    VEC_EACH (preference, &preferences->nodes) {
        total += preference->weight;
        missed += node_choice_matches(&preference->nodes, &node->spec) ? 0 : preference->weight;
    }
    return missed ? (double)missed / (double)total : 0;
}

uint32_t appeal_fixed_penalty(const struct pod_shape *shape, const struct node *node)
{
    size_t taints = (size_t)node_rules_count_soft_taints(&shape->rules, &node->spec);

    /* Even one outweighs any other wish. */
    return (uint32_t)((taints ? TAINTS_MOST * crowding(taints + 2) : 0) +
                      NODES_MOST * nodes_missed(&shape->preferences, node));
}

static double peers_missed(const struct appeal *appeal, const struct node *node)
{
    double total = 0;
    double missed = 0;

    for (size_t i = 0; i < appeal->peers.len; i++) {
        int32_t weight = appeal->shape->preferences.peers.items[i].weight;
        size_t count = domain_count(&appeal->peers.items[i], node);

        total += abs(weight);
        missed += abs(weight) * (weight > 0 ? count == 0 : crowding(count));
    }
    return missed > 0 ? missed / total : 0;
}

/* A node that is in no domain comes last, as in kube-scheduler. */
static double spread_missed(const struct appeal *appeal, const struct node *node)
{
    double missed = 0;

    VEC_EACH (domains, &appeal->spread)
        missed += domain_of(domains, node) ? crowding(domain_count(domains, node)) : 1;
    return missed > 0 ? missed / (double)appeal->spread.len : 0;
}

uint32_t appeal_penalty(const struct appeal *appeal, const struct node *node)
{
    return appeal_fixed_penalty(appeal->shape, node) +
           (uint32_t)(PEERS_MOST * peers_missed(appeal, node) +
                      SPREAD_MOST * spread_missed(appeal, node));
}

void appeal_destroy(struct appeal *appeal)
{
    if (!appeal)
        return;
    VEC_EACH (domains, &appeal->peers)
        strmap_clear(&domains->counts, NULL);
    VEC_EACH (domains, &appeal->spread)
        strmap_clear(&domains->counts, NULL);
    VEC_CLEAR(&appeal->peers);
    VEC_CLEAR(&appeal->spread);
    free(appeal);
}
