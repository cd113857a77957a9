/* headcount.c - sorts the nodes into sets only when a node has changed, and adds up their free room
 * only when that has. */
#include "queue/headcount.h"

#include "base/key.h"
#include "cluster/fit.h"

void headcount_clear(struct headcount *count)
{
    VEC_EACH (set, &count->sets) {
        VEC_CLEAR(&(*set)->nodes);
        resources_clear(&(*set)->free);
        free(*set);
    }
    VEC_CLEAR(&count->sets);
    count->is_taken = false;
}

static void sort_nodes(struct headcount *count, const struct cluster *cluster,
                       struct eligibility *eligibility)
{
    struct strmap by_hardware = {0};
    struct buffer key = {0};

    headcount_clear(count);
    VEC_EACH (node, &cluster->nodes) {
        if (!*node || eligibility_check(eligibility, *node))
            continue;
        buffer_truncate(&key, 0);
        key_add_pointer(&key, (*node)->gpus);
        key_add_resources(&key, &(*node)->spec.allocatable);

        struct like_nodes *set = strmap_get(&by_hardware, key.data);

        if (!set) {
            set = xcalloc(1, sizeof(*set));
            strmap_put(&by_hardware, key.data, set);
            VEC_PUSH(&count->sets, set);
        }
        VEC_PUSH(&set->nodes, *node);
    }
    strmap_clear(&by_hardware, NULL);
    buffer_clear(&key);
}

static void add_up(struct like_nodes *set, const struct resources *request)
{
    resources_copy(&set->free, request);
    VEC_EACH (total, &set->free) {
        total->amount = 0;
        VEC_EACH (node, &set->nodes)
            total->amount = MIN(total->amount + node_free(*node, total->id, false), AMOUNT_MAX);
    }
}

void headcount_take(struct headcount *count, const struct cluster *cluster,
                    const struct screen *screen, uint64_t changes)
{
    if (!count->is_taken || count->node_epoch != cluster->node_epoch)
        sort_nodes(count, cluster, screen->eligibility);
    else if (count->changes == changes)
        return;
    VEC_EACH (set, &count->sets)
        add_up(*set, &screen->role->shape->request);
    count->is_taken = true;
    count->node_epoch = cluster->node_epoch;
    count->changes = changes;
}

struct copies headcount_copies(const struct headcount *count, const struct screen *screen)
{
    const struct resources *request = &screen->role->shape->request;
    struct copies copies = {.pooled = COPIES_MAX};
    struct resources free = {0};

    VEC_EACH (set, &count->sets) {
        const struct node *node = (*set)->nodes.items[0];
        int64_t each = resources_copies(&node->spec.allocatable, request, COPIES_MAX);

        if (!each || screen_refusal(screen, node))
            continue;
        copies.ever += each * (int64_t)(*set)->nodes.len;
        resources_add_times(&free, &(*set)->free, 1);
    }
    VEC_EACH (entry, request) {
        if (entry->amount > 0)
            copies.pooled = MIN(copies.pooled, resources_get(&free, entry->id) / entry->amount);
    }
    resources_clear(&free);
    return copies;
}
