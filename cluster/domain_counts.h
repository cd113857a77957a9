/* domain_counts.h - counts pods for each domain: the nodes that share a value of some label. */
#ifndef MUSTER_CLUSTER_DOMAIN_COUNTS_H
#define MUSTER_CLUSTER_DOMAIN_COUNTS_H

#include "cluster/cluster.h"

struct domain_counts {
    const char *topology_key;
    struct strmap counts; /* the label's value to a count, kept in the pointer */
};

static inline const char *domain_of(const struct domain_counts *domains, const struct node *node)
{
    return labels_get(&node->spec.labels, domains->topology_key);
}

static inline size_t domain_count(const struct domain_counts *domains, const struct node *node)
{
    return (uintptr_t)strmap_get(&domains->counts, domain_of(domains, node));
}

/* False if the node is in no domain. */
static inline bool domain_add(struct domain_counts *domains, const struct node *node, size_t pods)
{
    const char *domain = domain_of(domains, node);

    if (domain)
        strmap_put(&domains->counts, domain,
                   (void *)(uintptr_t)(domain_count(domains, node) + pods));
    return domain != NULL;
}

#endif
