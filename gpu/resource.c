/* resource.c - the tests on resource names. Ids up to RESOURCE_PHYSICAL_GPU are fixed, and need no
 * look at the name. */
#include "gpu/resource.h"

#include "base/text.h"

bool gpu_name_is_nvidia_alias(const char *name)
{
    return text_equal(name, GPU_NVIDIA_SHARED) || text_starts_with(name, GPU_MIG_PREFIX);
}

bool gpu_name_is_routed(const char *name)
{
    return text_starts_with(name, GPU_NVIDIA) || text_starts_with(name, GPU_MIG_PREFIX) ||
           text_ends_with(name, "/gpu");
}

bool resource_is_gpu(uint32_t id)
{
    if (id <= RESOURCE_PHYSICAL_GPU)
        return id == RESOURCE_GPU;
    return gpu_name_is_nvidia_alias(resource_name(id)) || text_equal(resource_name(id), GPU_AMD);
}

bool resource_is_physical_gpu(uint32_t id)
{
    return id == RESOURCE_PHYSICAL_GPU ||
           (id > RESOURCE_PHYSICAL_GPU && text_starts_with(resource_name(id), GPU_PRODUCT_PREFIX));
}

const struct resource *gpu_request(const struct resources *request)
{
    VEC_EACH (entry, request) {
        if (entry->amount > 0 && resource_is_gpu(entry->id))
            return entry;
    }
    return NULL;
}
