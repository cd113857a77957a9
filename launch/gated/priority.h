/* priority.h - the priority class that a group names for itself. */
#ifndef MUSTER_LAUNCH_GATED_PRIORITY_H
#define MUSTER_LAUNCH_GATED_PRIORITY_H

#include "launch/gated/group.h"

extern const struct class_client group_class_client;

/* Call it once the style has planned. False, with the cause, if the gang must wait. */
bool group_apply_class(struct group *group, struct gang_spec *gang, struct error *why);

#endif
