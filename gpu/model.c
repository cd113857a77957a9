/* model.c - owns the table of GPU models, and prices units in physical GPUs. */
#include "gpu/model.h"

#include <inttypes.h>

#include "base/atom.h"
#include "base/error.h"
#include "base/key.h"
#include "base/strmap.h"
#include "gpu/claimed.h"
#include "gpu/pool.h"

static struct strmap models;
static VEC(uint32_t) free_slots;

const struct gpu_pool *gpu_model_pool(const struct gpu_model *gpus, uint32_t resource)
{
    if (!gpus)
        return NULL;
    VEC_EACH (pool, &gpus->pools) {
        if (pool->resource == resource)
            return pool;
    }
    return NULL;
}

int64_t gpu_pool_taken(const struct gpu_model *gpus, const struct gpu_pool *pool,
                       const struct resources *amounts)
{
    quantity taken = 0;

    VEC_EACH (other, &gpus->pools) {
        if (other->shown_as == pool->resource)
            taken += (quantity)resources_get(amounts, other->resource) * pool->replicas /
                     other->replicas;
    }
    return (int64_t)MAX(MIN(taken, AMOUNT_MAX), -AMOUNT_MAX);
}

void gpu_list_overlap(const struct gpu_model *gpus, struct resources *weights)
{
    for (size_t i = 0; gpus && i < gpus->pools.len; i++) {
        const struct gpu_pool *pool = &gpus->pools.items[i];

        if (pool->overlaps)
            resources_set(weights, pool->resource,
                          MAX(gpu_model_pool(gpus, pool->shown_as)->replicas / pool->replicas, 1));
    }
}

bool gpu_pool_is_sliced(const struct gpu_pool *pool)
{
    return pool->strategy != GPU_UNSHARED || (pool->mig && pool->resource == RESOURCE_GPU);
}

static void add_amount(struct resources *total, uint32_t id, int64_t amount, int64_t times)
{
    struct resource entry = {id, amount};

    resources_add_times(total, &(struct resources){&entry, 1, 1}, times);
}

static void add_units(struct resources *total, const struct gpu_pool *pool, int64_t units)
{
    add_amount(total, RESOURCE_PHYSICAL_GPU, pool ? pool->unit_worth : GPU_WHOLE, units);
    if (pool && pool->product)
        add_amount(total, pool->product_resource, pool->unit_worth, units);
}

/* Overlapping names add up, as in a pod that asks for a device and a core, but not to more than the
 * node has: its allocatable lists the same devices under each. One name alone is never cut short,
 * since it may be the need of a whole gang. */
static void add_overlapping(struct resources *total, const struct gpu_model *gpus,
                            const struct gpu_pool *shown, const struct resources *units)
{
    int64_t most = shown->units;

    VEC_EACH (entry, units)
        most = MAX(most, gpu_pool_taken(gpus, shown, &(struct resources){entry, 1, 1}));
    add_units(total, shown, MIN(gpu_pool_taken(gpus, shown, units), most));
}

void gpu_add_worth(struct resources *total, const struct gpu_model *gpus,
                   const struct resources *units)
{
    const struct gpu_pool *overlapping = NULL;

    VEC_EACH (entry, units) {
        if (entry->amount <= 0 || !resource_is_gpu(entry->id))
            continue;

        const struct gpu_pool *pool = gpu_model_pool(gpus, entry->id);

        if (pool && pool->overlaps)
            overlapping = gpu_model_pool(gpus, pool->shown_as);
        else
            add_units(total, pool, entry->amount);
    }
    if (overlapping)
        add_overlapping(total, gpus, overlapping, units);
}

int64_t gpu_worth(const struct gpu_model *gpus, const struct resources *units)
{
    struct resources total = {0};

    gpu_add_worth(&total, gpus, units);

    int64_t worth = resources_get(&total, RESOURCE_PHYSICAL_GPU);

    resources_clear(&total);
    return worth;
}

/* Only the first fault is kept, so that a node has one warning. */
static void warn(struct gpu_model *model, const struct error *why)
{
    if (!model->warning)
        model->warning = xstrdup(why->text);
}

static void read_layout(struct gpu_model *model, const char *text)
{
    int64_t devices = 0;
    struct error why;

    if (!layout_parse(text, &model->layout, &why)) {
        error_wrap(&why, "the annotation " LAYOUT_ANNOTATION " is ignored");
        warn(model, &why);
        return;
    }
    VEC_EACH (pool, &model->pools) {
        /* The layout counts GPU cards, and nothing says which card holds which instance. */
        if (pool->mig || gpu_kind_of(pool->resource)->noun) {
            model->layout = (struct layout){0};
            return;
        }
        devices += pool->units / pool->replicas;
    }
    if (devices != layout_gpus(&model->layout)) {
        error_set(&why,
                  "the annotation " LAYOUT_ANNOTATION " is ignored: it has %" PRId64
                  " GPUs and the node %" PRId64,
                  layout_gpus(&model->layout), devices);
        warn(model, &why);
        model->layout = (struct layout){0};
    }
}

static bool is_neuron(const struct gpu_pool *pool)
{
    return gpu_kind_of(pool->resource)->family == FAMILY_NEURON;
}

/* Ties go by the table of kinds, since ids differ between runs. */
static bool is_finer(const struct gpu_pool *a, const struct gpu_pool *b)
{
    if (a->units != b->units)
        return a->units > b->units;
    return gpu_kind_of(a->resource) < gpu_kind_of(b->resource);
}

static void mark_overlaps(struct gpu_model *model)
{
    const struct gpu_pool *finest = NULL;
    size_t names = 0;

    VEC_EACH (pool, &model->pools) {
        names += is_neuron(pool);
        if (is_neuron(pool) && (!finest || is_finer(pool, finest)))
            finest = pool;
    }
    VEC_EACH (pool, &model->pools) {
        pool->overlaps = finest && names > 1 && is_neuron(pool);
        if (pool->overlaps)
            pool->shown_as = finest->resource;
    }
}

static void add_offerings(struct gpu_model *model, const struct device_stock *stock)
{
    VEC_EACH (offering, &stock->offerings) {
        size_t place = model->pools.len;

        while (place && model->pools.items[place - 1].resource > offering->resource)
            place--;
        if (resource_is_gpu(offering->resource))
            VEC_INSERT(&model->pools, place, gpu_pool_of_offering(offering));
    }
}

static void read_model(struct gpu_model *model, const struct node_spec *node,
                       const struct device_stock *stock)
{
    VEC_EACH (entry, node->capacity.len ? &node->capacity : &node->allocatable) {
        struct error why;

        if (entry->amount > 0 && resource_is_gpu(entry->id) && !stock_offering(stock, entry->id) &&
            !pool_read(VEC_ADD(&model->pools), node, entry, &why))
            warn(model, &why);
    }
    add_offerings(model, stock);
    mark_overlaps(model);
    if (model->pools.len && node->topology)
        read_layout(model, node->topology);
}

static void write_key(struct buffer *key, const struct gpu_model *model)
{
    VEC_EACH (pool, &model->pools) {
        key_add_text(key, resource_name(pool->resource));
        key_add_text(key, pool->product);
        buffer_printf(key, "%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %d %d %d%s;",
                      pool->units, pool->replicas, pool->unit_worth, pool->unit_memory,
                      (int)pool->strategy, pool->mig, pool->one_slice,
                      pool->claims_only ? " claims" : "");
    }
    key_add_text(key, model->warning);
    layout_format(key, &model->layout);
}

static void model_clear(struct gpu_model *model)
{
    VEC_EACH (pool, &model->pools)
        atom_release(pool->product);
    VEC_CLEAR(&model->pools);
    free(model->warning);
}

/* Takes the draft's contents. */
static struct gpu_model *add_model(const struct gpu_model *draft, const char *key)
{
    struct gpu_model *model = xmemdup(draft, sizeof(*draft));

    model->slot = free_slots.len ? VEC_POP(&free_slots) : (uint32_t)strmap_len(&models);
    model->key = strmap_put(&models, key, model);
    for (const char *c = key; *c; c++)
        model->hash = model->hash * 31 + (unsigned char)*c;
    return model;
}

static const struct gpu_model *find_model(const struct node_spec *node,
                                          const struct device_stock *stock)
{
    struct gpu_model draft = {0};
    struct buffer key = {0};

    read_model(&draft, node, stock);
    if (!draft.pools.len)
        return NULL;
    write_key(&key, &draft);

    struct gpu_model *model = strmap_get(&models, key.data);

    if (model)
        model_clear(&draft);
    else
        model = add_model(&draft, key.data);
    buffer_clear(&key);
    return gpu_model_hold(model);
}

const struct gpu_model *gpu_model_get(const struct node_spec *node)
{
    return find_model(node, &(struct device_stock){0});
}

const struct gpu_model *gpu_model_of(const struct node *node)
{
    return find_model(&node->spec, &node->stock);
}

const struct gpu_model *gpu_model_hold(const struct gpu_model *gpus)
{
    if (gpus)
        ((struct gpu_model *)gpus)->holds++;
    return gpus;
}

void gpu_model_release(const struct gpu_model *gpus)
{
    struct gpu_model *model = (struct gpu_model *)gpus;

    if (!model || --model->holds)
        return;
    VEC_PUSH(&free_slots, model->slot);
    strmap_remove(&models, model->key);
    model_clear(model);
    free(model);
}
