#include "api/census.h"

#include "base/text.h"
#include "queue/config.h"

const char *const node_state_names[] = {"Ready", "Cordoned", "NotReady", "Leaving", NULL};

const struct node *present_node(const struct sched *sched, const char *name)
{
    const struct node *node = cluster_find_node(sched_cluster(sched), name);

    return node && node->present ? node : NULL;
}

enum node_state node_state_of(const struct node *node)
{
    if (node->spec.leaving)
        return NODE_LEAVING;
    VEC_EACH (taint, &node->spec.taints) {
        if (text_equal(taint->key, "node.kubernetes.io/not-ready") ||
            text_equal(taint->key, "node.kubernetes.io/unreachable"))
            return NODE_NOT_READY;
    }
    return node->spec.cordoned || node->spec.quarantined ? NODE_CORDONED : NODE_READY;
}

static int64_t node_unused(const struct node *node, uint32_t resource)
{
    return resources_get(&node->free, resource) + resources_get(&node->reserved, resource);
}

int64_t node_used_of(const struct node *node, uint32_t resource)
{
    return resources_get(&node->spec.allocatable, resource) - node_unused(node, resource);
}

void node_used(const struct node *node, struct resources *used)
{
    resources_copy(used, &node->spec.allocatable);
    resources_subtract(used, &node->free);
    resources_subtract(used, &node->reserved);
}

/* Free room will not do where names overlap, since each of them then shows what all have taken. */
static int64_t pool_booked(const struct node *node, const struct gpu_pool *pool)
{
    int64_t booked = 0;

    if (!pool->overlaps)
        return resources_get(&node->spec.allocatable, pool->resource) -
               resources_get(&node->free, pool->resource);
    VEC_EACH (booking, &node->bookings)
        booked += gpu_pool_taken(node->gpus, pool, &(*booking)->shape->request);
    return booked;
}

struct pool_use node_pool_use(const struct node *node, const struct gpu_pool *pool)
{
    int64_t reserved = gpu_pool_taken(node->gpus, pool, &node->reserved);
    struct pool_use use = {
        .units = resources_get(&node->spec.allocatable, pool->resource),
        .used = pool_booked(node, pool) - reserved,
    };

    use.unused = MAX(use.units - use.used, 0);
    use.reserved = MIN(use.unused, reserved);
    return use;
}

static struct gpu_count *count_of(struct census *census, const struct gpu_pool *pool)
{
    const char *product = pool->product ? pool->product : "";
    size_t place = 0;
    int order = 1;

    while (place < census->products.len &&
           (order = strcmp(product, census->products.items[place].product)) > 0)
        place++;
    if (order != 0)
        VEC_INSERT(&census->products, place,
                   (struct gpu_count){.product = product, .resource = pool->product_resource});
    return &census->products.items[place];
}

/* The GPUs that the node's spare CPU and memory could serve, at the mean that GPU jobs ask for. */
static double gpus_served(const struct node *node, const struct resources *demand)
{
    static const uint32_t needs[] = {RESOURCE_CPU, RESOURCE_MEMORY};
    double gpus = (double)resources_get(demand, RESOURCE_PHYSICAL_GPU);
    double served = node_unused(node, RESOURCE_PODS) > 0 ? (double)AMOUNT_MAX : 0;

    for (size_t i = 0; i < ARRAY_LEN(needs); i++) {
        double asked = (double)resources_get(demand, needs[i]);

        if (asked > 0)
            served = MIN(served, (double)MAX(node_unused(node, needs[i]), 0) * gpus / asked);
    }
    return served;
}

static bool is_under_maintenance(const struct sched *sched, const struct node *node, int64_t now)
{
    const struct queue_config *config = sched_tree(sched)->config;

    if (!config)
        return false;
    VEC_EACH (window, &config->windows) {
        if (!window->queues.len && window_next(window, now).start <= now &&
            selector_matches(&window->nodes, &node->spec.labels))
            return true;
    }
    return false;
}

static void count_pool(struct census *census, const struct node *node, const struct gpu_pool *pool,
                       const struct resources *demand, bool in_service)
{
    struct gpu_count *count = count_of(census, pool);
    int64_t worth = pool->unit_worth;
    struct pool_use use = node_pool_use(node, pool);
    int64_t unused = use.unused;

    count->total += use.units * worth;
    count->used += use.used * worth;
    if (!in_service) {
        count->unavailable += unused * worth;
        return;
    }
    count->free += unused * worth;
    count->reserved_idle += use.reserved * worth;
    if (unused && worth) {
        int64_t served = (int64_t)(gpus_served(node, demand) / (double)worth + 1e-6);

        count->stranded += MAX(unused - served, 0) * worth;
    }
}

static void add_up(struct census *census, const struct resources *charged)
{
    struct gpu_count *all = &census->all;
    int64_t unnamed = resources_get(charged, RESOURCE_PHYSICAL_GPU);

    VEC_EACH (count, &census->products)
        unnamed -= *count->product ? resources_get(charged, count->resource) : 0;
    VEC_EACH (count, &census->products) {
        int64_t paid = *count->product ? resources_get(charged, count->resource) : unnamed;

        count->uncharged = MAX(count->used - paid, 0);
        all->total += count->total;
        all->used += count->used;
        all->free += count->free;
        all->unavailable += count->unavailable;
        all->stranded += count->stranded;
        all->reserved_idle += count->reserved_idle;
        all->uncharged += count->uncharged;
        if (*count->product)
            resources_set(&census->used, count->resource, count->used);
    }
    resources_set(&census->used, RESOURCE_PHYSICAL_GPU, all->used);
}

void census_take(struct census *census, const struct journal *journal, int64_t now)
{
    const struct cluster *cluster = sched_cluster(journal->sched);

    *census = (struct census){0};
    resources_copy(&census->used, &cluster->allocatable);
    VEC_EACH (each, &cluster->nodes) {
        const struct node *node = *each;

        if (!node || !node->present)
            continue;
        census->nodes[node_state_of(node)]++;
        census->quarantined += node->spec.quarantined;
        resources_subtract(&census->used, &node->free);
        resources_subtract(&census->used, &node->reserved);
        if (!node->gpus)
            continue;
        census->gpu_nodes++;

        bool in_service =
            node_state_of(node) == NODE_READY && !is_under_maintenance(journal->sched, node, now);

        VEC_EACH (pool, &node->gpus->pools) {
            if (pool->shown_as == pool->resource)
                count_pool(census, node, pool, &journal->tallies.gpu_demand, in_service);
        }
    }
    add_up(census, &sched_tree(journal->sched)->root->meter.used);
}

void census_clear(struct census *census)
{
    VEC_CLEAR(&census->products);
    resources_clear(&census->used);
}
