#include "cluster/devices/pool.h"

#include "base/strmap.h"

struct device *pool_device(const struct pool *pool, const char *name)
{
    VEC_EACH (slice, &pool->slices) {
        for (size_t i = 0; (*slice)->is_current && i < (*slice)->devices.len; i++) {
            if ((*slice)->devices.items[i].name == name)
                return &(*slice)->devices.items[i];
        }
    }
    return NULL;
}

static bool repeats_a_name(const struct pool *pool, int64_t generation)
{
    struct strmap seen = {0};
    size_t count = 0;

    VEC_EACH (slice, &pool->slices) {
        for (size_t i = 0; (*slice)->generation == generation && i < (*slice)->devices.len; i++) {
            strmap_put(&seen, (*slice)->devices.items[i].name, *slice);
            count++;
        }
    }

    bool repeats = strmap_len(&seen) < count;

    strmap_clear(&seen, NULL);
    return repeats;
}

static void choose_generation(struct pool *pool)
{
    int64_t newest = INT64_MIN;
    int64_t count = 0;

    VEC_EACH (slice, &pool->slices)
        newest = MAX(newest, (*slice)->generation);
    VEC_EACH (slice, &pool->slices)
        count += (*slice)->generation == newest;

    /* The API server checks each slice alone. */
    bool is_valid = count == 1 || !repeats_a_name(pool, newest);

    VEC_EACH (slice, &pool->slices) {
        (*slice)->is_current = is_valid && (*slice)->generation == newest;
        if ((*slice)->is_current)
            pool->is_complete = (*slice)->pool_size == count;
    }
}

static struct counter *counter_in(const struct slice *slice, const struct consumption *consumption)
{
    VEC_EACH (counter, &slice->counters) {
        if (counter->set == consumption->set && counter->name == consumption->name)
            return counter;
    }
    return NULL;
}

/* Kubernetes 1.34 keeps counters in their devices' slice, and later versions in another. */
static void tie_counters(const struct pool *pool, struct device *device)
{
    VEC_EACH (consumption, &device->consumes) {
        consumption->counter = counter_in(device->slice, consumption);
        VEC_EACH (slice, &pool->slices) {
            if (!consumption->counter && (*slice)->is_current)
                consumption->counter = counter_in(*slice, consumption);
        }
    }
}

/* For a driver that does not name its partitions' sizes, the largest part of a counter tells. */
static void weigh_partition(struct device *device)
{
    quantity worth = 0;

    VEC_EACH (consumption, &device->consumes) {
        const struct counter *counter = consumption->counter;

        if (counter && counter->total > 0)
            worth = MAX(worth, consumption->amount * GPU_WHOLE / counter->total);
    }
    device->twin.worth = worth > 0 ? (int64_t)MIN(worth, GPU_WHOLE) : GPU_WHOLE;
}

static int compare_worth(const void *a, const void *b)
{
    const struct device *first = *(struct device *const *)a;
    const struct device *second = *(struct device *const *)b;
    int order = COMPARE(second->twin.worth, first->twin.worth);

    return order ? order : strcmp(first->name, second->name);
}

/* A GPU and its partitions are the same hardware, so only the largest that fit together count. */
static void choose_offers(struct device **gpus, size_t count)
{
    qsort((void *)gpus, count, sizeof(*gpus), compare_worth);
    for (size_t i = 0; i < count; i++) {
        gpus[i]->is_offered = device_is_free(gpus[i], TALLY_EMPTY);
        if (gpus[i]->is_offered)
            grant_count(&(struct grant){.device = gpus[i]}, TALLY_EMPTY, 1);
    }
    for (size_t i = 0; i < count; i++) {
        if (gpus[i]->is_offered)
            grant_count(&(struct grant){.device = gpus[i]}, TALLY_EMPTY, -1);
    }
}

void pool_review(struct pool *pool)
{
    VEC(struct device *) gpus = {0};

    choose_generation(pool);
    VEC_EACH (slice, &pool->slices) {
        VEC_EACH (device, &(*slice)->devices) {
            tie_counters(pool, device);
            device->is_offered = false;
            if (device->twin.resource && !device->twin.is_mig)
                weigh_partition(device);
            if (device->twin.resource && (*slice)->is_current && (*slice)->reach.node)
                VEC_PUSH(&gpus, device);
        }
    }
    if (gpus.len)
        choose_offers(gpus.items, gpus.len);
    VEC_CLEAR(&gpus);
}
