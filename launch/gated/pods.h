/* pods.h - follows the pods that may be muster's business, and sorts each into its group. */
#ifndef MUSTER_LAUNCH_GATED_PODS_H
#define MUSTER_LAUNCH_GATED_PODS_H

#include "launch/gated/group.h"

void pod_watch_start(struct gated_controller *controller);
void pods_clear(struct gated_controller *controller);

/* Takes it out of any other group. `set` may be NULL. */
void pod_join(struct group_pod *pod, struct group *group, const char *set);

/* Finds the pod its group. */
void pod_sort(struct gated_controller *controller, struct group_pod *pod);

#endif
