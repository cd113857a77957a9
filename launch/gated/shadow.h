/* shadow.h - the gated controller of a shadow (see own/shadow.h) follows the jobs that another
 * muster holds and releases, and writes nothing. Pods of no job only take their room. */
#ifndef MUSTER_LAUNCH_GATED_SHADOW_H
#define MUSTER_LAUNCH_GATED_SHADOW_H

#include "launch/gated/controller.h"
#include "workload/startup.h"

/* Each `job` is an API object of `kind`. */

/* Call it for each new version. It frees the room of a job that the other muster has stopped. */
void gated_shadow_follow(struct gated_controller *controller, const struct kind *kind,
                         json_object *job);

/* Whether the core holds room for the job, or has found that it must wait. */
bool gated_shadow_counts_job(struct gated_controller *controller, const struct kind *kind,
                             json_object *job);

uint32_t gated_shadow_bound_pods(struct gated_controller *controller, const struct kind *kind,
                                 json_object *job);

/* NULL if the job is not known yet. Borrowed for the turn. */
const struct startup *gated_shadow_startup(struct gated_controller *controller,
                                           const struct kind *kind, json_object *job);

/* Whether any pod of a job of this name has not ended. The job itself may be gone. */
bool gated_shadow_has_live_pods(const struct gated_controller *controller, const struct kind *kind,
                                const char *namespace, const char *name);

#endif
