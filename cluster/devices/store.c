/* store.c - keeps each pool's newest generation in force, and each allocation pointing at its
 * devices. */
#include "cluster/devices/store.h"

#include <stdio.h>

#include "base/atom.h"
#include "base/text.h"

/* Removes the first of a vector's items that equals `value`, which must be there. */
#define VEC_DROP(vec, value)                    \
    do {                                        \
        size_t place_ = 0;                      \
        while ((vec)->items[place_] != (value)) \
            place_++;                           \
        VEC_REMOVE(vec, place_);                \
    } while (0)

void device_class_destroy(void *class)
{
    if (class)
        device_selectors_clear(&((struct device_class *)class)->selectors);
    free(class);
}

void taint_rule_destroy(void *rule)
{
    struct taint_rule *own = rule;

    if (!own)
        return;
    ATOMS_RELEASE(own->driver, own->pool, own->device, own->class, own->taint.key,
                  own->taint.value);
    device_selectors_clear(&own->selectors);
    free(own);
}

void device_claim_destroy(void *claim)
{
    struct device_claim *own = claim;

    if (!own)
        return;
    claim_spec_release(own->spec);
    atom_release(own->entry);
    atoms_release(own->pods.items, own->pods.len);
    VEC_CLEAR(&own->pods);
    node_choice_clear(&own->reach);
    VEC_EACH (result, &own->results) {
        ATOMS_RELEASE(result->driver, result->pool, result->name);
        named_amounts_clear(&result->consumed);
    }
    VEC_CLEAR(&own->results);
    VEC_CLEAR(&own->grants);
    VEC_CLEAR(&own->users);
    free(own);
}

struct pool_key {
    char text[320];
};

static struct pool_key pool_key(const char *driver, const char *name)
{
    struct pool_key key;

    (void)snprintf(key.text, sizeof(key.text), "%s/%s", driver ? driver : "", name ? name : "");
    return key;
}

static struct pool *pool_get(struct device_store *store, const char *driver, const char *name)
{
    const struct pool_key key = pool_key(driver, name);
    struct pool *pool = strmap_get(&store->pools, key.text);

    if (!pool) {
        pool = xcalloc(1, sizeof(*pool));
        pool->key = strmap_put(&store->pools, key.text, pool);
    }
    return pool;
}

static void pool_drop_if_unused(struct device_store *store, struct pool *pool)
{
    if (pool->slices.len || pool->claims.len)
        return;
    strmap_remove(&store->pools, pool->key);
    VEC_CLEAR(&pool->slices);
    VEC_CLEAR(&pool->claims);
    free(pool);
}

const struct pool *devices_pool_of(const struct device_store *store, const struct slice *slice)
{
    return slice ? strmap_get(&store->pools, pool_key(slice->driver, slice->pool_name).text) : NULL;
}

bool claim_recount(struct device_claim *claim)
{
    bool counts = claim->users.len || claim->has_other_consumer || !claim->pods.len;

    if (!claim->is_allocated || counts == claim->is_counted)
        return false;
    claim->is_counted = counts;
    VEC_EACH (grant, &claim->grants)
        grant_count(grant, TALLY_LIVE, counts ? 1 : -1);
    return true;
}

static void claim_unlink(struct device_claim *claim)
{
    VEC_EACH (grant, &claim->grants) {
        if (claim->is_counted)
            grant_count(grant, TALLY_LIVE, -1);
        free(grant->consumed);
    }
    claim->grants.len = 0;
    claim->is_counted = false;
}

static void claim_link(struct device_store *store, struct device_claim *claim)
{
    claim_unlink(claim);
    VEC_EACH (result, &claim->results) {
        struct device *device =
            pool_device(pool_get(store, result->driver, result->pool), result->name);
        struct grant grant = {device, result->driver, result->is_admin, NULL};

        if (device && device->allows_multiple)
            grant.consumed = xcalloc(device->capacities.len + 1, sizeof(quantity));
        for (size_t i = 0; grant.consumed && i < device->capacities.len; i++) {
            const struct capacity *capacity = &device->capacities.items[i];
            const struct named_amount *taken =
                named_amounts_find(&result->consumed, capacity->name);

            grant.consumed[i] = taken ? taken->amount : capacity->total;
        }
        VEC_PUSH(&claim->grants, grant);
    }
    claim_recount(claim);
}

static void insert_by_name(struct slices *slices, struct slice *slice)
{
    size_t place = slices->len;

    while (place && strcmp(slices->items[place - 1]->name, slice->name) > 0)
        place--;
    VEC_INSERT(slices, place, slice);
}

static void add_slice(struct device_store *store, struct slice *slice)
{
    const char *node = slice->reach.node;

    if (node && !strmap_get(&store->local, node))
        strmap_put(&store->local, node, xcalloc(1, sizeof(struct slices)));
    insert_by_name(node ? strmap_get(&store->local, node) : &store->wide, slice);
    insert_by_name(&slice->pool->slices, slice);
}

static void remove_slice(struct device_store *store, struct slice *slice)
{
    const char *node = slice->reach.node;
    struct slices *list = node ? strmap_get(&store->local, node) : &store->wide;

    VEC_DROP(&slice->pool->slices, slice);
    VEC_DROP(list, slice);
    if (node && !list->len) {
        VEC_CLEAR(list);
        free(strmap_remove(&store->local, node));
    }
}

/* Either slice may be NULL. */
static void change_pool(struct device_store *store, struct pool *pool, struct slice *old,
                        struct slice *new)
{
    VEC_EACH (claim, &pool->claims)
        claim_unlink(*claim);
    if (old)
        remove_slice(store, old);
    if (new) {
        new->pool = pool;
        add_slice(store, new);
    }
    pool_review(pool);
    VEC_EACH (claim, &pool->claims)
        claim_link(store, *claim);
    pool_drop_if_unused(store, pool);
}

void devices_put_slice(struct device_store *store, const char *name, struct slice *slice)
{
    struct slice *old = strmap_get(&store->slices, name);

    if (old) {
        change_pool(store, old->pool, old, NULL);
        slice_destroy(strmap_remove(&store->slices, name));
    }
    if (!slice)
        return;
    slice->name = strmap_put(&store->slices, name, slice);
    VEC_EACH (device, &slice->devices)
        device->slice = slice;
    change_pool(store, pool_get(store, slice->driver, slice->pool_name), NULL, slice);
}

void devices_put_class(struct device_store *store, const char *name, struct device_class *class)
{
    device_class_destroy(strmap_remove(&store->classes, name));
    if (class)
        strmap_put(&store->classes, name, class);
}

void devices_put_taint_rule(struct device_store *store, const char *name, struct taint_rule *rule)
{
    taint_rule_destroy(strmap_remove(&store->taint_rules, name));
    if (rule)
        strmap_put(&store->taint_rules, name, rule);
}

static bool starts_a_pool(const struct device_claim *claim, const struct allocated_device *result)
{
    for (const struct allocated_device *other = claim->results.items; other < result; other++) {
        if (other->driver == result->driver && other->pool == result->pool)
            return false;
    }
    return true;
}

static void add_claim(struct device_store *store, struct device_claim *claim)
{
    VEC_EACH (result, &claim->results) {
        if (!starts_a_pool(claim, result))
            continue;

        struct pool *pool = pool_get(store, result->driver, result->pool);

        VEC_PUSH(&pool->claims, claim);
    }
    VEC_EACH (uid, &claim->pods) {
        struct device_claims *list = strmap_get(&store->by_pod, *uid);

        if (!list) {
            list = xcalloc(1, sizeof(*list));
            strmap_put(&store->by_pod, *uid, list);
        }
        VEC_PUSH(list, claim);
    }
    claim_link(store, claim);
}

static void remove_claim(struct device_store *store, struct device_claim *claim)
{
    claim_unlink(claim);
    VEC_EACH (result, &claim->results) {
        if (!starts_a_pool(claim, result))
            continue;

        struct pool *pool = pool_get(store, result->driver, result->pool);

        VEC_DROP(&pool->claims, claim);
        pool_drop_if_unused(store, pool);
    }
    VEC_EACH (uid, &claim->pods) {
        struct device_claims *list = strmap_get(&store->by_pod, *uid);

        VEC_DROP(list, claim);
        if (!list->len) {
            VEC_CLEAR(list);
            free(strmap_remove(&store->by_pod, *uid));
        }
    }
}

void devices_put_claim(struct device_store *store, const char *name, struct device_claim *claim)
{
    struct device_claim *old = strmap_remove(&store->claims, name);

    if (old)
        remove_claim(store, old);
    device_claim_destroy(old);
    if (!claim)
        return;
    strmap_put(&store->claims, name, claim);
    add_claim(store, claim);
}

const struct device_claim *devices_claim_of_pod(const struct device_store *store, const char *uid,
                                                const char *entry)
{
    const struct device_claims *list = strmap_get(&store->by_pod, uid);

    for (size_t i = 0; list && i < list->len; i++) {
        if (list->items[i]->entry && text_equal(list->items[i]->entry, entry))
            return list->items[i];
    }
    return NULL;
}

void devices_clear(struct device_store *store)
{
    STRMAP_EACH (each, &store->claims)
        devices_put_claim(store, each.key, NULL);
    STRMAP_EACH (each, &store->slices)
        devices_put_slice(store, each.key, NULL);
    VEC_CLEAR(&store->wide);
    strmap_clear(&store->classes, device_class_destroy);
    strmap_clear(&store->taint_rules, taint_rule_destroy);
}
