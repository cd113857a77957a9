/* mix.c - learns the shapes of submitted pods, prices them, and turns the prices into a tariff for
 * each pool. Its memory is bounded. */
#include "gpu/mix.h"

#include <float.h>

#include "base/key.h"
#include "cluster/fit.h"

#define SHAPES_MAX 256

/* Past this many pods every count is halved, so the mix follows a changing workload. */
#define MEMORY_PODS 16384

/* Prices are whole numbers that add up to this, so that their sum is the same in any order. */
#define PRICE_TOTAL (1 << 24)

/* How many nodes of a type are asked whether a shape's rules allow them. */
#define SAMPLE_NODES 8

/* The weight of the GPUs that the free CPU and memory could feed, beside the shapes that fit. */
#define FEED_WEIGHT 0.3F

/* Added to every shape's supply, as a share of all free GPUs, so that a rare shape whose room has
 * run out does not outweigh the rest. */
#define CUSHION_SHARE 0.01

/* Pods that differ by a few percent in CPU or memory, told by the first of them. */
struct seen_shape {
    const struct pod_shape *shape;
    struct wishes wishes; /* without the strings */
    struct amounts request;
    double pods;
    double price;
};

static void seen_shape_destroy(void *item)
{
    struct seen_shape *seen = item;

    shape_release(seen->shape);
    free(seen);
}

void mix_clear(struct mix *mix)
{
    strmap_clear(&mix->shapes, seen_shape_destroy);
    buffer_clear(&mix->key);
    VEC_CLEAR(&mix->tariffs);
}

/* Keeps the four leading bits. */
static int64_t roughly(int64_t amount)
{
    int spare = amount < 16 ? 0 : 60 - __builtin_clzll((unsigned long long)amount);

    return amount >> spare << spare;
}

static void forget_rarest(struct mix *mix)
{
    const char *rarest = NULL;
    double fewest = DBL_MAX;

    STRMAP_EACH (each, &mix->shapes) {
        const struct seen_shape *seen = each.value;

        if (seen->pods < fewest) {
            fewest = seen->pods;
            rarest = each.key;
        }
    }
    seen_shape_destroy(strmap_remove(&mix->shapes, rarest));
}

static struct seen_shape *seen_shape_for(struct mix *mix, const struct plan_role *role,
                                         const struct resource *gpus)
{
    int64_t cpu = resources_get(&role->shape->request, RESOURCE_CPU);
    int64_t memory = resources_get(&role->shape->request, RESOURCE_MEMORY);
    int64_t traits[] = {roughly(cpu), roughly(memory),      gpus->id,
                        gpus->amount, role->wishes.sharing, role->wishes.gpu_memory};

    buffer_truncate(&mix->key, 0);
    key_add_pointer(&mix->key, role->shape->rules_key);
    for (size_t i = 0; i < ARRAY_LEN(traits); i++)
        key_add_number(&mix->key, traits[i]);

    struct seen_shape *seen = strmap_get(&mix->shapes, mix->key.data);

    if (seen)
        return seen;
    if (strmap_len(&mix->shapes) == SHAPES_MAX)
        forget_rarest(mix);
    seen = xmalloc(sizeof(*seen));
    *seen = (struct seen_shape){
        .shape = shape_hold(role->shape),
        .wishes = {.sharing = role->wishes.sharing, .gpu_memory = role->wishes.gpu_memory},
        .request = {(float)cpu, (float)memory, (float)gpus->amount},
    };
    strmap_put(&mix->shapes, mix->key.data, seen);
    return seen;
}

void mix_observe(struct mix *mix, const struct plan_role *role)
{
    const struct resource *gpus = gpu_request(&role->shape->request);

    if (!gpus || !role->count)
        return;
    seen_shape_for(mix, role, gpus)->pods += role->count;
    mix->pods += role->count;
    mix->news += role->count;
    while (mix->pods > MEMORY_PODS) {
        mix->pods /= 2;
        STRMAP_EACH (each, &mix->shapes)
            ((struct seen_shape *)each.value)->pods /= 2;
    }
}

/* About what share of the type's nodes the demand may use. */
static double usable_share(struct catalogue *catalogue, const struct demand *demand, size_t index)
{
    const struct node_type *type = &catalogue->types.items[index];
    size_t asked = MIN(type->nodes.len, SAMPLE_NODES);
    size_t usable = 0;

    if (!demand->terms[index].grade || !demand->terms[index].pool)
        return 0;

    struct eligibility *eligibility = eligibility_get(catalogue->cluster, demand->shape);

    for (size_t i = 0; i < asked; i++)
        usable += !eligibility_check(eligibility, type->nodes.items[i * type->nodes.len / asked]);
    return usable ? (double)usable / (double)asked : 1.0 / (double)type->nodes.len;
}

/* The free room of one group of nodes in one pool. */
struct stock {
    struct amounts room;
    float gpus; /* free in the whole group */
};

struct stocks {
    struct stock *items;
    size_t len;
    size_t cap;
};

/* One list for each of the catalogue's pools. */
static struct stocks *take_stock(struct catalogue *catalogue)
{
    struct stocks *stocks = xcalloc(catalogue->pool_count, sizeof(*stocks));

    LIST_EACH (group, cluster_groups(catalogue->cluster), struct node_group, link) {
        if (!group->gpus)
            continue;
        VEC_EACH (pool, &group->gpus->pools) {
            size_t type = catalogue_type(catalogue, group->gpus);
            struct stocks *list = &stocks[catalogue_pool(catalogue, type, pool)];
            struct amounts room = {(float)resources_get(&group->free, RESOURCE_CPU),
                                   (float)resources_get(&group->free, RESOURCE_MEMORY),
                                   (float)resources_get(&group->free, pool->resource)};
            float worth = (float)pool->unit_worth / (float)GPU_WHOLE;

            if (room.units > 0)
                VEC_PUSH(list, (struct stock){room, room.units * worth * (float)group->nodes.len});
        }
    }
    return stocks;
}

/* The free GPUs on the nodes where the request fits. */
static double gpus_within_reach(const struct stocks *stocks, struct amounts request)
{
    double gpus = 0;

    VEC_EACH (stock, stocks) {
        bool fits = (stock->room.cpu >= request.cpu) & (stock->room.memory >= request.memory) &
                    (stock->room.units >= request.units);

        gpus += (float)fits * stock->gpus;
    }
    return gpus;
}

static void price_shape(struct seen_shape *seen, struct catalogue *catalogue,
                        const struct stocks *stocks, double cushion)
{
    const struct demand *demand = catalogue_demand(catalogue, seen->shape, &seen->wishes);
    double supply = 0;

    for (size_t i = 0; i < catalogue->types.len; i++) {
        const struct gpu_pool *pool = demand->terms[i].pool;
        double share = usable_share(catalogue, demand, i);

        if (share > 0) {
            supply += share *
                      gpus_within_reach(&stocks[catalogue_pool(catalogue, i, pool)], seen->request);
        }
    }
    seen->price = demand->grades.len ? seen->pods / (supply + cushion) : 0;
}

bool mix_review(struct mix *mix, struct catalogue *catalogue)
{
    size_t patience = MAX(64, catalogue->cluster->present / 2);

    if (mix->pods <= 0 || (++mix->reviews < patience && mix->news * 4 < mix->pods))
        return false;
    mix->reviews = 0;
    mix->news = 0;

    struct stocks *stocks = take_stock(catalogue);
    double cushion = 1;

    for (size_t i = 0; i < catalogue->pool_count; i++)
        cushion += CUSHION_SHARE * gpus_within_reach(&stocks[i], (struct amounts){0});

    STRMAP_EACH (each, &mix->shapes)
        price_shape(each.value, catalogue, stocks, cushion);
    for (size_t i = 0; i < catalogue->pool_count; i++)
        VEC_CLEAR(&stocks[i]);
    free(stocks);
    mix_set_tariffs(mix, catalogue);
    return true;
}

/* Adds the shape's price to a column with the same request, else takes the cheapest column. */
static void tariff_add(struct tariff *tariff, struct amounts request, int32_t price)
{
    size_t cheapest = 0;

    for (size_t i = 0; i < TARIFF_SHAPES; i++) {
        if (tariff->cpu[i] == request.cpu && tariff->memory[i] == request.memory &&
            tariff->units[i] == request.units) {
            tariff->price[i] += price;
            return;
        }
        if (tariff->price[i] < tariff->price[cheapest])
            cheapest = i;
    }
    if (price > tariff->price[cheapest]) {
        tariff->cpu[cheapest] = request.cpu;
        tariff->memory[cheapest] = request.memory;
        tariff->units[cheapest] = request.units;
        tariff->price[cheapest] = price;
    }
}

/* `asked` sums, for each tariff, the requests of the pods that may use it. */
static void apply_shape(struct mix *mix, struct catalogue *catalogue, const struct seen_shape *seen,
                        double price, struct amounts *asked)
{
    const struct demand *demand = catalogue_demand(catalogue, seen->shape, &seen->wishes);

    for (size_t i = 0; i < catalogue->types.len; i++) {
        double share = usable_share(catalogue, demand, i);

        if (share <= 0)
            continue;

        size_t index = catalogue_pool(catalogue, i, demand->terms[i].pool);
        struct tariff *tariff = &mix->tariffs.items[index];
        float pods = (float)(seen->pods * share);

        tariff_add(tariff, seen->request, (int32_t)(price * share * PRICE_TOTAL));
        tariff->total_price += (float)(price * share);
        tariff->unit_worth = (float)demand->terms[i].pool->unit_worth / (float)GPU_WHOLE;
        asked[index].cpu += pods * seen->request.cpu;
        asked[index].memory += pods * seen->request.memory;
        asked[index].units += pods * seen->request.units;
    }
}

void mix_set_tariffs(struct mix *mix, struct catalogue *catalogue)
{
    struct amounts *asked = xcalloc(catalogue->pool_count, sizeof(*asked));
    double total = 0;

    mix->tariffs.len = 0;
    while (mix->tariffs.len < catalogue->pool_count)
        (void)VEC_ADD(&mix->tariffs);
    STRMAP_EACH (each, &mix->shapes)
        total += ((struct seen_shape *)each.value)->price;
    STRMAP_EACH (each, &mix->shapes) {
        const struct seen_shape *seen = each.value;

        if (seen->price > 0)
            apply_shape(mix, catalogue, seen, seen->price / total, asked);
    }
    for (size_t i = 0; i < catalogue->pool_count; i++) {
        mix->tariffs.items[i].units_per_cpu = asked[i].units / (asked[i].cpu + 1);
        mix->tariffs.items[i].units_per_memory = asked[i].units / (asked[i].memory + 1);
    }
    free(asked);
}

float tariff_value(const struct tariff *tariff, struct amounts room)
{
    int32_t fitting = 0;

    if (room.units <= 0)
        return 0;
    for (size_t i = 0; i < TARIFF_SHAPES; i++) {
        int32_t fits = (room.cpu >= tariff->cpu[i]) & (room.memory >= tariff->memory[i]) &
                       (room.units >= tariff->units[i]);

        fitting += -fits & tariff->price[i];
    }

    float fed = MIN(room.cpu * tariff->units_per_cpu, room.memory * tariff->units_per_memory);

    return tariff->unit_worth * (room.units * (float)fitting / PRICE_TOTAL +
                                 FEED_WEIGHT * tariff->total_price * MAX(0, MIN(fed, room.units)));
}
