/* trial.h - readies a parent that has not been submitted, so that what-if can read it as a job. */
#ifndef MUSTER_LAUNCH_GATED_REPLICAS_TRIAL_H
#define MUSTER_LAUNCH_GATED_REPLICAS_TRIAL_H

#include "launch/gated/group.h"

/* Does to its templates what webhooks would do to its pods. NULL if none would come to muster, or
 * if it is not valid. `never_borrows` is set as its gangs would have it. */
struct group *parent_propose(struct gated_controller *controller, const struct kind *kind,
                             json_object *parent, bool *never_borrows, struct error *err);

#endif
