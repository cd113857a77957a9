/* resource.c - the table of accelerators, and the tests on resource names. Ids up to
 * RESOURCE_PHYSICAL_GPU are fixed, and need no look at the name. */
#include "gpu/resource.h"

#include "base/buffer.h"
#include "base/text.h"

#define ROUTED_SUFFIX "/gpu"

/* Trainium2 has this many. */
#define NEURON_CORES_MAX 8

const struct gpu_kind gpu_kinds[] = {
    {GPU_NVIDIA, .family = FAMILY_NVIDIA},
    {GPU_NVIDIA_SHARED, .family = FAMILY_NVIDIA},
    {GPU_MIG_PREFIX, .family = FAMILY_NVIDIA},
    {GPU_AMD, .family = FAMILY_AMD},
    {GPU_TPU, FAMILY_TPU, .noun = "TPU chip"},
    {GPU_NEURON, FAMILY_NEURON, .noun = "Neuron device"},
    {GPU_NEURON_DEVICE, FAMILY_NEURON, .noun = "Neuron device"},
    {GPU_NEURON_CORE, FAMILY_NEURON, .noun = "Neuron core", .is_core = true},
    {GPU_GAUDI, FAMILY_GAUDI, .noun = "Gaudi device"},
    {GPU_CLAIMED, .family = FAMILY_OTHER},
    {0},
};

/* By resource id, so that each name is compared once. */
static VEC(const struct gpu_kind *) known;

static const struct gpu_kind *find_kind(const char *name)
{
    for (const struct gpu_kind *kind = gpu_kinds; kind->name; kind++) {
        if (text_ends_with(kind->name, "-") ? text_starts_with(name, kind->name)
                                            : text_equal(name, kind->name))
            return kind;
    }
    return NULL;
}

const struct gpu_kind *gpu_kind_of(uint32_t id)
{
    while (known.len <= id) {
        const struct gpu_kind *kind = find_kind(resource_name((uint32_t)known.len));

        VEC_PUSH(&known, kind);
    }
    return known.items[id];
}

uint32_t gpu_resource_of_driver(const char *driver)
{
    static const char *const twins[][2] = {
        {"gpu.nvidia.com", GPU_NVIDIA}, {"gpu.amd.com", GPU_AMD},       {"tpu.google.com", GPU_TPU},
        {"neuron.aws.com", GPU_NEURON}, {"gaudi.intel.com", GPU_GAUDI},
    };

    for (size_t i = 0; i < ARRAY_LEN(twins); i++) {
        if (text_equal(driver, twins[i][0]))
            return resource_id(twins[i][1]);
    }
    return text_starts_with(driver, "gpu.") ? resource_id(GPU_CLAIMED) : 0;
}

bool resource_is_physical_gpu(uint32_t id)
{
    return id == RESOURCE_PHYSICAL_GPU ||
           (id > RESOURCE_PHYSICAL_GPU && text_starts_with(resource_name(id), GPU_PRODUCT_PREFIX));
}

/* The first in the table's order, so one on whole devices if there is any. */
static const struct resource *neuron_limit(const struct resources *limits)
{
    const struct resource *first = NULL;

    VEC_EACH (limit, limits) {
        const struct gpu_kind *kind = gpu_kind_of(limit->id);

        if (kind && kind->family == FAMILY_NEURON && (!first || kind < gpu_kind_of(first->id)))
            first = limit;
    }
    return first;
}

const struct resource *gpu_covering_limit(const struct resources *limits, uint32_t id)
{
    const struct gpu_kind *kind = gpu_kind_of(id);

    if (!kind || resources_find(limits, id) || resources_find(limits, RESOURCE_PHYSICAL_GPU))
        return NULL;
    if (kind->family == FAMILY_NVIDIA)
        return resources_find(limits, RESOURCE_GPU);
    return kind->family == FAMILY_NEURON ? neuron_limit(limits) : NULL;
}

int64_t gpu_covered_weight(uint32_t id, uint32_t limit)
{
    return gpu_kind_of(limit)->is_core && !gpu_kind_of(id)->is_core ? NEURON_CORES_MAX : 1;
}

bool gpu_name_is_routed(const char *name)
{
    return text_starts_with(name, GPU_NVIDIA) || text_ends_with(name, ROUTED_SUFFIX) ||
           find_kind(name);
}

/* The three patterns take in every GPU proper. */
char *gpu_name_is_routed_cel(void)
{
    struct buffer out = {0};
    const char *separator = "";

    buffer_puts(&out, "r.startsWith('" GPU_NVIDIA "') || r.startsWith('" GPU_MIG_PREFIX "') || "
                      "r.endsWith('" ROUTED_SUFFIX "') || r in [");
    for (const struct gpu_kind *kind = gpu_kinds; kind->name; kind++) {
        if (!kind->noun)
            continue;
        buffer_printf(&out, "%s'%s'", separator, kind->name);
        separator = ", ";
    }
    buffer_puts(&out, "]");
    return buffer_take(&out);
}

const struct resource *gpu_request(const struct resources *request)
{
    VEC_EACH (entry, request) {
        if (entry->amount > 0 && resource_is_gpu(entry->id))
            return entry;
    }
    return NULL;
}
