#include "gpu/resource.h"
#include "tests/unit/check.h"

static const struct name_case {
    const char *name;
    bool unit, physical, alias, routed;
} cases[] = {
    {"nvidia.com/gpu", .unit = true, .routed = true},
    {"nvidia.com/gpu.shared", .unit = true, .alias = true, .routed = true},
    {"nvidia.com/mig-1g.10gb", .unit = true, .alias = true, .routed = true},
    {"amd.com/gpu", .unit = true, .routed = true},
    {"google.com/tpu", .unit = true, .routed = true},
    {"aws.amazon.com/neuron", .unit = true, .routed = true},
    {"aws.amazon.com/neurondevice", .unit = true, .routed = true},
    {"aws.amazon.com/neuroncore", .unit = true, .routed = true},
    {"habana.ai/gaudi", .unit = true, .routed = true},
    {.name = "google.com/tpu-topology"},
    {.name = "vpc.amazonaws.com/efa"},
    {"example.com/gpu", .routed = true},
    {"nvidia.com/gpumem", .routed = true},
    {"muster/gpu", .physical = true, .routed = true},
    {"muster/gpu.Tesla-T4", .physical = true},
    {.name = "nvidia.com/hostdev"},
    {.name = "cpu"},
};

static void test_name(void **state)
{
    const struct name_case *c = *state;
    const struct resources limits = {&(struct resource){RESOURCE_GPU, 1}, 1, 1};

    assert_int_equal(resource_is_gpu(resource_id(c->name)), c->unit);
    assert_int_equal(resource_is_physical_gpu(resource_id(c->name)), c->physical);
    assert_int_equal(gpu_covering_limit(&limits, resource_id(c->name)) != NULL, c->alias);
    assert_int_equal(gpu_name_is_routed(c->name), c->routed);
}

static const struct cover_case {
    const char *name;
    const char *limits[2];
    const char *asked;
    const char *covering;
    int64_t weight;
} covers[] = {
    {"a core is under a cap on devices", {GPU_NEURON}, GPU_NEURON_CORE, GPU_NEURON, 1},
    {"so is a device by its old name", {GPU_NEURON}, GPU_NEURON_DEVICE, GPU_NEURON, 1},
    {"a device is the most cores that any has", {GPU_NEURON_CORE}, GPU_NEURON, GPU_NEURON_CORE, 8},
    {"a cap on devices comes before one on cores",
     {GPU_NEURON_CORE, GPU_NEURON_DEVICE},
     GPU_NEURON,
     GPU_NEURON_DEVICE,
     1},
    {"a cap of its own", {GPU_NEURON, GPU_NEURON_CORE}, .asked = GPU_NEURON_CORE},
    {"a cap on physical devices", {GPU_NEURON, GPU_PHYSICAL}, .asked = GPU_NEURON_CORE},
    {"another family's cap", {GPU_NEURON}, .asked = GPU_TPU},
};

static void test_cover(void **state)
{
    const struct cover_case *c = *state;
    uint32_t asked = resource_id(c->asked);
    struct resources limits = {0};

    for (size_t i = 0; i < ARRAY_LEN(c->limits) && c->limits[i]; i++)
        resources_set(&limits, resource_id(c->limits[i]), 1);

    const struct resource *limit = gpu_covering_limit(&limits, asked);

    assert_string_equal(limit ? resource_name(limit->id) : "", c->covering ? c->covering : "");
    assert_int_equal(limit ? gpu_covered_weight(asked, limit->id) : 0, c->weight);
    resources_clear(&limits);
}

int main(void)
{
    return RUN_TABLE(test_name, cases) + RUN_TABLE(test_cover, covers);
}
