/* pool.c - believes the labels only where they agree with the node's capacity. Otherwise a unit
 * counts as a whole device, so quota is never undercharged. NVIDIA's labels come before the
 * cloud's. */
#include "gpu/pool.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/atom.h"
#include "base/error.h"
#include "base/text.h"
#include "gpu/clouds.h"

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

static int64_t advertised(const struct node_spec *node, const char *prefix, const char *suffix)
{
    char name[256];

    (void)snprintf(name, sizeof(name), "%s%s", prefix, suffix);
    VEC_EACH (entry, node->capacity.len ? &node->capacity : &node->allocatable) {
        if (text_equal(resource_name(entry->id), name))
            return entry->amount;
    }
    return 0;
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

    bool split = advertised(node, labels->prefix, labels->renamed ? "" : SHARED_SUFFIX) > 0;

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

static bool has_counts(const struct pool_labels *labels)
{
    return labels->count >= 0 || labels->replicas >= 0;
}

static bool explain(const struct pool_labels *labels, const struct gpu_pool *pool,
                    struct error *why)
{
    const char *name = resource_name(pool->resource);

    if (!has_counts(labels)) {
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
int64_t mig_worth(const char *profile, const char *product)
{
    bool has_four =
        product && (text_ends_with(product, "A30") || strcasestr(product, "RTX-PRO-6000") ||
                    strcasestr(product, "RTX-PRO-Server-6000"));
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

/* What a device is, once it is known how many units it gives. */
static void set_device(struct gpu_pool *pool, int64_t replicas, const char *profile, int64_t memory)
{
    pool->replicas = replicas;
    pool->mig = profile != NULL;
    pool->unit_worth = MAX(1, mig_worth(profile, pool->product) / replicas);
    pool->unit_memory = memory / replicas;
}

/* Returns whether NVIDIA's labels agree with capacity. `memory` is used if they give none. */
static bool read_by_discovery(struct gpu_pool *pool, const struct pool_labels *labels,
                              int64_t memory)
{
    pool->strategy = strategy_of(labels);

    int64_t replicas = agreed_replicas(labels, pool->units, pool->strategy != GPU_UNSHARED);

    /* Labels that say "shared" are believed as long as capacity leaves it possible, so that slices
     * of unknown size are not taken for exclusive GPUs. */
    if (!replicas && !labels->renamed && pool->units <= labels->count)
        pool->strategy = GPU_UNSHARED;
    if (labels->memory || mig_profile(labels))
        memory = labels->memory;
    if (!replicas && (pool->strategy != GPU_UNSHARED || pool->units > labels->count))
        memory = 0;
    set_device(pool, MAX(replicas, 1), mig_profile(labels), memory);
    return replicas > 0;
}

/* The units for each device on which capacity and the cloud's labels agree, or 0. */
static int64_t cloud_replicas(const struct cloud_facts *cloud, int64_t units)
{
    if (cloud->strategy != GPU_UNSHARED && cloud->clients && units != cloud->count)
        return units % cloud->clients ? 0 : cloud->clients;
    if (cloud->count && units > cloud->count)
        return units % cloud->count ? 0 : units / cloud->count;
    return cloud->count || (cloud->tells_sharing && cloud->strategy == GPU_UNSHARED);
}

static bool cloud_says_shared(const struct cloud_facts *cloud, int64_t units)
{
    return cloud->count ? units > cloud->count : cloud->strategy != GPU_UNSHARED;
}

/* Returns whether the cloud's labels agree with capacity. If not, it sets only the strategy. */
static bool read_by_cloud(struct gpu_pool *pool, const struct cloud_facts *cloud,
                          const struct pool_labels *labels)
{
    int64_t replicas = cloud_replicas(cloud, pool->units);
    const char *profile = cloud->profile ? cloud->profile : mig_profile(labels);
    bool has_own_memory = labels->memory && (!cloud->profile || mig_profile(labels));

    /* With more units than cards and no word on how, the least isolation is assumed. */
    if (replicas > 1 || (!replicas && cloud_says_shared(cloud, pool->units))) {
        bool is_mps = pool->strategy == GPU_MPS || cloud->strategy == GPU_MPS;

        pool->strategy = is_mps ? GPU_MPS : GPU_TIME_SLICING;
    }
    if (replicas)
        set_device(pool, replicas, profile, has_own_memory ? labels->memory : cloud->memory);
    return replicas > 0;
}

/* GKE's device plugin refuses several slices, except under MPS on a node with one device. */
static bool takes_one_slice(const struct gpu_pool *pool, const struct cloud_facts *cloud,
                            const struct node_spec *node)
{
    if (pool->strategy == GPU_UNSHARED)
        return false;
    if (text_equal(labels_get(&node->labels, GPU_ONE_SLICE_LABEL), "true"))
        return true;
    if (cloud->strategy == GPU_MPS)
        return pool->units > pool->replicas;
    return pool->strategy == GPU_MPS || cloud->strategy == GPU_TIME_SLICING;
}

/* A cloud counts cards, so it can speak only for a pool that has them all. That it says nothing of
 * sharing counts only where NVIDIA's labels say nothing either. */
static bool cloud_may_speak(const struct gpu_pool *pool, const struct pool_labels *labels,
                            const struct cloud_facts *cloud)
{
    if (labels->partial || text_starts_with(labels->prefix, GPU_MIG_PREFIX))
        return false;
    if (cloud->strategy != GPU_UNSHARED || cloud->profile)
        return true;
    if (pool->mig)
        return false;
    return cloud_says_shared(cloud, pool->units) ||
           (!has_counts(labels) && pool->strategy == GPU_UNSHARED);
}

static bool explain_cloud(const struct gpu_pool *pool, struct error *why)
{
    return error_set(why,
                     "the cloud's labels do not say how the capacity of %" PRId64 " %s divides "
                     "among devices, so each unit counts as a whole device",
                     pool->units, resource_name(pool->resource));
}

static bool read_gpus(struct gpu_pool *pool, const struct node_spec *node,
                      const struct cloud_facts *cloud, struct error *why)
{
    struct pool_labels labels;

    read_labels(&labels, node, resource_name(pool->resource));

    const char *product = labels.product ? labels.product : label(node, GPU_NVIDIA, "product");

    set_product(pool, product ? product : cloud->product);

    bool agreed = read_by_discovery(pool, &labels, cloud->memory) ||
                  (cloud_may_speak(pool, &labels, cloud) && read_by_cloud(pool, cloud, &labels));

    pool->one_slice = takes_one_slice(pool, cloud, node);
    if (agreed)
        return true;
    if (!has_counts(&labels) && pool->strategy != GPU_UNSHARED &&
        cloud_says_shared(cloud, pool->units))
        return explain_cloud(pool, why);
    return gpu_kind_of(pool->resource)->family == FAMILY_AMD || explain(&labels, pool, why);
}

/* Cores are not shared, and the node's whole devices tell how many make one. */
static bool read_cores(struct gpu_pool *pool, const struct node_spec *node,
                       const struct cloud_facts *cloud, struct error *why)
{
    int64_t devices = 0;

    for (const struct gpu_kind *kind = gpu_kinds; kind->name; kind++) {
        if (kind->family == gpu_kind_of(pool->resource)->family && !kind->is_core)
            devices = MAX(devices, advertised(node, kind->name, ""));
    }
    devices = devices ? devices : cloud->count;
    if (!devices || pool->units % devices) {
        return error_set(why, "nothing says how many %s make a device, so each counts as one",
                         resource_name(pool->resource));
    }
    set_device(pool, pool->units / devices, NULL, cloud->memory);
    return true;
}

bool pool_read(struct gpu_pool *pool, const struct node_spec *node, const struct resource *capacity,
               struct error *why)
{
    const struct gpu_kind *kind = gpu_kind_of(capacity->id);
    struct cloud_facts cloud;

    cloud_read(&cloud, &node->labels, kind->family);
    *pool = (struct gpu_pool){
        .resource = capacity->id, .shown_as = capacity->id, .units = capacity->amount};
    if (!kind->noun)
        return read_gpus(pool, node, &cloud, why);
    set_product(pool, cloud.product);
    set_device(pool, 1, NULL, cloud.memory);
    return !kind->is_core || read_cores(pool, node, &cloud, why);
}
