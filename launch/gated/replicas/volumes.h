/* volumes.h - the volumes that a StatefulSet adds to its pods from its volumeClaimTemplates. */
#ifndef MUSTER_LAUNCH_GATED_REPLICAS_VOLUMES_H
#define MUSTER_LAUNCH_GATED_REPLICAS_VOLUMES_H

#include "launch/gated/group.h"

/* The volumeClaimTemplates of a StatefulSet or a LeaderWorkerSet; NULL if it has none. */
json_object *claim_templates_of(json_object *parent);

/* Adds them to the template of the pod of that name, which is NULL for no pod in particular. A
 * claim that exists is named. Any other is planned as an ephemeral one, which has the same class
 * and size. */
void add_claimed_volumes(const struct mirror *mirror, json_object *parent, const char *pod_name,
                         json_object *template);

#endif
