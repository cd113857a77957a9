/* gpu_notices.h - warns where GPUs are not what they seem: on a node whose labels or topology
 * cannot be used, and on a pod that gets several slices. */
#ifndef MUSTER_KUBE_MIRROR_GPU_NOTICES_H
#define MUSTER_KUBE_MIRROR_GPU_NOTICES_H

#include "kube/link.h"

struct gpu_notices;

/* Borrows the link, and listens to its mirror. */
struct gpu_notices *gpu_notices_create(const struct cluster_link *link);

/* Destroy the mirror first. Accepts NULL. */
void gpu_notices_destroy(struct gpu_notices *notices);

#endif
