/* job_roles.h - how many members a job has at the moment, from its outline and its pods. */
#ifndef MUSTER_LAUNCH_GATED_STYLES_JOB_ROLES_H
#define MUSTER_LAUNCH_GATED_STYLES_JOB_ROLES_H

#include "launch/gated/group.h"
#include "workload/shapes.h"

/* `shapes` go by set, and may be none. */
void roles_from_outline(struct group *group, const struct outline *outline,
                        struct shape_uses shapes);

/* For a job that has ended and left pods running: they alone are its members. */
void roles_from_remains(struct group *group);

/* Whether the pod may join the job's group, which `owner` names. */
bool group_owns_pod(const struct group *group, const struct group_pod *pod,
                    const struct pod_owner *owner);

#endif
