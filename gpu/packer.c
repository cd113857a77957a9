/* packer.c - the three packing policies, and the bits of a rank. */
#include "gpu/packer.h"

enum {
    SHIFT_AWAY = 48,
    SHIFT_CLOSENESS = 49,
    SHIFT_LEFT_OVER = 52,
    SHIFT_LAST_RESORT = 60,
};

#define SCORE_SCALE 4294967296.0
#define SCORE_MAX 65535.0

/* Among equal losses the tightest fit wins. A loss of this many GPUs outweighs a GPU left free. */
#define TIGHTNESS_WEIGHT 1e-4F

/* In the tightest fit, this many millicores left free count as much as one GPU. */
#define CPU_PER_GPU 1e6F

static uint32_t hash_resources(uint32_t hash, const struct resources *set)
{
    VEC_EACH (entry, set) {
        if (entry->amount)
            hash =
                (uint32_t)((hash + (uint64_t)entry->amount) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
    }
    return hash;
}

void node_room_read(struct node_room *room, const struct packer *packer,
                    const struct gpu_model *gpus, const struct resources *free,
                    const struct resources *allocatable)
{
    uint32_t resource = gpus ? gpus->pools.items[0].resource : RESOURCE_GPU;

    *room = (struct node_room){
        .cpu = resources_get(free, RESOURCE_CPU),
        .memory = resources_get(free, RESOURCE_MEMORY),
        .units = resources_get(free, resource),
        .resource = resource,
        .type = catalogue_type(&packer->catalogue, gpus),
        .tie = hash_resources(hash_resources(gpus ? gpus->hash : 0, free), allocatable),
        .free = free,
        .allocatable = allocatable,
    };
}

static double default_weight(uint32_t id)
{
    if (id == RESOURCE_CPU || id == RESOURCE_MEMORY)
        return 1;
    return resource_is_gpu(id) ? 2 : 0;
}

/* The weighted share of the node that would be in use, from 0 to 1. */
static double usage_after(const struct packer *packer, const struct demand *demand,
                          const struct node_room *room, int64_t members)
{
    double used = 0;
    double total = 0;

    VEC_EACH (entry, room->allocatable) {
        double weight = packer->weights.len ? (double)resources_get(&packer->weights, entry->id)
                                            : default_weight(entry->id);

        if (weight <= 0 || entry->amount <= 0)
            continue;

        int64_t left = resources_get(room->free, entry->id) -
                       resources_get(&demand->shape->request, entry->id) * members;

        used += weight * (1 - (double)MAX(left, 0) / (double)entry->amount);
        total += weight;
    }
    return total > 0 ? used / total : 0;
}

/* How much less the node's GPUs would be worth to later pods. */
static double value_lost(const struct packer *packer, const struct demand *demand,
                         const struct node_room *room, int64_t units, int64_t members)
{
    const struct gpu_pool *pool = demand->terms[room->type].pool;

    if (!pool)
        pool = packer->catalogue.types.items[room->type].gpus->pools.items;

    const struct tariff *tariff =
        &packer->mix.tariffs.items[catalogue_pool(&packer->catalogue, room->type, pool)];
    struct amounts before = {(float)room->cpu, (float)room->memory, (float)units};
    struct amounts after = {(float)(room->cpu - demand->cpu * members),
                            (float)(room->memory - demand->memory * members),
                            (float)(units - demand->units * members)};
    float slack =
        after.units * (float)pool->unit_worth / (float)GPU_WHOLE + after.cpu / CPU_PER_GPU;

    return (double)(tariff_value(tariff, before) - tariff_value(tariff, after)) +
           TIGHTNESS_WEIGHT * slack;
}

static uint64_t score(const struct packer *packer, const struct query *query,
                      const struct node_room *room, int64_t units, int64_t members)
{
    double cost = 0;

    if (query->packing == PACKING_FAIR)
        cost = usage_after(packer, query->demand, room, members);
    else if (query->packing == PACKING_BINPACKING || !room->type)
        cost = 1 - usage_after(packer, query->demand, room, members);
    else
        cost = value_lost(packer, query->demand, room, units, members);
    return (uint64_t)(int64_t)(MAX(0, MIN(cost, SCORE_MAX)) * SCORE_SCALE);
}

/* The part of a rank that the machine's layout decides. */
static uint64_t layout_rank(const struct layout *layout, const struct terms *terms, int64_t units)
{
    enum closeness closeness = CLOSE_UNKNOWN;
    bool risky = layout_may_refuse(layout, terms->pool->replicas, terms->aligned_units, units);

    if (terms->pool->replicas == 1)
        closeness = layout_closeness(layout, terms->aligned_units, units);
    return (uint64_t)risky << SHIFT_LAST_RESORT | (uint64_t)closeness << SHIFT_CLOSENESS;
}

/* How many of the members the kubelet is sure to admit; all if it is not sure of even one. */
static int64_t members_sure_to_align(const struct layout *layout, const struct terms *terms,
                                     int64_t units, int64_t each, int64_t members)
{
    int64_t sure = 0;

    /* Equal pods fill an empty node's NUMA nodes in a way that can be foreseen. */
    if (units == terms->pool->units && each == terms->aligned_units)
        sure = layout_aligned_pods(layout, terms->pool->replicas, each);
    while (sure < members && !layout_may_refuse(layout, terms->pool->replicas, terms->aligned_units,
                                                units - sure * each))
        sure++;
    return sure ? MIN(sure, members) : members;
}

uint64_t packer_rank(const struct packer *packer, const struct query *query,
                     const struct node_room *room, bool gang_is_there)
{
    const struct demand *demand = query->demand;
    const struct terms *terms = &demand->terms[room->type];
    bool same_pool = !demand->units || demand->resource == room->resource;
    int64_t units = same_pool ? room->units : resources_get(room->free, demand->resource);

    if (!(terms->grade & query->grades) || (demand->units && units < demand->units))
        return RANK_NO_FIT;

    /* Pods without GPUs come to a GPU node one by one, each to where it strands the least. */
    bool intrudes = room->type && !demand->uses_gpus;
    int64_t members =
        resources_copies(room->free, &demand->shape->request, intrudes ? 1 : query->bundle);
    uint64_t rank = (uint64_t)intrudes << SHIFT_LAST_RESORT;

    if (!members)
        return RANK_NO_FIT;
    if (terms->aligned_units > 1) {
        const struct layout *layout = &packer->catalogue.types.items[room->type].gpus->layout;

        members = members_sure_to_align(layout, terms, units, demand->units, members);
        rank |= layout_rank(layout, terms, units);
    }
    if (!gang_is_there || intrudes || query->packing == PACKING_FAIR)
        rank |= UINT64_C(1) << SHIFT_AWAY;
    return rank | (uint64_t)(BUNDLE_MAX - members) << SHIFT_LEFT_OVER |
           score(packer, query, room, units, members);
}

uint64_t rank_at_best(const struct query *query, int64_t units)
{
    if (!query->demand->units)
        return query->demand->uses_gpus ? 0 : UINT64_C(1) << SHIFT_LAST_RESORT;
    return (uint64_t)(BUNDLE_MAX - MIN(units / query->demand->units, query->bundle))
           << SHIFT_LEFT_OVER;
}

uint32_t rank_members(uint64_t rank)
{
    return BUNDLE_MAX - (uint32_t)(rank >> SHIFT_LEFT_OVER & BUNDLE_MAX);
}
