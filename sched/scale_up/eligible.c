#include "sched/scale_up/eligible.h"

#include "queue/share.h"
#include "sched/capacity.h"
#include "sched/gang/gang.h"
#include "sched/usage/spending.h"

bool gang_may_autoscale(const struct sched *sched, const struct gang *gang)
{
    return sched->scaling.is_on && gang_policy(gang)->autoscale_delay != TIME_NEVER;
}

static void add_implied(const struct selector *selector, struct labels *labels)
{
    VEC_EACH (requirement, selector) {
        if (requirement->op == SELECT_IN && requirement->values.len == 1)
            labels_set(labels, requirement->key, requirement->values.items[0]);
    }
}

/* The labels that any node for such a pod has. */
static void list_implied_labels(const struct pod_shape *shape, struct labels *labels)
{
    add_implied(&shape->rules.selector, labels);
    if (shape->rules.affinity.len == 1)
        add_implied(&shape->rules.affinity.items[0].labels, labels);
}

/* With no node to go by, only the selector can name the product. */
static void add_implied_product(const struct plan_role *role, struct resources *cost)
{
    struct node_spec node = {0};
    struct resources worth = {0};

    list_implied_labels(role->shape, &node.labels);
    resources_copy(&node.capacity, &role->shape->request);
    resources_copy(&node.allocatable, &role->shape->request);

    const struct gpu_model *gpus = gpu_model_get(&node);

    gpu_add_worth(&worth, gpus, &role->shape->request);
    resources_set(&worth, RESOURCE_PHYSICAL_GPU, 0);
    resources_add_times(cost, &worth, role->count);
    gpu_model_release(gpus);
    resources_clear(&worth);
    node_spec_clear(&node);
}

void price_on_new_nodes(const struct sched *sched, const struct ask *ask, struct resources *cost)
{
    ask_cost(sched, ask, NULL, cost);
    VEC_EACH (role, &ask->roles) {
        if (role->count && gpu_request(&role->shape->request) &&
            !planner_cheapest_gpus(sched->planner, role))
            add_implied_product(role, cost);
    }
}

bool cost_is_bounded(const struct account *account, const struct resources *cost)
{
    VEC_EACH (entry, cost) {
        if (entry->amount > 0 &&
            (resource_is_gpu(entry->id) || resource_is_physical_gpu(entry->id)) &&
            account_tightest(account, entry->id))
            return true;
    }
    return false;
}

static bool is_sure_to_cover(const struct window *window, const struct ask *ask)
{
    bool covers = false;

    VEC_EACH (role, &ask->roles) {
        struct labels labels = {0};

        list_implied_labels(role->shape, &labels);
        covers |= role->count && selector_matches(&window->nodes, &labels);
        labels_clear(&labels);
    }
    return covers;
}

/* Those that keep the gang off any node that could be bought for it. */
static uint64_t windows_against(const struct sched *sched, const struct ask *ask)
{
    uint64_t set = 0;

    for (size_t i = 0; i < sched->windows.count; i++) {
        const struct window *window = window_at(sched, i);

        if (!window_admits(window, gang_leaf(ask->gang)->path) && is_sure_to_cover(window, ask))
            set |= window_bit(i);
    }
    return set;
}

/* Whether a window would keep the gang off the nodes, or drive it from them as soon as they come.
 * Admission cannot tell, since it knows a window only by its present nodes. */
static bool window_is_in_the_way(const struct sched *sched, const struct ask *ask, int64_t asked_at)
{
    const struct gang *gang = ask->gang;
    uint64_t set = windows_against(sched, ask);

    WINDOWS_EACH (place, set) {
        const struct window *window = window_at(sched, place);
        const struct occurrence next = window_next(window, sched->now);

        if (next.start < asked_at + gang_policy(gang)->max_grace + SCALE_UP_PATIENCE_MS)
            return true;
        if (next.start < asked_at + gang->terms.runtime && !gang_is_evictable(gang) &&
            (!window->every || windows_leave_a_gap(sched, gang, set, next.end)))
            return true;
    }
    return false;
}

/* It works on a copy, since even a capacity of 0 for a new resource would change later answers. */
static bool would_encroach(struct sched *sched, const struct gang *gang,
                           const struct resources *cost)
{
    struct queue_tree *tree = sched->tree;
    const struct resources present = tree->capacity;

    if (!gang->terms.never_borrows)
        return false;
    tree->capacity = (struct resources){0};
    resources_copy(&tree->capacity, &present);
    resources_add(&tree->capacity, cost);

    bool encroaches = queue_job_encroaches(tree, &(struct queue_job){gang_leaf(gang), 0, cost});

    resources_clear(&tree->capacity);
    tree->capacity = present;
    return encroaches;
}

static bool may_run(const struct sched *sched, const struct ask *ask, int64_t asked_at)
{
    return !gang_policy(ask->gang)->hold && !gang_over_budget_until(sched, ask->gang) &&
           !(asked_at && window_is_in_the_way(sched, ask, asked_at));
}

bool has_quota_for(const struct ask *ask, const struct resources *cost, bool with_reserved,
                   struct obstacle *obstacle)
{
    obstacle->kind = OBSTACLE_QUOTA;
    return account_allows(ask->gang->charge.account, cost, true, with_reserved,
                          &obstacle->overrun) &&
           ask_has_quota(ask, with_reserved, obstacle);
}

bool may_use_new_nodes(struct sched *sched, const struct ask *ask, const struct resources *cost,
                       int64_t asked_at)
{
    struct obstacle ignored;

    return has_quota_for(ask, cost, false, &ignored) && may_run(sched, ask, asked_at) &&
           !would_encroach(sched, ask->gang, cost);
}

bool may_use_new_nodes_once_jobs_end(struct sched *sched, const struct ask *ask,
                                     const struct resources *cost)
{
    const struct gang *gang = ask->gang;
    const struct plan_request pods = {.roles = ask->roles.items, .role_count = ask->roles.len};
    struct obstacle obstacle;

    if (account_allows(gang->charge.account, cost, true, false, &obstacle.overrun)
            ? would_encroach(sched, gang, cost)
            : obstacle.overrun.for_ever)
        return false;
    return may_run(sched, ask, sched->now) &&
           (gang->launch == LAUNCH_GATED ||
            resource_quotas_allow(&gang->space->quotas, QUOTA_WITHOUT_GANGS, &pods,
                                  &gang->terms.objects, &obstacle.excess));
}
