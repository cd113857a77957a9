/* stand_in.h - a pod that needs what a gang's members do, and is none of theirs. It is made from
 * their shape, so it has what webhooks and LimitRanges add, and no command, volume or secret. */
#ifndef MUSTER_CAPACITY_STAND_IN_H
#define MUSTER_CAPACITY_STAND_IN_H

#include "net/json.h"
#include "sched/capacity.h"

/* On all that muster makes for a scale-up: its name. */
#define SCALE_UP_LABEL "muster/scale-up"

/* The labels and spec of a pod for the set at that place. The caller frees it. */
json_object *stand_in_build(const struct node_demand *demand, size_t place, const char *scale_up);

/* These two keep it off some nodes: those with a label, or those that are named. */
void stand_in_shun_label(json_object *pod, const char *key);
void stand_in_shun_nodes(json_object *pod, const char *const *names, size_t count);

#endif
