#include "perf/core/claims.h"

#include "base/atom.h"
#include "sched/view.h"

#define DRIVER "gpu.nvidia.com"
#define MEMORY ((quantity)1000 * 80 << 30)

void bench_add_device_class(struct sched *sched)
{
    struct device_class *class = xcalloc(1, sizeof(*class));

    device_selectors_add(&class->selectors, "device.driver == '" DRIVER
                                            "' && device.attributes['" DRIVER "'].type == 'gpu'");
    sched_put_device_class(sched, DRIVER, class);
}

static void add_text(struct device *device, const char *name, const char *text)
{
    VEC_PUSH(&device->attributes,
             (struct fact){atom_get(DRIVER), atom_get(name), FACT_STRING, .text = atom_get(text)});
}

static void add_gpu(struct slice *slice, size_t node, int64_t index)
{
    struct device *device = VEC_ADD(&slice->devices);
    char *name = xasprintf("gpu-%lld", (long long)index);
    char *uuid = xasprintf("GPU-%zu-%lld", node, (long long)index);

    device->name = atom_get(name);
    add_text(device, "architecture", "Hopper");
    add_text(device, "brand", "Nvidia");
    add_text(device, "type", "gpu");
    add_text(device, "uuid", uuid);
    VEC_PUSH(&device->capacity_facts,
             (struct fact){atom_get(DRIVER), atom_get("memory"), FACT_QUANTITY, .amount = MEMORY});
    VEC_PUSH(&device->capacities, (struct capacity){atom_get("memory"), .total = MEMORY});
    free(uuid);
    free(name);
}

void bench_add_claimed_node(struct sched *sched, size_t number, struct pod_size size)
{
    struct slice *slice = xcalloc(1, sizeof(*slice));
    char *name = xasprintf("node-%zu", number);

    bench_add_node(sched, number, (struct pod_size){size.cpu, size.gib, 0}, 1);
    slice->driver = atom_get(DRIVER);
    slice->pool_name = atom_get(name);
    slice->reach.node = atom_get(name);
    slice->pool_size = 1;
    for (int64_t i = 0; i < size.gpus; i++)
        add_gpu(slice, number, i);
    sched_put_slice(sched, name, slice);
    free(name);
}

const struct pod_shape *bench_claiming_shape(struct sched *sched, struct forecasts *forecasts,
                                             const char *namespace, struct pod_size size)
{
    if (!size.gpus)
        return bench_shape(namespace, size);

    struct pod_shape draft = bench_draft(namespace, (struct pod_size){size.cpu, size.gib, 0});
    struct claim_spec spec = {0};
    struct device_request *request = VEC_ADD(&spec.requests);

    request->name = atom_get("gpus");
    request->class = atom_get(DRIVER);
    request->count = size.gpus;
    device_selectors_add(&request->selectors,
                         "device.capacity['" DRIVER "'].memory.isGreaterThan(quantity('40Gi'))");
    draft.claims = xcalloc(1, sizeof(*draft.claims));
    VEC_PUSH(&draft.claims->list, (struct pod_claim){atom_get("gpus"), atom_get("gpus"),
                                                     .spec = claim_spec_intern(&spec)});
    forecast_claims(forecasts, &sched_cluster(sched)->devices, &draft);
    return shape_intern(&draft);
}
