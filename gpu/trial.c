/* trial.c - puts members on the ledger and takes them off in reverse order, with the GPU quota that
 * they spend. */
#include "gpu/trial.h"
#include "cluster/devices/holder.h"
#include "gpu/claimed.h"

/* In a mark, above the count of the trial's members on the node. */
#define MARK_AVOID (UINT32_C(1) << 31)

static int64_t cheapest(const struct part *part)
{
    return part->demand->grades.len ? part->demand->grades.items[0]->worth : 0;
}

static void forget_neighbours(struct trial *trial)
{
    neighbours_destroy(trial->neighbours);
    trial->neighbours = NULL;
    trial->neighbours_of = NULL;
}

void trial_begin(struct trial *trial, const struct plan_request *request, struct plan *plan)
{
    struct catalogue *catalogue = &trial->packer->catalogue;
    size_t members = 0;

    trial->request = request;
    trial->parts.len = 0;
    trial->reserve = 0;
    trial->recounts = 0;
    for (size_t i = 0; i < request->role_count; i++) {
        const struct plan_role *role = &request->roles[i];

        if (!role->count)
            continue;

        struct part part = {role, catalogue_demand(catalogue, role->shape, &role->wishes),
                            .first = members};

        VEC_PUSH(&trial->parts, part);
        trial->reserve += (quantity)cheapest(&part) * role->count;
        members += role->count;
    }
    VEC_RESERVE(&trial->steps, MAX(members, 1));
    VEC_RESERVE(&plan->nodes, MAX(members, 1));
    plan->nodes.len = members;
    trial->nodes = plan->nodes.items;
    while (trial->marks.len < catalogue->cluster->nodes.len)
        VEC_PUSH(&trial->marks, 0);
    for (size_t i = 0; i < request->avoid_count; i++)
        trial->marks.items[request->avoid[i]->index] = MARK_AVOID;
}

void trial_end(struct trial *trial)
{
    const struct plan_request *request = trial->request;

    trial_undo(trial, 0);
    forget_neighbours(trial);
    for (size_t i = 0; i < request->avoid_count; i++)
        trial->marks.items[request->avoid[i]->index] = 0;
}

void trial_clear(struct trial *trial)
{
    VEC_CLEAR(&trial->parts);
    VEC_CLEAR(&trial->steps);
    VEC_CLEAR(&trial->touched);
    VEC_CLEAR(&trial->marks);
    VEC_CLEAR(&trial->single_nodes);
    VEC_CLEAR(&trial->taken);
    resources_clear(&trial->gpu_quota);
}

void trial_set_quota(struct trial *trial, const struct resources *gpu_quota)
{
    trial->gpu_quota.len = 0;
    trial->short_resource = 0;
    if (gpu_quota)
        resources_copy(&trial->gpu_quota, gpu_quota);
}

void trial_set_hopeful(struct trial *trial, bool hopeful)
{
    trial->hopeful = hopeful;
    forget_neighbours(trial);
}

bool trial_avoids(const struct trial *trial, const struct node *node)
{
    return trial->marks.items[node->index] & MARK_AVOID;
}

static bool affords(struct trial *trial, const struct part *part, const struct resources *price)
{
    VEC_EACH (left, &trial->gpu_quota) {
        quantity cost = resources_get(price, left->id);

        if (left->id == RESOURCE_PHYSICAL_GPU)
            cost += trial->reserve - cheapest(part);
        if (cost > 0 && cost > left->amount) {
            trial->short_resource = left->id;
            return false;
        }
    }
    return true;
}

bool trial_affords(struct trial *trial, const struct part *part, const struct terms *terms)
{
    return affords(trial, part, &terms->cost);
}

struct appraisal {
    struct trial *trial;
    struct part *part;
    bool is_good;
};

static void appraise(void *context, const struct booking *booking)
{
    struct appraisal *appraisal = context;
    enum refusal refusal = gpu_claims_refusal(booking, &appraisal->part->role->wishes);
    struct resources cost = {0};

    if (refusal) {
        appraisal->part->rebuff = (struct rebuff){.refusal = refusal};
        return;
    }
    if (appraisal->trial->gpu_quota.len)
        gpu_add_cost(&cost, booking);
    appraisal->is_good = affords(appraisal->trial, appraisal->part, &cost);
    resources_clear(&cost);
}

bool trial_has_devices(struct trial *trial, struct part *part, struct node *node)
{
    struct appraisal appraisal = {trial, part, false};
    const char *lacking = NULL;

    if (!holder_try(trial->packer->catalogue.cluster, part->role->shape, node, &lacking, appraise,
                    &appraisal))
        part->rebuff = (struct rebuff){REFUSAL_DEVICES_TAKEN, {.claim = lacking}};
    return appraisal.is_good;
}

void trial_add_surcharge(const struct trial *trial, struct resources *total)
{
    VEC_EACH (step, &trial->steps) {
        if (!step->booking.holder)
            continue;
        gpu_add_cost(total, &step->booking);
        resources_subtract(total, &step->booking.shape->request);
        resources_subtract(total, &step->terms->cost);
    }
}

static void spend(struct trial *trial, const struct step *step, int64_t times)
{
    const struct resources *cost = step->spent.len ? &step->spent : &step->terms->cost;

    VEC_EACH (left, &trial->gpu_quota)
        left->amount -= resources_get(cost, left->id) * times;
    trial->reserve -= (quantity)cheapest(step->part) * times;
}

struct neighbours *trial_neighbours(struct trial *trial, const struct part *part)
{
    const struct pod_shape *shape = part->role->shape;

    if (trial->neighbours_of != part->role) {
        forget_neighbours(trial);
        trial->neighbours =
            neighbours_create(trial->packer->catalogue.cluster, shape, part->role->labels);
        trial->neighbours_of = part->role;
        if (trial->hopeful)
            neighbours_hope_for_reach(trial->neighbours);
        trial->recounts += shape->affinity.len || shape->anti_affinity.len || shape->spread.len;
    }
    return trial->neighbours;
}

void trial_put(struct trial *trial, struct part *part, struct node *node)
{
    struct step *step = &trial->steps.items[trial->steps.len++];

    *step = (struct step){
        .booking = {.shape = part->role->shape, .labels = part->role->labels},
        .part = part,
        .terms = trial_terms(trial, part, node),
    };
    cluster_book(trial->packer->catalogue.cluster, &step->booking, node);
    neighbours_note(trial->neighbours, &step->booking);
    if (step->booking.holder && trial->gpu_quota.len)
        gpu_add_cost(&step->spent, &step->booking);
    spend(trial, step, 1);
    if (!trial->marks.items[node->index]++)
        VEC_PUSH(&trial->touched, node);
    trial->nodes[part->first + part->placed++] = node;
    part->best = MAX(part->best, part->placed);
}

void trial_undo(struct trial *trial, size_t keep)
{
    if (trial->steps.len > keep)
        forget_neighbours(trial);
    while (trial->steps.len > keep) {
        struct step *step = &trial->steps.items[--trial->steps.len];

        if (!--trial->marks.items[step->booking.node->index])
            trial->touched.len--;
        cluster_release(trial->packer->catalogue.cluster, &step->booking);
        spend(trial, step, -1);
        if (step->spent.items)
            resources_clear(&step->spent);
        step->part->placed--;
    }
}
