/* attach.h - the limits of one node on the volumes that its pods use: how many each CSI driver can
 * attach, and disks that only one pod there may have. */
#ifndef MUSTER_CLUSTER_ATTACH_H
#define MUSTER_CLUSTER_ATTACH_H

#include "cluster/cluster.h"

/* Whether attach_check() could refuse the pod anywhere. */
bool attach_matters(const struct storage *storage, const struct pod_shape *shape);

/* With a refusal, sets `culprit` to the name of a mount. */
enum refusal attach_check(const struct storage *storage, const struct pod_shape *shape,
                          const struct node *node, const char **culprit);

/* The claim that the mount names if that exists, else its template, else NULL. */
const struct claim *mount_claim(const struct storage *storage, const struct mount *mount);

#endif
