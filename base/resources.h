/* resources.h - resource names as small ids, and sparse vectors of amounts.
 *
 * An amount is a whole number: millicores for cpu, GPU_WHOLE per device for muster/gpu and
 * muster/gpu.<product>, and bytes or units for the rest. */
#ifndef MUSTER_BASE_RESOURCES_H
#define MUSTER_BASE_RESOURCES_H

#include <stdbool.h>
#include <stdint.h>

#include "base/quantity.h"
#include "base/vec.h"

struct buffer;

enum {
    RESOURCE_CPU,
    RESOURCE_MEMORY,
    RESOURCE_PODS,
    RESOURCE_GPU,          /* nvidia.com/gpu: what nodes advertise, whole or sliced */
    RESOURCE_PHYSICAL_GPU, /* muster/gpu: exists only in quota */
};

/* One physical GPU. It divides evenly by 1,000, by 1 to 16 and by powers of two up to 128. */
#define GPU_WHOLE INT64_C(144144000)

/* Amounts are capped here (4 Ei), so that two can always be added. */
#define AMOUNT_MAX (INT64_MAX / 2)

/* Ids and names last as long as the process. */
uint32_t resource_id(const char *name);
const char *resource_name(uint32_t id);

/* True for a resource that a device plugin or the like adds: any name with a domain. */
bool resource_is_extended(uint32_t id);

/* Rounds up, as the scheduler does, into the range 0 to AMOUNT_MAX. */
int64_t resource_amount(uint32_t id, quantity value);

/* Appends an amount as people write it: "1.5", "16Gi". */
void resource_format(struct buffer *out, uint32_t id, int64_t amount);

struct resource {
    uint32_t id;
    int64_t amount;
};

/* Sorted by id. A zeroed struct is empty. An entry of 0 differs from none only where the vector
 * is a limit. */
struct resources {
    struct resource *items;
    size_t len;
    size_t cap;
};

/* NULL if there is no entry. Valid until the vector changes. */
static inline struct resource *resources_find(const struct resources *set, uint32_t id)
{
    /* An entry is mostly at its id. Always searching would add 9% to the core's instructions. */
    if (id < set->len && set->items[id].id == id)
        return &set->items[id];

    /* Otherwise it can only be before that place, and is mostly just before it or absent. */
    size_t high = MIN(id, set->len);

    for (size_t low = 0, middle = high - 1; low < high; middle = (low + high) / 2) {
        if (set->items[middle].id == id)
            return &set->items[middle];
        if (set->items[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

/* 0 if there is no entry. */
static inline int64_t resources_get(const struct resources *set, uint32_t id)
{
    const struct resource *entry = resources_find(set, id);

    return entry ? entry->amount : 0;
}

void resources_set(struct resources *set, uint32_t id, int64_t amount);

/* For running totals: subtracting undoes adding exactly, even if the total overflowed between. */
void resources_add(struct resources *total, const struct resources *part);
void resources_subtract(struct resources *total, const struct resources *part);

/* For demands: adds `count` times `part`, stopping at AMOUNT_MAX. */
void resources_add_times(struct resources *total, const struct resources *part, int64_t count);

/* The first entry of `request` above what `room` has, where no entry means none; else NULL. */
const struct resource *resources_first_short(const struct resources *room,
                                             const struct resources *request);

/* The first entry of `limit` that a non-zero `request` would take `used` past, where no entry
 * means no limit; else NULL. `used` may be NULL. */
const struct resource *resources_first_over(const struct resources *limit,
                                            const struct resources *used,
                                            const struct resources *request);

/* How many times `request` fits in `room`, up to `most`. */
int64_t resources_copies(const struct resources *room, const struct resources *request,
                         int64_t most);

/* Entries of 0 count as absent. */
bool resources_equal(const struct resources *a, const struct resources *b);

/* Makes `to`, which must be initialised, the same as `from`. */
void resources_copy(struct resources *to, const struct resources *from);

/* Appends "cpu 2, memory 4Gi". */
void resources_format(struct buffer *out, const struct resources *set);

void resources_clear(struct resources *set);

#endif
