/* windows.h - the queue file's windows, as a node's reply and the list of nodes need them. */
#ifndef MUSTER_API_V1_WINDOWS_H
#define MUSTER_API_V1_WINDOWS_H

#include "api/state.h"

/* Writes a Node's `windows`: those that are open or still to come, if it is in any. */
void put_node_windows(struct writer *out, const struct api *api, const struct node *node);

bool node_is_in_window(const struct api *api, const struct node *node, const char *name);

#endif
