/* cluster.c - keeps each node's free room equal to its allocatable less its bookings. A deleted
 * node stays, as absent, until its last booking is released. */
#include "cluster/cluster.h"

#include <assert.h>

#include "base/atom.h"
#include "cluster/devices/holder.h"
#include "cluster/fit.h"
#include "cluster/groups.h"

/* Each costs a byte a node. */
#define ELIGIBILITY_CACHE_MAX 1024

struct cluster *cluster_create(void)
{
    return xcalloc(1, sizeof(struct cluster));
}

static void node_destroy(struct cluster *cluster, struct node *node)
{
    assert(!node->bookings.len);
    stock_close(cluster, node);
    group_leave(cluster, node);
    list_remove(&node->stale);
    strmap_remove(&cluster->by_name, node->spec.name);
    cluster->nodes.items[node->index] = NULL;
    VEC_PUSH(&cluster->free_indexes, node->index);
    node_spec_clear(&node->spec);
    resources_clear(&node->free);
    resources_clear(&node->reserved);
    resources_clear(&node->overlap);
    VEC_CLEAR(&node->bookings);
    free(node);
}

static void labels_destroy(void *labels)
{
    if (labels)
        labels_clear(labels);
    free(labels);
}

void cluster_destroy(struct cluster *cluster)
{
    VEC_EACH (node, &cluster->nodes) {
        if (*node)
            node_destroy(cluster, *node);
    }
    eligibility_trim(cluster, 0);
    storage_clear(&cluster->storage);
    devices_clear(&cluster->devices);
    strmap_clear(&cluster->namespaces, labels_destroy);
    resources_clear(&cluster->allocatable);
    VEC_CLEAR(&cluster->nodes);
    VEC_CLEAR(&cluster->free_indexes);
    VEC_CLEAR(&cluster->free_slots);
    VEC_CLEAR(&cluster->groups_by_slot);
    buffer_clear(&cluster->scratch);
    free(cluster);
}

struct node *cluster_find_node(const struct cluster *cluster, const char *name)
{
    return strmap_get(&cluster->by_name, name);
}

struct node *cluster_name_node(struct cluster *cluster, const char *name)
{
    struct node *node = cluster_find_node(cluster, name);

    if (node)
        return node;
    node = xcalloc(1, sizeof(*node));
    node->spec.name = atom_get(name);
    if (cluster->free_indexes.len) {
        node->index = VEC_POP(&cluster->free_indexes);
    } else {
        node->index = (uint32_t)cluster->nodes.len;
        VEC_PUSH(&cluster->nodes, NULL);
    }
    cluster->nodes.items[node->index] = node;
    strmap_put(&cluster->by_name, name, node);
    list_append(&cluster->absent, &node->stale);
    return node;
}

int64_t node_booked(const struct node *node, uint32_t id)
{
    int64_t amount = 0;

    VEC_EACH (booking, &node->bookings)
        amount += resources_get(&(*booking)->shape->request, id);
    return amount;
}

/* What is free under each name is the less of its own remainder and its share of the common one. */
static void settle_overlap(struct node *node, bool is_common)
{
    quantity most = 0;
    quantity taken = 0;

    VEC_EACH (name, &node->overlap) {
        most = MAX(most, (quantity)resources_get(&node->spec.allocatable, name->id) * name->amount);
        taken += (quantity)node_booked(node, name->id) * name->amount;
    }
    VEC_EACH (name, &node->overlap) {
        int64_t own =
            resources_get(&node->spec.allocatable, name->id) - node_booked(node, name->id);
        quantity left = most - taken;
        quantity share = left < 0 ? -1 : left / name->amount;

        resources_set(&node->free, name->id, is_common ? (int64_t)MIN(own, share) : own);
    }
}

void cluster_set_overlap(struct node *node, const struct resources *weights)
{
    resources_copy(&node->overlap, weights);
    settle_overlap(node, true);
}

void cluster_close_stock(struct cluster *cluster, struct node *node)
{
    group_leave(cluster, node);
    stock_close(cluster, node);
}

void cluster_open_stock(struct cluster *cluster, struct node *node)
{
    stock_open(cluster, node);
    list_append(node->present ? &cluster->regroup : &cluster->absent, &node->stale);
    eligibility_forget_node(cluster, node);
    cluster->node_epoch++;
}

static void replace_spec(struct cluster *cluster, struct node *node, struct node_spec *spec,
                         bool present)
{
    static const struct node_rules no_rules;

    cluster_close_stock(cluster, node);
    settle_overlap(node, false);
    resources_clear(&node->overlap);
    resources_subtract(&node->free, &node->spec.allocatable);
    resources_subtract(&cluster->allocatable, &node->spec.allocatable);
    cluster->soft_taints += (size_t)(node_rules_count_soft_taints(&no_rules, spec) -
                                     node_rules_count_soft_taints(&no_rules, &node->spec));
    node_spec_clear(&node->spec);
    node->spec = *spec;
    *spec = (struct node_spec){0};
    resources_add(&node->free, &node->spec.allocatable);
    resources_add(&cluster->allocatable, &node->spec.allocatable);

    cluster->present += (size_t)present - (size_t)node->present;
    node->present = present;
    cluster_open_stock(cluster, node);
}

struct node *cluster_put_node(struct cluster *cluster, struct node_spec *spec,
                              const struct gpu_model *gpus)
{
    struct node *node = cluster_name_node(cluster, spec->name);

    replace_spec(cluster, node, spec, true);
    node->gpus = gpus;
    return node;
}

void cluster_drop_node(struct cluster *cluster, struct node *node)
{
    struct node_spec spec = {.name = atom_hold(node->spec.name)};

    replace_spec(cluster, node, &spec, false);
    node->gpus = NULL;
}

void cluster_sweep(struct cluster *cluster)
{
    LIST_EACH (node, &cluster->absent, struct node, stale) {
        if (!node->bookings.len)
            node_destroy(cluster, node);
    }
    eligibility_trim(cluster, ELIGIBILITY_CACHE_MAX);
}

void cluster_put_namespace(struct cluster *cluster, const char *name, const struct labels *labels)
{
    labels_destroy(strmap_remove(&cluster->namespaces, name));
    if (!labels)
        return;

    struct labels *copy = xcalloc(1, sizeof(*copy));

    labels_copy(copy, labels);
    strmap_put(&cluster->namespaces, name, copy);
}

static void add_repeller(struct cluster *cluster, struct booking *booking)
{
    struct list *bookings = strmap_get(&cluster->repellers, booking->shape->key);

    if (!bookings) {
        bookings = xcalloc(1, sizeof(*bookings));
        strmap_put(&cluster->repellers, booking->shape->key, bookings);
    }
    list_append(bookings, &booking->on_repeller);
}

static void remove_repeller(struct cluster *cluster, struct booking *booking)
{
    struct list *bookings = booking->on_repeller.list;

    list_remove(&booking->on_repeller);
    if (!bookings->len)
        free(strmap_remove(&cluster->repellers, booking->shape->key));
}

void cluster_book(struct cluster *cluster, struct booking *booking, struct node *node)
{
    assert(!booking->node);
    booking->node = node;
    VEC_PUSH(&node->bookings, booking);
    resources_subtract(&node->free, &booking->shape->request);
    if (node->overlap.len)
        settle_overlap(node, true);
    if (booking->reservation)
        resources_add(&node->reserved, &booking->shape->request);
    if (booking->shape->anti_affinity.len)
        add_repeller(cluster, booking);
    if (booking->shape->mounts.len)
        list_append(&cluster->mounters, &booking->on_mounter);
    if (booking->shape->claims || node->stock.offerings.len || cluster->devices.by_pod.entries) {
        holder_create(cluster, booking);
        stock_recount(cluster, node);
    }
    if (node->present)
        list_append(&cluster->regroup, &node->stale);
}

void cluster_release(struct cluster *cluster, struct booking *booking)
{
    struct node *node = booking->node;

    if (!node)
        return;

    size_t place = node->bookings.len - 1;

    while (node->bookings.items[place] != booking)
        place--;
    if (booking->holder)
        holder_destroy(cluster, booking->holder);
    VEC_REMOVE(&node->bookings, place);
    booking->node = NULL;
    resources_add(&node->free, &booking->shape->request);
    if (node->overlap.len)
        settle_overlap(node, true);
    if (booking->reservation)
        resources_subtract(&node->reserved, &booking->shape->request);
    if (booking->shape->anti_affinity.len)
        remove_repeller(cluster, booking);
    if (booking->on_mounter.list)
        list_remove(&booking->on_mounter);
    if (node->stock.offerings.len)
        stock_recount(cluster, node);
    if (node->present)
        list_append(&cluster->regroup, &node->stale);
}
