/* gathered.h - a PodGroup and the manifests of its pods, as a group that is only ever described. */
#ifndef MUSTER_LAUNCH_GATED_GATHERED_H
#define MUSTER_LAUNCH_GATED_GATHERED_H

#include "launch/gated/group.h"

/* What follows from how its pods are made, and is therefore in no outline. */
struct pod_terms {
    bool never_borrows;
    bool is_endless;
};

/* `object` has its sources, as workload/gathering.h says, and loses those whose pods would go to
 * another scheduler. The caller destroys the result. NULL if what is left could never start. */
struct group *gathered_propose(struct gated_controller *controller, const struct kind *kind,
                               json_object *object, struct pod_terms *terms, struct error *err);

#endif
