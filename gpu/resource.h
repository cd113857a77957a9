/* resource.h - decides which resource names mean a GPU. No other file spells them out, except that
 * base/resources.c fixes the ids of nvidia.com/gpu and muster/gpu, and the scale of the latter.
 *
 * A unit is what a node advertises and a pod asks for: a whole device or a slice of one. Physical
 * GPUs exist only in quota, where they count what units are worth. */
#ifndef MUSTER_GPU_RESOURCE_H
#define MUSTER_GPU_RESOURCE_H

#include "base/resources.h"

#define GPU_NVIDIA "nvidia.com/gpu"
#define GPU_NVIDIA_SHARED "nvidia.com/gpu.shared"
#define GPU_AMD "amd.com/gpu"
#define GPU_PHYSICAL "muster/gpu"

/* Followed by a MIG profile, and by a product. */
#define GPU_MIG_PREFIX "nvidia.com/mig-"
#define GPU_PRODUCT_PREFIX "muster/gpu."

/* True for the units that muster prices and packs: NVIDIA's under any name, and AMD's. */
bool resource_is_gpu(uint32_t id);

/* True for muster/gpu and muster/gpu.<product>. */
bool resource_is_physical_gpu(uint32_t id);

/* True for the names under which NVIDIA's devices escape a limit on nvidia.com/gpu. */
bool gpu_name_is_nvidia_alias(const char *name);

/* True for every priced unit, and for what only looks like a GPU, such as example.com/gpu. It is
 * wider on purpose: a pod that asks for such a device must queue, and quota can cap it by name. */
bool gpu_name_is_routed(const char *name);

/* The same in CEL, for a name in the variable `r`. */
#define GPU_NAME_IS_ROUTED_CEL \
    "r.startsWith('" GPU_NVIDIA "') || r.startsWith('" GPU_MIG_PREFIX "') || r.endsWith('/gpu')"

/* The first entry of `request` that asks for GPU units, or NULL. */
const struct resource *gpu_request(const struct resources *request);

#endif
