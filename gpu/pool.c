/* pool.c - believes the labels only where they agree with the node's capacity. Otherwise a unit
 * counts as a whole device, so quota is never undercharged. */
#include "gpu/pool.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/atom.h"
#include "base/error.h"
#include "base/text.h"

#define SHARED_SUFFIX ".shared"

/* Far above any real count, and low enough that no product overflows. */
#define LABEL_COUNT_MAX 1000000

/* Old releases wrote bytes where the label now has MiB. No GPU has this many MiB. */
#define MEMORY_IN_BYTES_FROM (INT64_C(1) << 24)

/* What the labels say, which may be wrong. A count that is absent or no number is -1. */
struct pool_labels {
    char prefix[128]; /* nvidia.com/gpu or nvidia.com/mig-1g.10gb */
    int64_t count;
    int64_t replicas;
    int64_t memory;
    const char *product;
    const char *strategy;
    bool renamed; /* the resource's name ends in .shared */
    bool partial; /* `count` may include devices that go by another name */
};

static const char *label(const struct node_spec *node, const char *prefix, const char *suffix)
{
    char key[256];

    (void)snprintf(key, sizeof(key), "%s.%s", prefix, suffix);
    return labels_get(&node->labels, key);
}

static int64_t number(const char *text, int64_t most)
{
    int64_t value = 0;

    return text && text_to_int(text, &value) && value >= 0 && value <= most ? value : -1;
}

static bool advertises(const struct node_spec *node, const char *prefix, const char *suffix)
{
    char name[256];

    (void)snprintf(name, sizeof(name), "%s%s", prefix, suffix);
    VEC_EACH (entry, &node->capacity) {
        if (entry->amount > 0 && text_equal(resource_name(entry->id), name))
            return true;
    }
    return false;
}

static void read_labels(struct pool_labels *labels, const struct node_spec *node, const char *name)
{
    labels->renamed = text_ends_with(name, SHARED_SUFFIX);
    (void)snprintf(labels->prefix, sizeof(labels->prefix), "%.*s",
                   (int)(strlen(name) - (labels->renamed ? strlen(SHARED_SUFFIX) : 0)), name);
    labels->count = number(label(node, labels->prefix, "count"), LABEL_COUNT_MAX);
    labels->replicas = number(label(node, labels->prefix, "replicas"), LABEL_COUNT_MAX);
    labels->memory = MAX(0, number(label(node, labels->prefix, "memory"), AMOUNT_MAX));
    if (labels->memory < MEMORY_IN_BYTES_FROM)
        labels->memory <<= 20;
    labels->product = label(node, labels->prefix, "product");
    labels->strategy = label(node, labels->prefix, "sharing-strategy");

    bool split = advertises(node, labels->prefix, labels->renamed ? "" : SHARED_SUFFIX);

    labels->partial = split || (!text_starts_with(name, GPU_MIG_PREFIX) &&
                                text_equal(label(node, "nvidia.com/mig", "strategy"), "mixed"));

    /* Where only some devices are shared and renamed, the old name is left to the others. */
    if (split && !labels->renamed) {
        labels->replicas = 1;
        labels->strategy = NULL;
    }
}

static enum gpu_strategy strategy_of(const struct pool_labels *labels)
{
    if (text_equal(labels->strategy, "mps"))
        return GPU_MPS;
    if (labels->renamed || labels->replicas > 1 ||
        (labels->replicas < 0 && text_equal(labels->strategy, "time-slicing")) ||
        (labels->product && text_ends_with(labels->product, "-SHARED")))
        return GPU_TIME_SLICING;
    return GPU_UNSHARED;
}

/* The units for each device on which capacity and labels agree, or 0. */
static int64_t agreed_replicas(const struct pool_labels *labels, int64_t units, bool shared)
{
    int64_t replicas = labels->replicas;

    if (replicas < 0 && labels->count > 0)
        replicas = shared ? units / labels->count : 1;
    if (replicas < 1 || units % replicas || shared != (replicas > 1))
        return 0;
    if (labels->count < 0 || units / replicas == labels->count)
        return replicas;
    return labels->partial && units / replicas < labels->count ? replicas : 0;
}

static bool explain(const struct pool_labels *labels, const struct gpu_pool *pool,
                    struct error *why)
{
    const char *name = resource_name(pool->resource);

    if (labels->count < 0 && labels->replicas < 0) {
        return error_set(why,
                         "there is no usable label %s.count, so each %s counts as a whole device",
                         labels->prefix, name);
    }
    return error_set(why,
                     "the capacity of %" PRId64 " %s contradicts the labels %s.count and "
                     "%s.replicas, so each unit counts as a whole device",
                     pool->units, name, labels->prefix, labels->prefix);
}

/* The profile, such as "3g.40gb", or NULL. */
static const char *mig_profile(const struct pool_labels *labels)
{
    if (text_starts_with(labels->prefix, GPU_MIG_PREFIX))
        return labels->prefix + strlen(GPU_MIG_PREFIX);

    const char *mark = labels->product ? strstr(labels->product, "-MIG-") : NULL;

    return mark && !text_starts_with(mark, "-MIG-INVALID") ? mark + strlen("-MIG-") : NULL;
}

/* A profile starts with its share of the card's compute slices, of which most cards have 7. */
static int64_t device_worth(const char *profile, const char *product)
{
    bool has_four = product && (text_ends_with(product, "A30") || strstr(product, "RTX-PRO-6000"));
    int64_t slices = has_four ? 4 : 7;

    if (!profile || *profile < '1' || *profile > '7')
        return GPU_WHOLE;
    return GPU_WHOLE / slices * MIN(*profile - '0', slices);
}

static void set_product(struct gpu_pool *pool, const char *text)
{
    if (text_is_empty(text))
        return;

    const char *mig = strstr(text, "-MIG-");
    size_t len = strlen(text) - (text_ends_with(text, "-SHARED") ? strlen("-SHARED") : 0);
    char *name =
        xasprintf(GPU_PRODUCT_PREFIX "%.*s", (int)(mig ? (size_t)(mig - text) : len), text);

    pool->product = atom_get(name + strlen(GPU_PRODUCT_PREFIX));
    pool->product_resource = resource_id(name);
    free(name);
}

bool pool_read(struct gpu_pool *pool, const struct node_spec *node, const struct resource *capacity,
               struct error *why)
{
    const char *name = resource_name(capacity->id);
    struct pool_labels labels;

    read_labels(&labels, node, name);
    *pool = (struct gpu_pool){
        .resource = capacity->id,
        .units = capacity->amount,
        .strategy = strategy_of(&labels),
        .mig = mig_profile(&labels) != NULL,
    };
    set_product(pool, labels.product ? labels.product : label(node, GPU_NVIDIA, "product"));

    int64_t replicas = agreed_replicas(&labels, pool->units, pool->strategy != GPU_UNSHARED);

    /* Labels that say "shared" are believed as long as capacity leaves it possible, so that slices
     * of unknown size are not taken for exclusive GPUs. */
    if (!replicas && !labels.renamed && pool->units <= labels.count)
        pool->strategy = GPU_UNSHARED;
    pool->replicas = MAX(replicas, 1);
    pool->unit_worth = MAX(1, device_worth(mig_profile(&labels), pool->product) / pool->replicas);
    if (replicas || (pool->strategy == GPU_UNSHARED && pool->units <= labels.count))
        pool->unit_memory = labels.memory / pool->replicas;
    pool->one_slice = pool->strategy == GPU_MPS ||
                      (pool->strategy == GPU_TIME_SLICING &&
                       text_equal(labels_get(&node->labels, GPU_ONE_SLICE_LABEL), "true"));
    return replicas || text_equal(name, GPU_AMD) || explain(&labels, pool, why);
}
