/* node_devices.h - the devices that pods claim through dynamic resource allocation. */
#ifndef MUSTER_API_V1_NODE_DEVICES_H
#define MUSTER_API_V1_NODE_DEVICES_H

#include "api/state.h"

/* Writes a NodeDetail's `devices`, if it reaches any. */
void put_node_devices(struct writer *out, const struct cluster *cluster, const struct node *node);

/* Writes an occupant's `devices`, if it has any. Accepts a NULL holder. */
void put_held_devices(struct writer *out, const struct holder *holder);

#endif
