/* demand.c - owns the catalogue of node types, and works out each demand's terms and grades
 * once. */
#include "gpu/demand.h"

#include "base/key.h"
#include "cluster/fit.h"

#define DEMANDS_MAX 8192

static void demand_destroy(struct demand *demand, size_t type_count)
{
    for (size_t i = 0; i < type_count; i++)
        resources_clear(&demand->terms[i].cost);
    shape_release(demand->shape);
    VEC_CLEAR(&demand->grades);
    free(demand->terms);
    free(demand);
}

static void forget_demands(struct catalogue *catalogue)
{
    STRMAP_EACH (each, &catalogue->demands)
        demand_destroy(each.value, catalogue->types.len);
    strmap_clear(&catalogue->demands, NULL);
}

void catalogue_clear(struct catalogue *catalogue)
{
    forget_demands(catalogue);
    VEC_EACH (type, &catalogue->types) {
        gpu_model_release(type->gpus);
        VEC_CLEAR(&type->nodes);
    }
    VEC_CLEAR(&catalogue->types);
    VEC_CLEAR(&catalogue->type_by_slot);
    buffer_clear(&catalogue->key);
    catalogue->pool_count = 0;
}

static void add_node(struct catalogue *catalogue, struct node *node)
{
    const struct gpu_model *gpus = node->gpus;

    while (gpus && catalogue->type_by_slot.len <= gpus->slot)
        VEC_PUSH(&catalogue->type_by_slot, 0);
    if (gpus && !catalogue_type(catalogue, gpus)) {
        catalogue->type_by_slot.items[gpus->slot] = (uint32_t)catalogue->types.len;
        VEC_PUSH(&catalogue->types, (struct node_type){.gpus = gpu_model_hold(gpus),
                                                       .first_pool = catalogue->pool_count});
        catalogue->pool_count += gpus->pools.len;
    }

    struct node_type *type = &catalogue->types.items[catalogue_type(catalogue, gpus)];

    VEC_PUSH(&type->nodes, node);
}

bool catalogue_sync(struct catalogue *catalogue)
{
    if (catalogue->types.len && catalogue->node_epoch == catalogue->cluster->node_epoch) {
        if (strmap_len(&catalogue->demands) > DEMANDS_MAX)
            forget_demands(catalogue);
        return false;
    }
    catalogue_clear(catalogue);
    catalogue->node_epoch = catalogue->cluster->node_epoch;
    VEC_PUSH(&catalogue->types, (struct node_type){0});
    VEC_EACH (node, &catalogue->cluster->nodes) {
        if (*node && (*node)->present)
            add_node(catalogue, *node);
    }
    return true;
}

static int64_t container_units(const struct demand *demand)
{
    return demand->shape->container_devices ? demand->shape->container_devices : demand->units;
}

static enum refusal pool_refusal(const struct demand *demand, const struct gpu_pool *pool)
{
    if (pool->claims_only && shape_plain_units(demand->shape, pool->resource) > 0)
        return REFUSAL_GPU_CLAIMS_ONLY;
    if (demand->sharing == GPU_SHARING_EXCLUSIVE && gpu_pool_is_sliced(pool))
        return REFUSAL_GPU_SHARED;
    if (demand->sharing == GPU_SHARING_SHARED && !gpu_pool_is_sliced(pool))
        return REFUSAL_GPU_UNSHARED;
    if (demand->gpu_memory > pool->unit_memory)
        return REFUSAL_GPU_MEMORY;
    return pool->one_slice && container_units(demand) > 1 ? REFUSAL_GPU_ONE_SLICE : REFUSAL_NONE;
}

static void set_terms(struct terms *terms, const struct demand *demand,
                      const struct gpu_model *gpus)
{
    gpu_add_worth(&terms->cost, gpus, &demand->shape->request);
    terms->worth = resources_get(&terms->cost, RESOURCE_PHYSICAL_GPU);
    terms->pool = demand->units ? gpu_model_pool(gpus, demand->resource) : NULL;
    if (!terms->pool)
        return;
    VEC_EACH (pool, &gpus->pools) {
        if (!terms->refusal && resources_get(&demand->shape->request, pool->resource) > 0)
            terms->refusal = pool_refusal(demand, pool);
    }
    terms->aligned_units = gpus->layout.pod_scope ? demand->units : container_units(demand);
    if (!terms->refusal &&
        layout_refuses(&gpus->layout, terms->pool->replicas, terms->aligned_units))
        terms->refusal = REFUSAL_GPU_TOPOLOGY;
}

/* How many such pods the first suitable node of the type holds when empty; 0 if none is. */
static int64_t type_capacity(const struct node_type *type, const struct demand *demand,
                             const struct terms *terms, struct eligibility *eligibility)
{
    if (terms->refusal ||
        (demand->units && type->gpus && (!terms->pool || terms->pool->units < demand->units)))
        return 0;
    VEC_EACH (node, &type->nodes) {
        if (eligibility_check(eligibility, *node))
            continue;

        int64_t copies =
            resources_copies(&(*node)->spec.allocatable, &demand->shape->request, BUNDLE_MAX);

        if (copies)
            return copies;
    }
    return 0;
}

static bool is_sliced(const struct terms *terms)
{
    return terms->pool && gpu_pool_is_sliced(terms->pool);
}

/* Several slices may all be one GPU, so by default they are a last resort. */
static void keep_off_slices(struct demand *demand, size_t type_count)
{
    bool has_unshared = false;

    for (size_t i = 0; i < type_count; i++)
        has_unshared |= demand->terms[i].grade && !is_sliced(&demand->terms[i]);
    for (size_t i = 0; has_unshared && i < type_count; i++) {
        struct terms *terms = &demand->terms[i];

        if (is_sliced(terms) && !terms->refusal) {
            terms->refusal = REFUSAL_GPU_SHARED;
            terms->grade = 0;
        }
    }
}

/* The grade's place, or the number of grades if it is new. */
static size_t find_grade(const struct demand *demand, const struct terms *terms)
{
    size_t i = 0;

    while (i < demand->grades.len && !resources_equal(&demand->grades.items[i]->cost, &terms->cost))
        i++;
    return i;
}

static void assign_grades(struct demand *demand, size_t type_count)
{
    for (struct terms *terms = demand->terms; terms < demand->terms + type_count; terms++) {
        size_t place = demand->grades.len;

        if (!terms->grade || find_grade(demand, terms) < place)
            continue;
        while (place && demand->grades.items[place - 1]->worth > terms->worth)
            place--;
        VEC_INSERT(&demand->grades, place, terms);
    }
    for (struct terms *terms = demand->terms; terms < demand->terms + type_count; terms++) {
        if (terms->grade)
            terms->grade = grade_bit(find_grade(demand, terms));
    }
}

static void read_request(struct demand *demand)
{
    const struct resources *request = &demand->shape->request;
    const struct resource *gpus = gpu_request(request);

    demand->cpu = resources_get(request, RESOURCE_CPU);
    demand->memory = resources_get(request, RESOURCE_MEMORY);
    demand->units = gpus ? gpus->amount : 0;
    demand->uses_gpus = gpus || (demand->shape->claims && demand->shape->claims->may_be_gpus);
    demand->resource = gpus ? gpus->id : RESOURCE_GPU;
}

static struct demand *demand_create(struct catalogue *catalogue, const struct pod_shape *shape,
                                    const struct wishes *wishes)
{
    struct eligibility *eligibility = eligibility_get(catalogue->cluster, shape);
    struct demand *demand = xmalloc(sizeof(*demand));

    *demand = (struct demand){
        .shape = shape_hold(shape),
        .sharing = wishes->sharing,
        .gpu_memory = wishes->gpu_memory,
        .terms = xcalloc(catalogue->types.len, sizeof(struct terms)),
        .bundle = 1,
        .serial = ++catalogue->last_serial,
    };
    read_request(demand);
    for (size_t i = 0; i < catalogue->types.len; i++) {
        const struct node_type *type = &catalogue->types.items[i];

        set_terms(&demand->terms[i], demand, type->gpus);

        int64_t holds = type_capacity(type, demand, &demand->terms[i], eligibility);

        demand->terms[i].grade = holds > 0;
        demand->bundle = MAX(demand->bundle, (uint32_t)holds);
    }
    if (demand->units > 1 && wishes->sharing != GPU_SHARING_SHARED)
        keep_off_slices(demand, catalogue->types.len);
    assign_grades(demand, catalogue->types.len);
    return demand;
}

const struct demand *catalogue_demand(struct catalogue *catalogue, const struct pod_shape *shape,
                                      const struct wishes *wishes)
{
    buffer_truncate(&catalogue->key, 0);
    key_add_pointer(&catalogue->key, shape->room_key);
    key_add_number(&catalogue->key, wishes->sharing);
    key_add_number(&catalogue->key, wishes->gpu_memory);

    struct demand *demand = strmap_get(&catalogue->demands, catalogue->key.data);

    if (!demand) {
        demand = demand_create(catalogue, shape, wishes);
        strmap_put(&catalogue->demands, catalogue->key.data, demand);
    }
    return demand;
}
