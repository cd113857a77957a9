/* node.c - keeps the cluster's capacity and the price of each seat in step with the nodes. A change
 * to a node has every gang on it check its plan. */
#include "sched/inventory/node.h"

#include "base/atom.h"
#include "base/text.h"
#include "gpu/claimed.h"
#include "sched/gang/notices.h"
#include "sched/gang/seat.h"

static void count_capacity(struct sched *sched, const struct node *node, int sign)
{
    struct resources worth = {0};

    resources_copy(&worth, &node->spec.allocatable);
    gpu_add_worth(&worth, node->gpus, &node->spec.allocatable);
    (sign > 0 ? resources_add : resources_subtract)(&sched->tree->capacity, &worth);
    resources_clear(&worth);
}

static void note_change(struct sched *sched, struct node *node, const struct gpu_model *old_gpus)
{
    /* Pods on a deleted node keep their price until they are gone. */
    if (node->present && node->gpus != old_gpus) {
        SEATS_EACH (seat, node)
            seat_reprice(sched, seat);
    }
    sched->seen.gpus_changed |= old_gpus || node->gpus;
    gpu_model_release(old_gpus);
    note_node_disturbed(sched, node);
    note_room_freed(sched, node);
    sched->admission.reasons_stale = true;
    sched->fit_epoch++;
    sched->epoch++;
}

static bool is_unchanged(const struct node *node, struct node_spec *spec)
{
    stock_add_offerings(&node->stock, &spec->allocatable, 1);

    bool equal = node->present && node_spec_equal(&node->spec, spec);

    stock_add_offerings(&node->stock, &spec->allocatable, -1);
    return equal;
}

static void read_gpus(struct sched *sched, struct node *node, const struct gpu_model *old_gpus)
{
    struct resources overlap = {0};

    node->gpus = gpu_model_of(node);
    gpu_list_overlap(node->gpus, &overlap);
    cluster_set_overlap(node, &overlap);
    resources_clear(&overlap);
    count_capacity(sched, node, 1);
    note_change(sched, node, old_gpus);
}

/* The planner then takes the node for any other, and each ask says whose it is. */
static void read_dedication(const struct sched *sched, struct node_spec *spec)
{
    for (size_t i = spec->taints.len; sched->options.dedicated_taint && i-- > 0;) {
        const struct taint *taint = &spec->taints.items[i];

        if (!text_equal(taint->key, sched->options.dedicated_taint))
            continue;
        spec->dedicated = true;
        ATOMS_RELEASE(taint->key, taint->value);
        VEC_REMOVE(&spec->taints, i);
    }
}

void sched_put_node(struct sched *sched, struct node_spec *spec)
{
    struct node *node = cluster_name_node(sched->cluster, spec->name);
    const struct gpu_model *old_gpus = node->gpus;

    read_dedication(sched, spec);
    if (is_unchanged(node, spec)) {
        node_spec_clear(spec);
        return;
    }
    count_capacity(sched, node, -1);
    (spec->dedicated ? bitset_add : bitset_remove)(&sched->scaling.dedicated, node->index);
    cluster_put_node(sched->cluster, spec, NULL);
    read_gpus(sched, node, old_gpus);
}

void node_close_stock(struct sched *sched, struct node *node)
{
    count_capacity(sched, node, -1);
    cluster_close_stock(sched->cluster, node);
}

void node_open_stock(struct sched *sched, struct node *node)
{
    cluster_open_stock(sched->cluster, node);
    read_gpus(sched, node, node->gpus);
}

void sched_drop_node(struct sched *sched, const char *name)
{
    struct node *node = cluster_find_node(sched->cluster, name);

    if (!node || !node->present)
        return;

    const struct gpu_model *old_gpus = node->gpus;

    count_capacity(sched, node, -1);
    strmap_remove(&sched->scaling.bought, name);
    bitset_remove(&sched->scaling.dedicated, node->index);
    cluster_drop_node(sched->cluster, node);
    note_change(sched, node, old_gpus);
}

void sched_put_storage(struct sched *sched, enum storage_kind kind, const char *name, void *object)
{
    storage_put(&sched->cluster->storage, kind, name, object);
    note_freed(sched);
    sched->fit_epoch++;
    if (kind != STORAGE_CLAIM)
        return;
    /* It may have been bound out of reach of a seat. */
    LIST_EACH (booking, &sched->cluster->mounters, struct booking, on_mounter) {
        struct gang *gang = CONTAINER_OF(booking, struct seat, booking)->gang;

        if (gang && gang->phase == GANG_LAUNCHING)
            gang_touch(sched, gang);
    }
}

void sched_suspect_node(struct sched *sched, const char *name, bool suspect)
{
    for (size_t i = sched->suspects.len; i-- > 0;) {
        if (text_equal(sched->suspects.items[i], name)) {
            atom_release(sched->suspects.items[i]);
            VEC_REMOVE(&sched->suspects, i);
        }
    }
    if (suspect)
        VEC_PUSH(&sched->suspects, atom_get(name));
}

static bool has_slices(const struct node *node)
{
    if (!node || !node->gpus)
        return false;
    VEC_EACH (pool, &node->gpus->pools) {
        if (gpu_pool_is_sliced(pool))
            return true;
    }
    return false;
}

/* A pod that asks for several units may take slices once no unshared node could fit it. And slices
 * may cost less than the units by which a gang was found to lack quota. */
static void offer_slices(struct sched *sched)
{
    bool any = false;

    VEC_EACH (node, &sched->cluster->nodes) {
        if (has_slices(*node)) {
            note_room_freed(sched, *node);
            any = true;
        }
    }
    if (!any)
        return;
    STRMAP_EACH (each, &sched->admission.classes) {
        struct gang_class *eqclass = each.value;
        bool lacks_quota = eqclass->blocker || eqclass->reason == REASON_EXCEEDS_QUEUE;

        if (lacks_quota &&
            account_tightest(eqclass_head(&eqclass->base)->charge.account, RESOURCE_PHYSICAL_GPU))
            eqclass_reopen(sched->tree, &eqclass->base);
    }
}

/* Which gangs must make do with slices depends on the nodes. */
static void review_slices(struct sched *sched)
{
    bool had_slices = sched->seen.has_slices;

    sched->seen.has_slices = planner_has_slices(sched->planner);
    if (!had_slices && !sched->seen.has_slices)
        return;
    STRMAP_EACH (each, &sched->gangs) {
        struct gang *gang = each.value;

        if (gang->phase <= GANG_RUNNING && (!had_slices || gang->terms.gpus != GPUS_WHOLE_FIRST))
            gang_touch(sched, gang);
    }
}

/* Whether a gang can be kept to a clique depends on the nodes' labels. */
static void review_cliques(struct sched *sched)
{
    if (!sched->cluster->devices.slices.entries)
        return;
    STRMAP_EACH (each, &sched->gangs) {
        struct gang *gang = each.value;

        for (size_t i = 0; gang->phase == GANG_WAITING && i < gang->roles.len; i++) {
            const struct pod_shape *shape = gang->roles.items[i].shape;

            if (shape && gpu_claims_compute_domain(shape))
                gang_touch(sched, gang);
        }
    }
}

void nodes_settle(struct sched *sched)
{
    if (sched->seen.node_epoch == sched->cluster->node_epoch)
        return;
    sched->seen.node_epoch = sched->cluster->node_epoch;
    order_invalidate(sched->tree);
    review_cliques(sched);
    if (sched->seen.gpus_changed) {
        offer_slices(sched);
        review_slices(sched);
    }
    sched->seen.gpus_changed = false;
}
