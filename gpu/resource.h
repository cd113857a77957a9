/* resource.h - decides which resource names mean a GPU, by which muster means any accelerator. No
 * other file spells them out, except that base/resources.c fixes the ids of nvidia.com/gpu and
 * muster/gpu, and the scale of the latter.
 *
 * A unit is what a node advertises and a pod asks for: a whole device or a slice of one. Physical
 * GPUs exist only in quota, where they count what units are worth. */
#ifndef MUSTER_GPU_RESOURCE_H
#define MUSTER_GPU_RESOURCE_H

#include "base/resources.h"

#define GPU_NVIDIA "nvidia.com/gpu"
#define GPU_NVIDIA_SHARED "nvidia.com/gpu.shared"
#define GPU_AMD "amd.com/gpu"
#define GPU_TPU "google.com/tpu"
#define GPU_GAUDI "habana.ai/gaudi"
#define GPU_NEURON "aws.amazon.com/neuron"
#define GPU_NEURON_DEVICE "aws.amazon.com/neurondevice" /* the same, until Neuron 2.20 */
#define GPU_NEURON_CORE "aws.amazon.com/neuroncore"
#define GPU_CLAIMED "dra.muster/gpu" /* of any other DRA driver */
#define GPU_PHYSICAL "muster/gpu"

/* Followed by a MIG profile, and by a product. */
#define GPU_MIG_PREFIX "nvidia.com/mig-"
#define GPU_PRODUCT_PREFIX "muster/gpu."

/* Bits, so that a table can name several. */
enum gpu_family {
    FAMILY_NVIDIA = 1 << 0,
    FAMILY_AMD = 1 << 1,
    FAMILY_TPU = 1 << 2,
    FAMILY_NEURON = 1 << 3,
    FAMILY_GAUDI = 1 << 4,
    FAMILY_OTHER = 1 << 5,
};

struct gpu_kind {
    const char *name; /* the resource's, or with a final "-" how it starts */
    enum gpu_family family;
    const char *noun; /* what to call a unit; NULL for a GPU proper */
    bool is_core;     /* a part of a device that the node also offers whole, under another name */
};

/* Ends with a row that has no name. */
extern const struct gpu_kind gpu_kinds[];

/* NULL unless muster prices and packs the resource's units. */
const struct gpu_kind *gpu_kind_of(uint32_t id);

static inline bool resource_is_gpu(uint32_t id)
{
    return id <= RESOURCE_PHYSICAL_GPU ? id == RESOURCE_GPU : gpu_kind_of(id) != NULL;
}

/* What a device plugin would call the devices of this DRA driver; 0 if they are not GPUs. */
uint32_t gpu_resource_of_driver(const char *driver);

/* True for muster/gpu and muster/gpu.<product>. */
bool resource_is_physical_gpu(uint32_t id);

/* The entry of `limits` that covers a resource for want of one of its own, or NULL. Otherwise a pod
 * could get round that limit by asking for the same devices under another name. */
const struct resource *gpu_covering_limit(const struct resources *limits, uint32_t id);

/* What one unit of `id` counts against the covering limit on `limit`. Never less than it is worth
 * on any node. */
int64_t gpu_covered_weight(uint32_t id, uint32_t limit);

/* True for every priced unit, and for what only looks like a GPU, such as example.com/gpu. It is
 * wider on purpose: a pod that asks for such a device must queue, and quota can cap it by name. */
bool gpu_name_is_routed(const char *name);

/* The same in CEL, for a name in the variable `r`. The caller frees it. */
char *gpu_name_is_routed_cel(void);

/* The first entry of `request` that asks for GPU units, or NULL. */
const struct resource *gpu_request(const struct resources *request);

#endif
