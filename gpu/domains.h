/* domains.h - keeps roles within a rack, a block or any other domain: a set of nodes that share a
 * label's value. */
#ifndef MUSTER_GPU_DOMAINS_H
#define MUSTER_GPU_DOMAINS_H

#include "gpu/search.h"

/* A zeroed struct knows no levels. */
struct topology {
    VEC(const char *) levels; /* atoms, widest first */
    struct strmap splits;     /* a label to the cluster's domains by it */
};

/* Forgets the domains. Call it when a node or the levels have changed. */
void topology_forget(struct topology *topology);

void topology_set_levels(struct topology *topology, const char *const *labels, size_t count);
void topology_clear(struct topology *topology);

/* Roles that share a domain. */
struct team {
    struct part *parts;
    size_t len;
    const char *required; /* node labels, or NULL */
    const char *preferred;
    const struct part *failed; /* set on failure */
};

/* Places every member of the team, or none. */
bool topology_place(struct topology *topology, struct trial *trial, struct team *team);

#endif
