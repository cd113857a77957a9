#include "sched/preemption/lending.h"

#include "cluster/appeal.h"
#include "queue/share.h"

static bool is_guaranteed(const struct seat *seat)
{
    return seat->account && resources_get(&seat->cost, RESOURCE_PHYSICAL_GPU) &&
           queue_job_is_guaranteed(&(struct queue_job){seat->account->leaf, 0, &seat->cost}, true);
}

static bool has_guaranteed_work(const struct node *node)
{
    SEATS_EACH (seat, node) {
        if (is_guaranteed(seat))
            return true;
    }
    return false;
}

/* To start on an idle node would cost a large pod its room. */
static bool has_only_borrowers(const struct node *node)
{
    bool has_any = false;

    SEATS_EACH (seat, node) {
        if (is_guaranteed(seat))
            return false;
        has_any |= seat->account && resources_get(&seat->cost, RESOURCE_PHYSICAL_GPU);
    }
    return has_any;
}

static bool would_borrow(const struct sched *sched, const struct ask *ask, const struct plan *plan)
{
    struct resources cost = {0};

    ask_cost(sched, ask, plan, &cost);

    bool borrows =
        resources_get(&cost, RESOURCE_PHYSICAL_GPU) &&
        !queue_job_is_guaranteed(&(struct queue_job){gang_leaf(ask->gang), 0, &cost}, false);

    resources_clear(&cost);
    return borrows;
}

/* What the job or the queue file asks of placement comes first. */
static bool is_free_to_move(const struct sched *sched, const struct ask *ask)
{
    if (sched->tree->config->node_sort == NODE_SORT_FAIR || ask->gang->elastic ||
        ask->gang->terms.never_victim)
        return false;
    VEC_EACH (role, &ask->roles) {
        if (appeal_matters(sched->cluster, role->shape) || role->shape->claims)
            return false;
    }
    return true;
}

static void avoid_all_but_lent_nodes(const struct sched *sched, struct ask *ask,
                                     const struct node *planned)
{
    VEC_EACH (each, &sched->cluster->nodes) {
        struct node *node = *each;

        if (node && (node->gpus != planned->gpus || !has_only_borrowers(node) ||
                     windows_of_node(sched, node) != windows_of_node(sched, planned)))
            VEC_PUSH(&ask->avoid, node);
    }
}

/* It takes a pass over the running gangs. Among many, a preemptor has choice enough. */
void lending_place(struct sched *sched, struct ask *ask, struct plan *plan)
{
    if (!sched->tree->config->preemption_enabled || plan->nodes.len != 1 ||
        sched->lists.occupants.len > FEW_RUNNING || !has_guaranteed_work(plan->nodes.items[0]) ||
        !is_free_to_move(sched, ask) || !would_borrow(sched, ask, plan))
        return;

    size_t avoided = ask->avoid.len;
    struct plan other = {0};

    avoid_all_but_lent_nodes(sched, ask, plan->nodes.items[0]);
    ask->must_avoid = true;
    if (ask_fits(sched, ask, &other, NULL)) {
        struct plan first = *plan;

        *plan = other;
        other = first;
    }
    ask->must_avoid = false;
    ask->avoid.len = avoided;
    plan_clear(&other);
}
