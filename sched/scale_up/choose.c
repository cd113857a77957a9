#include "sched/scale_up/choose.h"

#include "queue/share.h"
#include "sched/preemption/victims.h"
#include "sched/reservation/reserve.h"
#include "sched/scale_up/scale_up.h"
#include "sched/usage/spending.h"

#define REVIEW_INTERVAL SECOND_MS

/* Windows, budgets and victims change with time alone. */
#define REVIEW_AT_LEAST_EVERY (30 * SECOND_MS)

/* Each is seated anew whenever room comes. */
#define ASKING_MAX 64

bool gang_may_autoscale(const struct sched *sched, const struct gang *gang)
{
    return sched->scaling.is_on && gang_policy(gang)->autoscale_delay != TIME_NEVER;
}

static bool need_the_same(const struct gang *a, const struct gang *b)
{
    return a == b || (a->space == b->space && gang_class(a) && gang_class(b) &&
                      gang_class(a)->needs == gang_class(b)->needs);
}

const struct scale_up_memory *gang_scale_up_pause(const struct sched *sched,
                                                  const struct gang *gang)
{
    LIST_EACH (failed, &sched->scaling.failed, struct scale_up, link) {
        if (failed->memory.paused_until > sched->now && need_the_same(failed->gang, gang))
            return &failed->memory;
    }
    return NULL;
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

/* Whether a window would keep the gang off the nodes, or drive it from them as soon as they come.
 */
static bool window_is_in_the_way(const struct sched *sched, const struct ask *ask)
{
    const struct gang *gang = ask->gang;
    int64_t needed = gang->terms.runtime ? gang->terms.runtime : gang_policy(gang)->max_grace;

    for (size_t i = 0; i < sched->windows.count; i++) {
        const struct window *window = window_at(sched, i);
        int64_t start = window_next(window, sched->now).start;
        bool is_near = start < sched->now + gang_policy(gang)->max_grace + SCALE_UP_PATIENCE_MS;

        /* A gang that is too long for any gap does not wait for a window that repeats. */
        if ((is_near || (!window->every && start < sched->now + needed)) &&
            !window_admits(window, gang_leaf(gang)->path) && is_sure_to_cover(window, ask))
            return true;
    }
    return false;
}

static bool would_encroach(struct sched *sched, const struct gang *gang,
                           const struct resources *cost)
{
    if (!gang->terms.never_borrows)
        return false;
    resources_add(&sched->tree->capacity, cost);

    bool encroaches =
        queue_job_encroaches(sched->tree, &(struct queue_job){gang_leaf(gang), 0, cost});

    resources_subtract(&sched->tree->capacity, cost);
    return encroaches;
}

static bool may_use_new_nodes(struct sched *sched, const struct ask *ask,
                              const struct resources *cost)
{
    struct obstacle obstacle;

    return !gang_policy(ask->gang)->hold && !gang_over_budget_until(sched, ask->gang) &&
           account_allows(ask->gang->charge.account, cost, true, false, &obstacle.overrun) &&
           ask_has_quota(ask, false, &obstacle) && !window_is_in_the_way(sched, ask) &&
           !would_encroach(sched, ask->gang, cost);
}

bool new_nodes_would_do(struct sched *sched, const struct ask *ask)
{
    struct resources cost = {0};

    price_on_new_nodes(sched, ask, &cost);

    bool would_do = may_use_new_nodes(sched, ask, &cost);

    resources_clear(&cost);
    return would_do;
}

struct candidate {
    struct sched *sched;
    struct ask ask;
    struct resources cost;
    struct obstacle obstacle;
};

static bool has_unreserved_quota(struct candidate *candidate)
{
    struct gang *gang = candidate->ask.gang;

    reservations_lift(candidate->sched, gang, PASS_RIGHT, 1);
    candidate->obstacle.kind = OBSTACLE_QUOTA;

    bool has_quota = account_allows(gang->charge.account, &candidate->cost, true, true,
                                    &candidate->obstacle.overrun) &&
                     ask_has_quota(&candidate->ask, true, &candidate->obstacle);

    reservations_lift(candidate->sched, gang, PASS_RIGHT, -1);
    return has_quota;
}

/* A guarantee or a priority that could evict a running gang also ends a scale-up. Returns whether
 * one has ended. */
static bool displace_scale_up(struct candidate *candidate)
{
    struct sched *sched = candidate->sched;
    const struct gang *gang = candidate->ask.gang;
    const struct queue_job own = {gang_leaf(gang), gang->terms.priority, &candidate->cost};
    VEC(struct reservation *) lifted = {0};
    struct gang *loser = NULL;

    if (!sched->scaling.holds || !gang_may_preempt(sched, gang, &candidate->cost))
        return false;
    for (struct link *at = sched->reservations.last; at && !loser; at = at->prev) {
        struct reservation *hold = LIST_ITEM(at, struct reservation, link);
        const struct queue_job other = {gang_leaf(hold->gang), hold->gang->terms.priority,
                                        &hold->cost};

        if (!hold->is_hold)
            continue;
        reservation_lift(sched, hold, 1);
        if (!queue_job_outranks_waiting(&own, &other)) {
            reservation_lift(sched, hold, -1);
            continue;
        }
        VEC_PUSH(&lifted, hold);
        loser = has_unreserved_quota(candidate) ? hold->gang : NULL;
    }
    VEC_EACH (hold, &lifted)
        reservation_lift(sched, *hold, -1);
    VEC_CLEAR(&lifted);
    if (loser)
        scale_up_yield(sched, loser, gang);
    return loser != NULL;
}

static bool has_a_turn(const struct candidate *candidate)
{
    const struct list *asking = &candidate->sched->scaling.asking;

    if (asking->len >= ASKING_MAX)
        return false;
    if (cost_is_bounded(candidate->ask.gang->charge.account, &candidate->cost))
        return true;
    LIST_EACH (other, asking, struct scale_up, link) {
        if (!other->is_bounded)
            return false;
    }
    return true;
}

static bool finds_room(struct candidate *candidate, enum ground ground)
{
    struct eviction eviction = {0};
    bool found = victims_find(candidate->sched, &candidate->ask, ground, &eviction);

    eviction_clear(&eviction);
    return found;
}

/* Nodes cost money, and room that is its due or is being left costs none. */
static bool will_get_room(struct candidate *candidate)
{
    const struct gang *gang = candidate->ask.gang;

    if (gang->wait.reason == REASON_NEVER_FITS)
        return false;
    return finds_room(candidate, gang_may_preempt(candidate->sched, gang, &candidate->ask.need)
                                     ? GROUND_ENTITLEMENT
                                     : GROUND_NONE);
}

enum outcome {
    OUTCOME_PASSED,
    OUTCOME_BLOCKS, /* no gang behind it in its leaf may take the quota that it waits for */
    OUTCOME_CHANGED,
};

static bool waits_long_for_the_queue(const struct candidate *candidate)
{
    return candidate->obstacle.kind == OBSTACLE_QUOTA &&
           candidate->obstacle.overrun.meter->kind == METER_QUEUE &&
           gang_is_overdue(candidate->sched, candidate->ask.gang);
}

static enum outcome judge(struct candidate *candidate)
{
    struct sched *sched = candidate->sched;
    struct gang *gang = candidate->ask.gang;
    bool may_ask = gang_may_autoscale(sched, gang) && !gang_scale_up_pause(sched, gang);

    /* One that may not ask could still start on the quota of a scale-up that it outranks. */
    if (!(may_ask || gang->wait.reason == REASON_RESERVED) ||
        !may_use_new_nodes(sched, &candidate->ask, &candidate->cost))
        return OUTCOME_PASSED;
    if (!has_unreserved_quota(candidate)) {
        bool blocks = waits_long_for_the_queue(candidate);

        if (displace_scale_up(candidate))
            return OUTCOME_CHANGED;
        return blocks ? OUTCOME_BLOCKS : OUTCOME_PASSED;
    }
    if (!may_ask || !has_a_turn(candidate) || will_get_room(candidate))
        return OUTCOME_PASSED;
    if (!reserve_ahead_of(sched, gang))
        scale_up_begin(sched, &candidate->ask, &candidate->cost);
    return OUTCOME_CHANGED;
}

static enum outcome consider(struct sched *sched, struct gang *gang)
{
    struct candidate candidate = {.sched = sched};

    ask_init(&candidate.ask, sched, gang);
    price_on_new_nodes(sched, &candidate.ask, &candidate.cost);

    enum outcome outcome = judge(&candidate);

    resources_clear(&candidate.cost);
    ask_clear(&candidate.ask);
    return outcome;
}

static bool is_due(struct sched *sched, const struct gang_class *eqclass)
{
    const struct gang *gang = eqclass_head(&eqclass->base);
    int64_t delay = gang_policy(gang)->autoscale_delay;
    int64_t due = gang->terms.queued_at + (delay == TIME_NEVER ? 0 : delay);

    if (!reason_is_lack_of_room(eqclass->reason) && eqclass->reason != REASON_RESERVED)
        return false;
    if (due > sched->now)
        sched->scaling.review_at = MIN(sched->scaling.review_at, due);
    return due <= sched->now && !gang_asks_for_nodes(gang);
}

/* Returns whether anything has changed. */
static bool review_leaf(void *context, struct queue *leaf)
{
    struct sched *sched = context;

    VEC_EACH (each, &leaf->classes) {
        const struct gang_class *eqclass = CONTAINER_OF(*each, struct gang_class, base);
        enum outcome outcome =
            is_due(sched, eqclass) ? consider(sched, eqclass_head(*each)) : OUTCOME_PASSED;

        if (outcome != OUTCOME_PASSED)
            return outcome == OUTCOME_CHANGED;
    }
    return false;
}

bool scale_ups_review(struct sched *sched)
{
    struct scaling *scaling = &sched->scaling;

    if (!scaling->is_on || !sched->admission.waiting) {
        scaling->review_at = TIME_NEVER;
        return false;
    }
    if (scaling->reviewed_in != sched->epoch)
        scaling->review_at = MIN(scaling->review_at, scaling->reviewed_at + REVIEW_INTERVAL);
    if (sched->now < scaling->review_at)
        return false;
    scaling->reviewed_at = sched->now;
    scaling->reviewed_in = sched->epoch;
    scaling->review_at = sched->now + REVIEW_AT_LEAST_EVERY;
    order_update(sched->tree);
    if (!order_visit(sched->tree->root, review_leaf, sched))
        return false;
    scaling->review_at = sched->now;
    return true;
}
