/* job.h - jobs that wait suspended, with no pods, whatever their kind. */
#ifndef MUSTER_LAUNCH_GATED_STYLES_JOB_H
#define MUSTER_LAUNCH_GATED_STYLES_JOB_H

#include "launch/gated/group.h"

struct shape_uses group_shapes(const struct group *group);

/* The pod that is dry-run for its first set, for the caller to free. NULL once the job has ended.
 */
json_object *group_probe(const struct group *group);

/* The template of a set's pods, or NULL. Borrowed. */
json_object *group_template(const struct group *group, const char *set);

/* False if the API server has called one of the job's templates invalid. */
bool group_check_templates(const struct group *group, struct error *err);

/* A job that is only ever described, for the caller to destroy. NULL if it is not valid. */
struct group *group_propose(struct gated_controller *controller, const struct kind *kind,
                            json_object *job, struct error *err);

/* Gives such a job the part that its controller would make from `source`. Call it once. */
void group_foresee(struct group *group, json_object *source);

#endif
