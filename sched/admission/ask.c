/* ask.c - checks the queues, then the ResourceQuotas, then calls the planner. What a GPU costs
 * depends on the node, so the planner is told how much GPU quota is left. */
#include "sched/admission/ask.h"

#include "gpu/claimed.h"
#include "queue/share.h"
#include "sched/gang/roles.h"
#include "sched/scale_up/hold.h"

static void add_up_need(struct ask *ask)
{
    bool wants_gpus = false;

    ask->need.len = 0;
    VEC_EACH (role, &ask->roles) {
        resources_add_times(&ask->need, &role->shape->request, role->count);
        wants_gpus |=
            role->count && (gpu_request(&role->shape->request) || shape_claims_worth(role->shape));
    }
    if (wants_gpus)
        resources_set(&ask->need, RESOURCE_PHYSICAL_GPU, 1);
}

static void bar_dedicated_nodes(struct ask *ask, const struct sched *sched)
{
    BITSET_EACH (index, &sched->scaling.dedicated) {
        struct node *node = sched->cluster->nodes.items[index];

        if (node_is_anothers(sched, ask->gang, node))
            VEC_PUSH(&ask->avoid, node);
    }
    ask->barred = ask->dedicated = ask->avoid.len;
}

void ask_init(struct ask *ask, const struct sched *sched, struct gang *gang)
{
    *ask = (struct ask){.gang = gang, .new_job = true, .view = QUOTA_WITH_RESERVED};
    VEC_EACH (role, &gang->roles)
        VEC_PUSH(&ask->roles, role_for_planner(gang, role));
    bar_dedicated_nodes(ask, sched);
    VEC_EACH (avoided, &gang->setbacks.avoided) {
        struct node *node = cluster_find_node(sched->cluster, avoided->node);

        if (node && avoided->barred_until > sched->now) {
            VEC_INSERT(&ask->avoid, 0, node);
            ask->barred++;
        } else if (node && (!avoided->until || avoided->until > sched->now)) {
            VEC_PUSH(&ask->avoid, node);
        }
    }

    VEC_EACH (name, &sched->suspects) {
        struct node *node = cluster_find_node(sched->cluster, *name);

        if (node)
            VEC_PUSH(&ask->avoid, node);
    }
    add_up_need(ask);
    if (sched->windows.count)
        ask->access = windows_access(sched, gang, sched->now);
}

void ask_for_members(struct ask *ask, size_t role, uint32_t count)
{
    for (size_t i = 0; i < ask->roles.len; i++)
        ask->roles.items[i].count = i == role ? count : 0;
    ask->new_job = false;
    add_up_need(ask);
}

void ask_clear(struct ask *ask)
{
    VEC_CLEAR(&ask->roles);
    VEC_CLEAR(&ask->avoid);
    resources_clear(&ask->need);
    resources_clear(&ask->ceiling);
    resources_clear(&ask->gpu_quota);
}

int64_t ask_count_alike(const struct ask *ask, size_t role)
{
    const struct plan_role *own = &ask->roles.items[role];
    int64_t count = 0;

    VEC_EACH (other, &ask->roles) {
        if (other->shape->room_key == own->shape->room_key &&
            wishes_equal(&other->wishes, &own->wishes))
            count += other->count;
    }
    return count;
}

bool ask_has_quota(const struct ask *ask, bool with_reserved, struct obstacle *obstacle)
{
    const struct gang *gang = ask->gang;
    const struct plan_request pods = {.roles = ask->roles.items, .role_count = ask->roles.len};
    enum quota_view view =
        ask->view == QUOTA_WITH_RESERVED && !with_reserved ? QUOTA_IN_USE : ask->view;

    obstacle->kind = OBSTACLE_QUOTA;
    if (!account_allows(gang->charge.account, &ask->need, ask->new_job, with_reserved,
                        &obstacle->overrun))
        return false;
    obstacle->kind = OBSTACLE_RESOURCE_QUOTA;
    return gang->launch == LAUNCH_GATED ||
           resource_quotas_allow(&gang->space->quotas, view, &pods,
                                 ask->new_job ? &gang->terms.objects : NULL, &obstacle->excess);
}

/* Which units a claim takes may depend on the node, so the planner must know their limits too. */
static void add_unit_quota(const struct sched *sched, struct ask *ask)
{
    bool has_claims = false;

    VEC_EACH (role, &ask->roles)
        has_claims |= role->shape->claims != NULL;
    for (size_t i = 0; has_claims && i < sched->tree->capacity.len; i++) {
        uint32_t id = sched->tree->capacity.items[i].id;
        const struct meter *meter =
            resource_is_gpu(id) ? account_tightest(ask->gang->charge.account, id) : NULL;

        if (meter)
            resources_set(&ask->gpu_quota, id, MAX(meter_headroom(meter, id, true), 0));
    }
}

static void set_gpu_quota(const struct sched *sched, struct ask *ask)
{
    account_gpu_quota(ask->gang->charge.account, &ask->gpu_quota);
    add_unit_quota(sched, ask);
    VEC_EACH (limit, &ask->ceiling) {
        const struct resource *allowed = resources_find(&ask->gpu_quota, limit->id);

        if (!allowed || allowed->amount > limit->amount)
            resources_set(&ask->gpu_quota, limit->id, limit->amount);
    }
    if (!ask->kept)
        return;
    VEC_EACH (entry, &ask->gpu_quota)
        entry->amount = MAX(entry->amount, resources_get(ask->kept, entry->id));
}

/* Plans with whole GPUs for the roles that would take slices too. False if there is none such. */
static bool plan_whole(struct sched *sched, struct plan_request request, struct plan *plan)
{
    struct plan_role *roles = xmemdup(request.roles, request.role_count * sizeof(*roles));
    bool has_choice = false;

    for (struct plan_role *role = roles; role < roles + request.role_count; role++) {
        if (role->wishes.sharing != GPU_SHARING_ANY || !gpu_request(&role->shape->request))
            continue;
        role->wishes.sharing = GPU_SHARING_EXCLUSIVE;
        has_choice |= role->count > 0;
    }
    request.roles = roles;

    bool found = has_choice && planner_plan(sched->planner, &request, plan);

    free(roles);
    return found;
}

static bool plan_best(struct sched *sched, const struct ask *ask,
                      const struct plan_request *request, struct plan *plan)
{
    bool tries_whole = sched->seen.has_slices && ask->gang->terms.gpus == GPUS_WHOLE_FIRST;

    return (tries_whole && plan_whole(sched, *request, plan)) ||
           planner_plan(sched->planner, request, plan);
}

/* Plans without the request's avoided nodes, those of the windows `shunned`, and any that are in
 * none of `wanted`, unless that is empty. */
static bool plan_within(struct sched *sched, const struct ask *ask, struct plan_request request,
                        uint64_t shunned, uint64_t wanted, struct plan *plan)
{
    VEC(struct node *) avoid = {0};

    for (size_t i = 0; i < request.avoid_count; i++)
        VEC_PUSH(&avoid, request.avoid[i]);
    VEC_EACH (node, &sched->cluster->nodes) {
        uint64_t set = windows_of_node(sched, *node);

        if (*node && ((set & shunned) || (wanted && !(set & wanted))))
            VEC_PUSH(&avoid, *node);
    }
    request.avoid = avoid.items;
    request.avoid_count = avoid.len;

    bool found = plan_best(sched, ask, &request, plan);

    VEC_CLEAR(&avoid);
    return found;
}

/* First the nodes that are kept for its queue, then those from which no window would drive it. */
static bool plan_around_windows(struct sched *sched, const struct ask *ask,
                                const struct plan_request *request, struct plan *plan)
{
    const struct access *access = &ask->access;

    if (!(access->closed | access->risky | access->own))
        return plan_best(sched, ask, request, plan);
    return (access->own && plan_within(sched, ask, *request, access->closed, access->own, plan)) ||
           (access->risky &&
            plan_within(sched, ask, *request, access->closed | access->risky, 0, plan)) ||
           plan_within(sched, ask, *request, access->closed, 0, plan);
}

bool ask_plan(struct sched *sched, struct ask *ask, bool within_quota, struct plan *plan)
{
    struct plan_request request = {
        .roles = ask->roles.items,
        .role_count = ask->roles.len,
        .avoid = ask->avoid.items,
        .avoid_count = ask->avoid.len,
        .spreads = ask->gang->terms.gpus == GPUS_SPREAD,
    };

    if (within_quota) {
        set_gpu_quota(sched, ask);
        request.gpu_quota = ask->gpu_quota.len ? &ask->gpu_quota : NULL;
    }
    if (plan_around_windows(sched, ask, &request, plan))
        return true;
    if (request.avoid_count == ask->barred || ask->must_avoid)
        return false;
    request.avoid_count = ask->barred;
    return plan_around_windows(sched, ask, &request, plan);
}

/* A limit may cover units of other names, and only a plan tells which of those claims take.
 */
static bool affords_devices(const struct sched *sched, const struct ask *ask,
                            const struct plan *plan, struct obstacle *obstacle)
{
    struct resources cost = {0};

    ask_cost(sched, ask, plan, &cost);
    VEC_EACH (entry, &cost) {
        if (!resource_is_gpu(entry->id) ||
            (ask->kept && entry->amount <= resources_get(ask->kept, entry->id)))
            entry->amount = 0;
    }

    bool affords =
        account_allows(ask->gang->charge.account, &cost, false, true, &obstacle->overrun);

    if (!affords)
        obstacle->kind = OBSTACLE_DEVICE_QUOTA;
    resources_clear(&cost);
    return affords;
}

bool ask_fits(struct sched *sched, struct ask *ask, struct plan *plan, struct obstacle *obstacle)
{
    struct obstacle ignored;

    if (!obstacle)
        obstacle = &ignored;
    if (!ask->kept && !ask_has_quota(ask, true, obstacle))
        return false;
    obstacle->kind = OBSTACLE_PLAN;
    return ask_plan(sched, ask, true, plan) &&
           (!plan->surcharge.len || affords_devices(sched, ask, plan, obstacle));
}

/* What the claims are sure to be worth. One that is shared counts once, unless it is paid for. */
static void add_claims_worth(const struct sched *sched, const struct ask *ask,
                             struct resources *cost)
{
    struct strmap seen = {0};
    quantity worth = 0;

    VEC_EACH (role, &ask->roles) {
        if (!role->shape->claims || !role->count)
            continue;
        worth += (quantity)shape_claims_worth(role->shape) * role->count;
        VEC_EACH (claim, &role->shape->claims->list) {
            const struct device_claim *known =
                strmap_get(&sched->cluster->devices.claims, claim->shared);

            if (known && !gpu_claim_is_paid(known) && !strmap_get(&seen, claim->shared)) {
                strmap_put(&seen, claim->shared, cost);
                worth += claim->least_worth;
            }
        }
    }
    strmap_clear(&seen, NULL);
    if (worth)
        resources_set(cost, RESOURCE_PHYSICAL_GPU,
                      (int64_t)MIN(worth + resources_get(cost, RESOURCE_PHYSICAL_GPU), AMOUNT_MAX));
}

void ask_cost(const struct sched *sched, const struct ask *ask, const struct plan *plan,
              struct resources *cost)
{
    size_t placed = 0;

    cost->len = 0;
    VEC_EACH (role, &ask->roles) {
        const struct gpu_model *gpus = plan ? NULL : planner_cheapest_gpus(sched->planner, role);

        resources_add_times(cost, &role->shape->request, role->count);
        for (uint32_t i = 0; i < role->count; i++)
            gpu_add_worth(cost, plan ? plan->nodes.items[placed++]->gpus : gpus,
                          &role->shape->request);
    }
    if (plan)
        resources_add(cost, &plan->surcharge);
    else
        add_claims_worth(sched, ask, cost);
}

void ask_keep_to_gpus(const struct sched *sched, struct ask *ask, const struct gpu_model *gpus,
                      struct resources *cost)
{
    struct resources worth = {0};

    gpu_add_worth(&worth, gpus, &ask->need);
    resources_copy(cost, &ask->need);
    VEC_EACH (entry, &worth)
        resources_set(cost, entry->id, entry->amount);
    VEC_EACH (entry, &sched->tree->capacity) {
        if (resource_is_physical_gpu(entry->id))
            resources_set(&ask->ceiling, entry->id, resources_get(&worth, entry->id));
    }
    resources_clear(&worth);
}

bool ask_encroaches(const struct sched *sched, const struct ask *ask, const struct plan *plan,
                    uint32_t *resource)
{
    struct resources cost = {0};

    if (!ask->gang->terms.never_borrows || ask->kept)
        return false;
    ask_cost(sched, ask, plan, &cost);

    const struct resource *taken =
        queue_job_encroaches(sched->tree, &(struct queue_job){gang_leaf(ask->gang), 0, &cost});

    *resource = taken ? taken->id : 0;
    resources_clear(&cost);
    return taken != NULL;
}
