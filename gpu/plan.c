/* plan.c - owns the planner's caches, and runs one trial for each request. After a failure it tries
 * again with fewer limits, to learn which one is in the way. */
#include "gpu/plan.h"

#include "cluster/fit.h"
#include "gpu/gang.h"

#define SCORE_BEST 10

struct planner {
    enum packing packing;
    struct packer packer;
    struct rankings rankings;
    struct topology topology;
    struct trial trial;
};

void plan_clear(struct plan *plan)
{
    VEC_CLEAR(&plan->nodes);
    resources_clear(&plan->surcharge);
    *plan = (struct plan){0};
}

struct planner *planner_create(struct cluster *cluster)
{
    struct planner *planner = xcalloc(1, sizeof(*planner));

    planner->packer.catalogue.cluster = cluster;
    planner->trial.packer = &planner->packer;
    planner->trial.rankings = &planner->rankings;
    return planner;
}

void planner_destroy(struct planner *planner)
{
    if (!planner)
        return;
    trial_clear(&planner->trial);
    topology_clear(&planner->topology);
    rankings_clear(&planner->rankings);
    mix_clear(&planner->packer.mix);
    catalogue_clear(&planner->packer.catalogue);
    resources_clear(&planner->packer.weights);
    free(planner);
}

void planner_set_packing(struct planner *planner, enum packing packing,
                         const struct resources *weights)
{
    planner->packing = packing;
    resources_clear(&planner->packer.weights);
    if (weights)
        resources_copy(&planner->packer.weights, weights);
    rankings_clear(&planner->rankings);
}

void planner_set_levels(struct planner *planner, const char *const *labels, size_t count)
{
    topology_set_levels(&planner->topology, labels, count);
}

/* Drops what was worked out from nodes that have changed since. */
static void follow_nodes(struct planner *planner)
{
    if (!catalogue_sync(&planner->packer.catalogue))
        return;
    mix_set_tariffs(&planner->packer.mix, &planner->packer.catalogue);
    rankings_clear(&planner->rankings);
    topology_forget(&planner->topology);
}

void planner_observe(struct planner *planner, const struct plan_role *role)
{
    mix_observe(&planner->packer.mix, role);
}

void planner_review(struct planner *planner)
{
    if (planner->packing != PACKING_FRAGMENTATION)
        return;
    follow_nodes(planner);
    if (mix_review(&planner->packer.mix, &planner->packer.catalogue))
        rankings_clear(&planner->rankings);
}

static bool needs_domain(const struct plan_request *request, const struct plan_role **role)
{
    for (size_t i = 0; i < request->role_count; i++) {
        const struct plan_role *each = &request->roles[i];

        if (each->count && (each->wishes.required_topology || each->wishes.slice_topology)) {
            if (!(*role)->wishes.required_topology && !(*role)->wishes.slice_topology)
                *role = each;
            return true;
        }
    }
    return false;
}

/* Whether the gang fits without a GPU quota. The trial keeps its members. */
static bool fits_unlimited(struct planner *planner, struct shortfall *shortfall)
{
    trial_set_quota(&planner->trial, NULL);
    planner->trial.thrifty = false;
    planner->trial.mixes_grades = true;
    return gang_place(&planner->topology, &planner->trial, shortfall);
}

/* After a first failure: tries harder within the GPU quota, then finds what is in the way. */
static enum plan_outcome retry(struct planner *planner, const struct plan_request *request,
                               struct plan *plan, struct shortfall *shortfall)
{
    struct trial *trial = &planner->trial;
    struct shortfall other;

    plan->resource = trial->short_resource;
    if (plan->resource) {
        trial->thrifty = true;
        if (gang_place(&planner->topology, trial, &other))
            return PLAN_FOUND;
        plan->resource = trial->short_resource;
        if (fits_unlimited(planner, shortfall))
            return PLAN_OVER_QUOTA;
    }
    if (!needs_domain(request, &shortfall->role))
        return PLAN_NO_ROOM;
    trial->anywhere = true;
    return fits_unlimited(planner, shortfall) ? PLAN_NO_DOMAIN : PLAN_NO_ROOM;
}

bool planner_plan(struct planner *planner, const struct plan_request *request, struct plan *plan)
{
    struct trial *trial = &planner->trial;
    struct shortfall shortfall = {.role = request->roles};

    follow_nodes(planner);
    cluster_groups(planner->packer.catalogue.cluster);
    trial_begin(trial, request, plan);
    trial_set_quota(trial, request->gpu_quota);
    trial->packing = request->spreads ? PACKING_FAIR : planner->packing;
    trial->thrifty = trial->mixes_grades = trial->anywhere = false;

    plan->outcome = PLAN_FOUND;
    plan->resource = 0;
    if (trial->parts.len && !gang_place(&planner->topology, trial, &shortfall))
        plan->outcome = retry(planner, request, plan, &shortfall);
    plan->surcharge.len = 0;
    if (plan->outcome == PLAN_FOUND)
        trial_add_surcharge(trial, &plan->surcharge);
    trial_end(trial);
    if (plan->outcome == PLAN_FOUND)
        return true;
    plan->nodes.len = 0;
    plan->role = (size_t)(shortfall.role - request->roles);
    plan->rebuff = shortfall.rebuff;
    plan->placed = MIN(shortfall.placed, shortfall.role->count);
    return false;
}

static bool lacks_label(const struct node *node, const char *label)
{
    return label && !labels_get(&node->spec.labels, label);
}

struct screen planner_screen(struct planner *planner, const struct plan_role *role)
{
    struct catalogue *catalogue = &planner->packer.catalogue;

    follow_nodes(planner);
    return (struct screen){role, catalogue, eligibility_get(catalogue->cluster, role->shape),
                           catalogue_demand(catalogue, role->shape, &role->wishes)};
}

enum refusal screen_refusal(const struct screen *screen, const struct node *node)
{
    const struct wishes *wishes = &screen->role->wishes;
    enum refusal refusal = eligibility_check(screen->eligibility, node);

    if (!refusal)
        refusal = screen->demand->terms[catalogue_type(screen->catalogue, node->gpus)].refusal;
    if (!refusal &&
        (lacks_label(node, wishes->required_topology) || lacks_label(node, wishes->slice_topology)))
        return REFUSAL_NO_DOMAIN;
    return refusal;
}

enum refusal planner_refusal(struct planner *planner, const struct plan_role *role,
                             const struct node *node)
{
    const struct screen screen = planner_screen(planner, role);

    return screen_refusal(&screen, node);
}

int64_t screen_copies(const struct screen *screen, const struct node *node)
{
    const struct plan_role *role = screen->role;
    int64_t copies = resources_copies(&node->free, &role->shape->request, role->count);

    return copies && !screen_refusal(screen, node) ? copies : 0;
}

struct census {
    struct screen screen;
    int64_t unplaced;
};

static bool count_in_group(void *context, const struct node_group *group)
{
    struct census *census = context;

    for (size_t i = 0; i < group->nodes.len && census->unplaced > 0; i++)
        census->unplaced -= screen_copies(&census->screen, group->nodes.items[i]);
    return census->unplaced <= 0;
}

int64_t planner_count_unplaced(struct planner *planner, const struct plan_role *role)
{
    struct census census = {planner_screen(planner, role), role->count};

    cluster_groups(planner->packer.catalogue.cluster);
    rankings_visit(&planner->rankings, &planner->packer, census.screen.demand, count_in_group,
                   &census);
    return MAX(census.unplaced, 0);
}

/* Stops counting at `enough`. */
static int64_t capacity_of(const struct screen *screen, size_t index, int64_t enough)
{
    const struct node_type *type = &screen->catalogue->types.items[index];
    const struct wishes *wishes = &screen->role->wishes;
    struct terms uncounted = {0};

    /* A demand does not depend on topology, so it can keep only the count without one. */
    struct terms *count = wishes->required_topology || wishes->slice_topology
                              ? &uncounted
                              : &screen->demand->terms[index];

    while (count->nodes_counted < type->nodes.len && count->capacity < enough) {
        const struct node *node = type->nodes.items[count->nodes_counted++];

        if (!screen_refusal(screen, node))
            count->capacity += resources_copies(&node->spec.allocatable,
                                                &screen->role->shape->request, UINT32_MAX);
    }
    return MIN(count->capacity, enough);
}

int64_t planner_capacity(struct planner *planner, const struct plan_role *role,
                         const struct resources *gpu_quota)
{
    const struct screen screen = planner_screen(planner, role);
    struct resources left = {0};
    int64_t total = 0;

    resources_copy(&left, gpu_quota);
    for (size_t i = 0; i < screen.catalogue->types.len; i++) {
        const struct terms *terms = &screen.demand->terms[i];
        int64_t copies = terms->grade ? role->count - total : 0;

        VEC_EACH (limit, &left) {
            int64_t price = resources_get(&terms->cost, limit->id);

            copies = price ? MIN(copies, limit->amount / price) : copies;
        }
        copies = capacity_of(&screen, i, copies);
        VEC_EACH (limit, &left)
            limit->amount -= copies * resources_get(&terms->cost, limit->id);
        total += copies;
    }
    resources_clear(&left);
    return total;
}

bool planner_has_slices(struct planner *planner)
{
    follow_nodes(planner);
    VEC_EACH (type, &planner->packer.catalogue.types) {
        for (size_t i = 0; type->gpus && i < type->gpus->pools.len; i++) {
            if (gpu_pool_is_sliced(&type->gpus->pools.items[i]))
                return true;
        }
    }
    return false;
}

static bool accepts_any(const struct screen *screen, const struct node_type *type)
{
    VEC_EACH (node, &type->nodes) {
        if (!screen_refusal(screen, *node))
            return true;
    }
    return false;
}

const struct gpu_model *planner_cheapest_gpus(struct planner *planner, const struct plan_role *role)
{
    const struct screen screen = planner_screen(planner, role);
    const struct gpu_model *cheapest = NULL;
    int64_t least = INT64_MAX;

    for (size_t i = 0; i < screen.catalogue->types.len; i++) {
        const struct node_type *type = &screen.catalogue->types.items[i];
        const struct terms *terms = &screen.demand->terms[i];

        if (terms->pool && !terms->refusal && terms->pool->unit_worth < least &&
            accepts_any(&screen, type)) {
            least = terms->pool->unit_worth;
            cheapest = type->gpus;
        }
    }
    return cheapest;
}

/* Keeps the best distinct ranks in rising order. */
static void note_rank(uint64_t best[SCORE_BEST], uint64_t rank)
{
    for (size_t i = 0; i < SCORE_BEST && rank != best[i]; i++) {
        if (rank < best[i]) {
            uint64_t displaced = best[i];

            best[i] = rank;
            rank = displaced;
        }
    }
}

/* `by_slot` has the ranks of the groups so far, and 0 for the others. */
static uint64_t rank_node(const struct packer *packer, const struct query *query,
                          const struct node *node, uint64_t *by_slot)
{
    struct node_room room;

    if (!node || !node->present)
        return RANK_NO_FIT;
    if (!by_slot[node->group->slot]) {
        node_room_read(&room, packer, node->gpus, &node->free, &node->spec.allocatable);
        by_slot[node->group->slot] = packer_rank(packer, query, &room, false);
    }
    return by_slot[node->group->slot];
}

/* Ranks are too far apart to scale, so the best gets 10, the next best 9, and so on. */
void planner_score(struct planner *planner, const struct pod_shape *shape,
                   struct node *const *nodes, size_t count, int *scores)
{
    struct cluster *cluster = planner->packer.catalogue.cluster;
    uint64_t best[SCORE_BEST];

    follow_nodes(planner);
    cluster_groups(cluster);

    uint64_t *ranks = xcalloc(cluster->groups_by_slot.len, sizeof(*ranks));
    struct query query = {catalogue_demand(&planner->packer.catalogue, shape, &(struct wishes){0}),
                          UINT64_MAX, 1, planner->packing};

    memset(best, 0xff, sizeof(best));
    for (size_t i = 0; i < count; i++)
        note_rank(best, rank_node(&planner->packer, &query, nodes[i], ranks));
    for (size_t i = 0; i < count; i++) {
        uint64_t rank = rank_node(&planner->packer, &query, nodes[i], ranks);

        scores[i] = rank == RANK_NO_FIT ? 0 : SCORE_BEST;
        for (size_t j = 0; scores[i] && best[j] < rank; j++)
            scores[i]--;
    }
    free(ranks);
}
