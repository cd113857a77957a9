#include "gpu/claimed.h"

#include <ctype.h>

#include "base/atom.h"
#include "base/text.h"
#include "cluster/devices/holder.h"
#include "gpu/pool.h"

#define CHANNEL_CLASS "compute-domain-default-channel.nvidia.com"

/* As long as a label's value. */
#define NAME_MAX_LEN 63

/* The first attribute of that name that is text, in any domain. */
static const char *attribute_text(const struct device *device, const char *name)
{
    VEC_EACH (fact, &device->attributes) {
        if (fact->type == FACT_STRING && text_equal(fact->name, name))
            return fact->text;
    }
    return NULL;
}

/* Spells `text` as NVIDIA's labels and resource names do, after `prefix`. */
static uint32_t resource_for(const char *prefix, const char *text)
{
    struct buffer name = {0};

    buffer_puts(&name, prefix);
    for (const char *c = text; *c && c < text + NAME_MAX_LEN; c++) {
        if (*c == ' ' || *c == '+')
            buffer_puts(&name, *c == ' ' ? "-" : ".");
        else if (isalnum((unsigned char)*c) || strchr("-._", *c))
            buffer_printf(&name, "%c", *c);
    }

    uint32_t id = resource_id(name.data);

    buffer_clear(&name);
    return id;
}

static const char *product_of(uint32_t resource)
{
    return resource ? resource_name(resource) + strlen(GPU_PRODUCT_PREFIX) : NULL;
}

static struct device_twin twin_of(const struct device *device, uint32_t resource)
{
    struct device_twin twin = {resource, .worth = GPU_WHOLE};
    const char *product = attribute_text(device, "productName");
    const char *profile = attribute_text(device, "profile");

    product = product ? product : attribute_text(device, "model");
    if (!text_is_empty(product))
        twin.product = resource_for(GPU_PRODUCT_PREFIX, product);
    if (resource == RESOURCE_GPU && profile && text_equal(attribute_text(device, "type"), "mig")) {
        twin.resource = resource_for(GPU_MIG_PREFIX, profile);
        twin.worth = mig_worth(profile, product_of(twin.product));
        twin.is_mig = true;
    }
    VEC_EACH (fact, &device->capacity_facts) {
        if (text_equal(fact->name, "memory"))
            twin.memory = resource_amount(RESOURCE_MEMORY, fact->amount);
    }
    return twin;
}

void gpu_read_slice(struct slice *slice)
{
    uint32_t resource = gpu_resource_of_driver(slice->driver);

    for (size_t i = 0; resource && i < slice->devices.len; i++)
        slice->devices.items[i].twin = twin_of(&slice->devices.items[i], resource);
}

/* Where the devices differ, this only steers the search: each is priced as it is planned. */
struct gpu_pool gpu_pool_of_offering(const struct offering *offering)
{
    const struct device_twin *first = &offering->devices.items[0]->twin;
    struct gpu_pool pool = {
        .resource = offering->resource,
        .shown_as = offering->resource,
        .units = (int64_t)offering->devices.len,
        .replicas = 1,
        .mig = first->is_mig,
        .claims_only = !offering->class,
        .unit_worth = GPU_WHOLE,
        .product_resource = first->product,
    };

    VEC_EACH (device, &offering->devices) {
        const struct device_twin *twin = &(*device)->twin;

        pool.unit_worth = twin->worth ? MIN(pool.unit_worth, twin->worth) : pool.unit_worth;
        pool.unit_memory = MAX(pool.unit_memory, twin->memory);
        pool.product_resource = twin->product == first->product ? pool.product_resource : 0;
    }
    pool.product = atom_get(product_of(pool.product_resource));
    return pool;
}

/* A share is worth the largest part that it takes of any capacity. One that takes nothing is of
 * unknown size, and so counts as the whole device. */
static struct device_twin twin_of_grant(const struct grant *grant)
{
    const struct device *device = grant->device;

    if (!device)
        return (struct device_twin){gpu_resource_of_driver(grant->driver), .worth = GPU_WHOLE};

    struct device_twin twin = device->twin;
    quantity worth = 0;

    for (size_t i = 0; grant->consumed && i < device->capacities.len; i++) {
        quantity total = MAX(device->capacities.items[i].total, 1);

        worth = MAX(worth, (grant->consumed[i] * twin.worth + total - 1) / total);
        if (grant->consumed[i] && text_equal(device->capacity_facts.items[i].name, "memory"))
            twin.memory = resource_amount(RESOURCE_MEMORY, grant->consumed[i]);
    }
    if (worth > 0 && worth < twin.worth) {
        twin.worth = (int64_t)worth;
        if (twin.resource == RESOURCE_GPU)
            twin.resource = resource_id(GPU_NVIDIA_SHARED);
    }
    return twin;
}

static void add_amount(struct resources *total, uint32_t id, int64_t amount)
{
    resources_set(total, id, MIN(resources_get(total, id) + amount, AMOUNT_MAX));
}

static void add_grants(struct resources *total, const struct grants *grants)
{
    VEC_EACH (grant, grants) {
        const struct device_twin twin = twin_of_grant(grant);

        if (!twin.resource || grant->is_admin)
            continue;
        add_amount(total, twin.resource, 1);
        add_amount(total, RESOURCE_PHYSICAL_GPU, twin.worth);
        if (twin.product)
            add_amount(total, twin.product, twin.worth);
    }
}

static int64_t seniority_of(const struct holder *user)
{
    return user->booking->reservation ? SENIORITY_UNCHARGED : user->booking->seniority;
}

static const struct holder *payer_of(const struct device_claim *claim)
{
    const struct holder *payer = claim->users.items[0];

    VEC_EACH (user, &claim->users) {
        if (seniority_of(*user) > seniority_of(payer))
            payer = *user;
    }
    return payer;
}

bool gpu_claim_is_paid(const struct device_claim *claim)
{
    return claim->users.len && seniority_of(payer_of(claim)) > 0;
}

/* Whether a device plugin, or a device that is no GPU to muster, is behind a plain request. */
static bool is_priced_by_name(const struct node *node, uint32_t resource)
{
    const struct offering *offering = stock_offering(&node->stock, resource);

    if (offering)
        return !offering->class || !offering->devices.items[0]->twin.resource;
    return resources_get(&node->spec.allocatable, resource) > 0;
}

static bool has_extended_claim(const struct holder *holder)
{
    VEC_EACH (claim, &holder->claims) {
        if ((*claim)->is_extended)
            return true;
    }
    return false;
}

/* The request, without the GPUs that the holder's devices stand for. */
static void add_plain_cost(struct resources *total, const struct booking *booking)
{
    const struct node *node = booking->node;
    bool is_met = !booking_lacks_devices(booking);
    struct resources plain = {0};

    VEC_EACH (entry, &booking->shape->request) {
        int64_t amount = is_met ? shape_plain_units(booking->shape, entry->id) : entry->amount;
        bool is_served =
            is_met && resource_is_gpu(entry->id) && !is_priced_by_name(node, entry->id) &&
            (stock_offering(&node->stock, entry->id) || has_extended_claim(booking->holder));

        if (amount > 0 && !is_served)
            resources_set(&plain, entry->id, amount);
    }
    resources_add_times(total, &plain, 1);
    gpu_add_worth(total, node->gpus, &plain);
    resources_clear(&plain);
}

void gpu_add_cost(struct resources *total, const struct booking *booking)
{
    const struct holder *holder = booking->holder;
    const struct pod_shape *shape = booking->shape;
    int64_t before = resources_get(total, RESOURCE_PHYSICAL_GPU);

    if (!holder) {
        resources_add_times(total, &shape->request, 1);
        gpu_add_worth(total, booking->node->gpus, &shape->request);
        return;
    }
    add_plain_cost(total, booking);
    add_grants(total, &holder->planned);

    bool pays = !holder->claims.len || holder->planned.len;

    VEC_EACH (claim, &holder->claims) {
        if (payer_of(*claim) == holder) {
            add_grants(total, &(*claim)->grants);
            pays = true;
        }
    }

    int64_t worth = resources_get(total, RESOURCE_PHYSICAL_GPU) - before;

    if (pays && shape->claims && booking_floats(booking) && worth < shape->claims->most_worth)
        add_amount(total, RESOURCE_PHYSICAL_GPU, shape->claims->most_worth - worth);
}

int64_t gpu_booking_worth(const struct booking *booking)
{
    struct resources cost = {0};

    gpu_add_cost(&cost, booking);

    int64_t worth = resources_get(&cost, RESOURCE_PHYSICAL_GPU);

    resources_clear(&cost);
    return worth;
}

bool gpu_cost_is_guessed(const struct booking *booking)
{
    for (size_t i = 0; booking->holder && i < booking->holder->claims.len; i++) {
        VEC_EACH (grant, &booking->holder->claims.items[i]->grants) {
            if (!grant->device)
                return true;
        }
    }
    return false;
}

static enum refusal grants_refusal(const struct grants *grants, const struct wishes *wishes)
{
    VEC_EACH (grant, grants) {
        if (!grant->device || !grant->device->twin.resource)
            continue;
        if (twin_of_grant(grant).memory < wishes->gpu_memory)
            return REFUSAL_GPU_MEMORY;
    }
    return REFUSAL_NONE;
}

enum refusal gpu_claims_refusal(const struct booking *booking, const struct wishes *wishes)
{
    if (!booking->holder || !wishes->gpu_memory)
        return REFUSAL_NONE;
    VEC_EACH (claim, &booking->holder->claims) {
        if (grants_refusal(&(*claim)->grants, wishes))
            return REFUSAL_GPU_MEMORY;
    }
    return grants_refusal(&booking->holder->planned, wishes);
}

bool gpu_claims_compute_domain(const struct pod_shape *shape)
{
    for (size_t i = 0; shape->claims && i < shape->claims->list.len; i++) {
        const struct claim_spec *spec = shape->claims->list.items[i].spec;

        for (size_t j = 0; spec && j < spec->requests.len; j++) {
            if (text_equal(spec->requests.items[j].class, CHANNEL_CLASS))
                return true;
        }
    }
    return false;
}
