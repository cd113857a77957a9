/* tasks.h - for holder.c: plans the claims of one holder that are not allocated. */
#ifndef MUSTER_CLUSTER_DEVICES_TASKS_H
#define MUSTER_CLUSTER_DEVICES_TASKS_H

#include "cluster/devices/holder.h"

/* The holder must have nothing planned. Sets whether it floats, and whether it is unmet. */
void holder_plan(struct device_store *store, struct holder *holder);

/* Gives up what was planned, for the holder itself and for shared claims. */
void holder_unplan(struct holder *holder);

/* Whether a real allocation has taken something that it had planned. */
bool holder_is_displaced(const struct holder *holder);

/* Whether `other` has a claim to plan that could mean a device that `holder` has planned. */
bool holder_competes(const struct device_store *store, const struct holder *holder,
                     struct holder *other);

#endif
