/* view.c - lends out the cluster and the queue tree, and sums the reserved room that lies idle. */
#include "sched/view.h"

#include "base/bitset.h"
#include "sched/reservation/reserve.h"

const struct cluster *sched_cluster(const struct sched *sched)
{
    return sched->cluster;
}

const struct queue_tree *sched_tree(const struct sched *sched)
{
    return sched->tree;
}

const struct queue_config *sched_queue_config(const struct sched *sched)
{
    return sched->tree->config;
}

static void add_idle(struct resources *idle, const struct node *node)
{
    struct resources here = {0};

    VEC_EACH (reserved, &node->reserved) {
        int64_t unused = resources_get(&node->free, reserved->id) + reserved->amount;

        resources_set(&here, reserved->id, MAX(MIN(unused, reserved->amount), 0));
    }
    resources_add(idle, &here);
    gpu_add_worth(idle, node->gpus, &here);
    resources_clear(&here);
}

void sched_reserved_idle(const struct sched *sched, struct resources *idle)
{
    struct bitset seen = {0};

    idle->len = 0;
    LIST_EACH (reservation, &sched->reservations, struct reservation, link) {
        for (size_t i = 0; i < reservation->seat_count; i++) {
            const struct node *node = reservation->seats[i].booking.node;

            if (!bitset_has(&seen, node->index))
                add_idle(idle, node);
            bitset_add(&seen, node->index);
        }
    }
    bitset_clear(&seen);
}
