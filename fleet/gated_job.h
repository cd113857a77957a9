/* gated_job.h - what differs for a job whose pods another controller creates on the member. */
#ifndef MUSTER_FLEET_GATED_JOB_H
#define MUSTER_FLEET_GATED_JOB_H

#include "kinds/kubeflow/spec.h"

/* As job_read(), for a job and its manifest_of_job(). `spec` gets its names and run policy, and no
 * roles. */
bool gated_job_read(struct job_spec *spec, struct job_request *request, int32_t *replicas,
                    const struct kind *kind, json_object *job, json_object *manifest,
                    struct error *err);

/* Removes from a manifest what ties it to the hub's own object. */
void gated_job_detach(const struct kind *kind, json_object *manifest);

/* Gives an edited manifest what the member has set on the copy and an edit must not undo. */
void gated_job_carry_over(const struct kind *kind, json_object *manifest, json_object *copy);

#endif
