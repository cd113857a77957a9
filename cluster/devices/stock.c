#include "cluster/devices/stock.h"

#include "base/atom.h"
#include "cluster/devices/holder.h"

const struct offering *stock_offering(const struct device_stock *stock, uint32_t resource)
{
    VEC_EACH (offering, &stock->offerings) {
        if (offering->resource == resource)
            return offering;
    }
    return NULL;
}

void stock_add_offerings(const struct device_stock *stock, struct resources *total, int sign)
{
    VEC_EACH (offering, &stock->offerings) {
        resources_set(total, offering->resource,
                      resources_get(total, offering->resource) +
                          sign * (int64_t)offering->devices.len);
    }
}

void stock_close(struct cluster *cluster, struct node *node)
{
    struct device_stock *stock = &node->stock;

    while (stock->holders.len)
        holder_destroy(cluster, VEC_LAST(&stock->holders));
    stock_add_offerings(stock, &node->spec.allocatable, -1);
    stock_add_offerings(stock, &cluster->allocatable, -1);
    VEC_EACH (offering, &stock->offerings) {
        resources_set(&node->free, offering->resource, -node_booked(node, offering->resource));
        atom_release(offering->class);
        VEC_CLEAR(&offering->devices);
    }
    VEC_CLEAR(&stock->offerings);
    VEC_CLEAR(&stock->slices);
    VEC_CLEAR(&stock->holders);
}

static void add_slices(struct node *node, const struct slices *slices)
{
    for (size_t i = 0; slices && i < slices->len; i++) {
        if (slices->items[i]->is_current && slice_reaches(slices->items[i], &node->spec))
            VEC_PUSH(&node->stock.slices, slices->items[i]);
    }
}

/* NULL if a device plugin has the name. */
static struct offering *offering_get(struct node *node, uint32_t resource)
{
    struct offering *offering = (struct offering *)stock_offering(&node->stock, resource);

    if (offering || resources_get(&node->spec.allocatable, resource) > 0)
        return offering;
    VEC_PUSH(&node->stock.offerings, (struct offering){.resource = resource});
    return &VEC_LAST(&node->stock.offerings);
}

static void offer_twins(struct node *node)
{
    VEC_EACH (slice, &node->stock.slices) {
        VEC_EACH (device, &(*slice)->devices) {
            struct offering *offering =
                device->is_offered ? offering_get(node, device->twin.resource) : NULL;

            if (offering)
                VEC_PUSH(&offering->devices, device);
        }
    }
}

static bool is_overruled(const struct device_store *store, const char *name,
                         const struct device_class *class)
{
    STRMAP_EACH (each, &store->classes) {
        const struct device_class *other = each.value;

        if (other->serves == class->serves &&
            (other->created_at != class->created_at ? other->created_at > class->created_at
                                                    : strcmp(each.key, name) < 0))
            return true;
    }
    return false;
}

static void offer_class(struct node *node, const char *name, const struct device_class *class)
{
    static const struct device_selectors none;

    VEC_EACH (slice, &node->stock.slices) {
        device_mask chosen = slice_match(*slice, &class->selectors, &none).chosen;

        VEC_EACH (device, &(*slice)->devices) {
            bool is_served = device_is_in(chosen, device) && device_reaches(device, &node->spec);
            struct offering *offering = is_served ? offering_get(node, class->serves) : NULL;

            if (offering && !offering->class)
                offering->class = atom_get(name);
            if (offering && !(device->is_offered && device->twin.resource == class->serves))
                VEC_PUSH(&offering->devices, device);
        }
    }
}

void stock_open(struct cluster *cluster, struct node *node)
{
    const struct device_store *store = &cluster->devices;

    if (node->present && store->slices.entries) {
        add_slices(node, strmap_get(&store->local, node->spec.name));
        add_slices(node, &store->wide);
        offer_twins(node);
        STRMAP_EACH (each, &store->classes) {
            const struct device_class *class = each.value;

            if (class->serves && !is_overruled(store, each.key, class))
                offer_class(node, each.key, class);
        }
    }
    stock_add_offerings(&node->stock, &node->spec.allocatable, 1);
    stock_add_offerings(&node->stock, &cluster->allocatable, 1);
    VEC_EACH (booking, &node->bookings)
        holder_create(cluster, *booking);
    stock_recount(cluster, node);
}

void stock_recount(struct cluster *cluster, struct node *node)
{
    VEC_EACH (offering, &node->stock.offerings) {
        int64_t left = 0;

        /* No other node is told when a device that they share comes free. */
        VEC_EACH (device, &offering->devices)
            left += device_is_free(*device, TALLY_LIVE) || !(*device)->slice->reach.node;
        for (size_t i = 0; node->stock.unmet && i < node->stock.holders.len; i++) {
            const struct holder *holder = node->stock.holders.items[i];

            if (holder->unmet.list)
                left -= resources_get(&holder->booking->shape->request, offering->resource);
        }
        resources_set(&node->free, offering->resource, left);
        list_append(&cluster->regroup, &node->stale);
    }
}
