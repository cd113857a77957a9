/* first_pod.h - the first pod of a batch Job that names no queue, as a group that is only ever
 * described. Such a Job's pods are routed, and queued one by one. */
#ifndef MUSTER_LAUNCH_GATED_FIRST_POD_H
#define MUSTER_LAUNCH_GATED_FIRST_POD_H

#include "launch/gated/gathered.h"

bool job_has_lone_pods(const struct gated_controller *controller, const struct kind *kind,
                       json_object *job);

/* For such a job, which it changes. The caller destroys the result. NULL if it is not valid. */
struct group *first_pod_propose(struct gated_controller *controller, json_object *job,
                                struct pod_terms *terms, struct error *err);

#endif
