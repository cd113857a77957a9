#include "sched/usage/spending.h"

#include "gpu/claimed.h"
#include "gpu/resource.h"
#include "sched/admission/ask.h"
#include "sched/reservation/reserve.h"

struct refusal_by_budget {
    struct gpu_budget budget;
    double declared; /* GPU-milliseconds */
};

/* Of its minimum, on the cheapest GPUs. */
static double gpus_asked(const struct sched *sched, const struct gang *gang)
{
    struct resources cost = {0};
    struct ask ask;

    ask_init(&ask, sched, (struct gang *)gang);
    ask_cost(sched, &ask, NULL, &cost);

    double gpus = (double)resources_get(&cost, RESOURCE_PHYSICAL_GPU) / GPU_WHOLE;

    resources_clear(&cost);
    ask_clear(&ask);
    return gpus;
}

static bool has_gpu_role(const struct gang *gang)
{
    VEC_EACH (role, &gang->roles) {
        if (role->shape && (gpu_request(&role->shape->request) || shape_claims_worth(role->shape)))
            return true;
    }
    return false;
}

/* Once others have been evicted for a gang, stopping it would only waste their work. */
static bool is_refused(const struct sched *sched, const struct gang *gang,
                       struct refusal_by_budget *refusal)
{
    const struct reservation *reservation = gang->wait.reservation;

    if (!queue_is_budgeted(gang_leaf(gang)) || gang_ignores_budgets(gang) ||
        (reservation && reservation->firm && !reservation->is_hold))
        return false;

    double gpus = gpus_asked(sched, gang);

    refusal->declared = gang_declares_time(gang) ? gpus * (double)gang->terms.runtime : 0;
    /* Its GPUs may all be beyond its minimum. */
    return (gpus > 0 || has_gpu_role(gang)) &&
           queue_budget_refuses(gang_leaf(gang), refusal->declared, &refusal->budget);
}

int64_t budgeted_gang_waits_until(const struct sched *sched, const struct gang *gang)
{
    struct refusal_by_budget refusal;

    if (!is_refused(sched, gang, &refusal))
        return 0;
    return budget_never_allows(&refusal.budget, refusal.declared) ? TIME_NEVER
                                                                  : refusal.budget.renews_at;
}

void explain_budget(struct buffer *out, const struct sched *sched, const struct gang *gang)
{
    struct refusal_by_budget refusal;
    const struct gpu_budget *budget = &refusal.budget;

    if (!is_refused(sched, gang, &refusal))
        return;
    budget_describe(out, budget);
    if (refusal.declared > 0) {
        buffer_puts(out, ", and the job declares ");
        gpu_hours_format(out, refusal.declared);
    }
    if (budget_never_allows(budget, refusal.declared))
        buffer_puts(out, ", so it cannot start until the budget is raised.");
    else
        buffer_printf(out, ". The budget renews at %sT00:00:00Z.",
                      date_format(budget->renews_at).text);
}

void spending_review(struct sched *sched)
{
    if (sched->accrual.renews_at <= sched->now) {
        sched->accrual.renews_at = TIME_NEVER;
        waitlist_tick(&sched->tree->wakeups, &sched->accrual.renewed);
    }
    LIST_EACH (reservation, &sched->reservations, struct reservation, link) {
        if (gang_over_budget_until(sched, reservation->gang))
            eqclass_reopen(sched->tree, reservation->gang->wait.waiter.eqclass);
    }
}

int64_t spending_deadline(const struct sched *sched)
{
    int64_t deadline = sched->accrual.renewed.steps.len ? sched->accrual.renews_at : TIME_NEVER;

    /* No event says that running jobs have spent a budget. */
    LIST_EACH (reservation, &sched->reservations, struct reservation, link) {
        const struct gang *gang = reservation->gang;

        if (sched->lists.occupants.len && queue_is_budgeted(gang_leaf(gang)))
            return MIN(deadline, sched->now - sched->now % MINUTE_MS + MINUTE_MS);
    }
    return deadline;
}
