/* node_trouble.h - whether a node is quarantined or suspect, and why. */
#ifndef MUSTER_API_V1_NODE_TROUBLE_H
#define MUSTER_API_V1_NODE_TROUBLE_H

#include "api/state.h"

enum node_trouble {
    TROUBLE_QUARANTINED,
    TROUBLE_SUSPECT,
    TROUBLE_NONE,
};

/* Has NULL for TROUBLE_NONE. */
extern const char *const node_trouble_names[];

enum node_trouble node_trouble_of(const struct api *api, const struct node *node);

/* Writes a Node's `trouble`, if it has any. */
void put_node_trouble(struct writer *out, const struct api *api, const struct node *node);

#endif
