#include "sched/admission/terms.h"

#include "gpu/claimed.h"
#include "sched/admission/waiting.h"
#include "sched/gang/gang.h"
#include "sched/gang/notices.h"
#include "sched/gang/roles.h"
#include "sched/time/limit.h"

static bool is_refused_its_class(const struct gang *gang)
{
    VEC_EACH (role, &gang->roles) {
        if (gang->terms.priority_class && role->shape &&
            resource_quotas_forbid_class(&gang->space->quotas, role->shape, role->required,
                                         gang->terms.priority_class))
            return true;
    }
    return false;
}

static int32_t priority_of(const struct gang *gang)
{
    const struct gang_terms *terms = &gang->terms;

    return MIN(is_refused_its_class(gang) ? terms->pods_priority : terms->asked_priority,
               gang_policy(gang)->priority_max);
}

/* Of a member that would take either whole GPUs or slices; else 0. */
static int64_t undecided_units(const struct gang *gang, const struct role *role)
{
    const struct resource *units = gpu_request(&role->shape->request);

    return units && role_sharing(gang, role) == GPU_SHARING_ANY ? units->amount : 0;
}

static bool whole_gpus_could_hold(struct sched *sched, const struct gang *gang, int64_t all_units)
{
    struct resources quota = {0};
    bool could = true;

    account_gpu_maximum(gang->charge.account, &quota);
    VEC_EACH (role, &gang->roles) {
        int64_t units = undecided_units(gang, role);
        struct plan_role whole = role_for_planner(gang, role);

        whole.wishes.sharing = GPU_SHARING_EXCLUSIVE;
        /* The roles may have to share the same nodes. */
        whole.count = units ? (uint32_t)MIN((all_units + units - 1) / units, UINT32_MAX) : 0;
        could &= !role->required || planner_capacity(sched->planner, &whole, &quota) == whole.count;
    }
    resources_clear(&quota);
    return could;
}

/* A gang runs at the pace of its slowest member, so it waits for whole GPUs if it can have them. */
static enum gpu_choice choose_gpus(struct sched *sched, const struct gang *gang)
{
    int64_t members = 0;
    int64_t units = 0;

    if (!sched->seen.has_slices || gang->terms.is_array || !gang_has_shapes(gang))
        return GPUS_WHOLE_FIRST;
    VEC_EACH (role, &gang->roles) {
        int64_t each = undecided_units(gang, role);

        members += each ? role->count : 0;
        units += each * role->required;
    }
    if (members < 2)
        return GPUS_WHOLE_FIRST;
    return whole_gpus_could_hold(sched, gang, units) ? GPUS_WHOLE_ONLY : GPUS_SPREAD;
}

static bool runs_on_slices(const struct gang *gang)
{
    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        const struct resource *units = gpu_request(&pod->shape->request);
        const struct node *node = pod->seat.booking.node;
        const struct gpu_pool *pool = units && node ? gpu_model_pool(node->gpus, units->id) : NULL;

        if (pool && gpu_pool_is_sliced(pool))
            return true;
    }
    return false;
}

/* Nodes that no NVLink joins have no such label, and a compute domain works there too. */
static bool has_cliques(struct sched *sched, const struct role *role)
{
    VEC_EACH (node, &sched->cluster->nodes) {
        if (*node && labels_get(&(*node)->spec.labels, GPU_CLIQUE_LABEL) &&
            node_rules_select(&role->shape->rules, &(*node)->spec))
            return true;
    }
    return false;
}

static bool keeps_to_clique(struct sched *sched, const struct gang *gang)
{
    VEC_EACH (role, &gang->roles) {
        if (role->shape && role->shape->claims && gpu_claims_compute_domain(role->shape))
            return has_cliques(sched, role);
    }
    return false;
}

void terms_settle(struct sched *sched, struct gang *gang)
{
    if (!gang->charge.account)
        return;

    int32_t priority = priority_of(gang);
    enum gpu_choice gpus = choose_gpus(sched, gang);
    bool in_clique = keeps_to_clique(sched, gang);

    if (gpus == GPUS_WHOLE_ONLY && gang_is_admitted(gang) && runs_on_slices(gang))
        gpus = GPUS_SPREAD;
    if (gang->terms.priority_class)
        list_append(&gang->space->claimants, &gang->links.claimant);
    if (priority != gang->terms.priority || gpus != gang->terms.gpus ||
        in_clique != gang->terms.keeps_to_clique)
        waiting_withdraw(sched, gang);
    if (priority != gang->terms.priority && gang->presence == GANG_KNOWN)
        gang_announce(sched, gang);
    gang->terms.priority = priority;
    gang->terms.gpus = gpus;
    gang->terms.keeps_to_clique = in_clique;
    if (limit_applies(gang))
        limit_settle(sched, gang);
}
