#include "queue/budget.h"

#include "base/buffer.h"

bool queue_budget(const struct queue *queue, struct gpu_budget *budget)
{
    const struct queue_policy *policy = &queue->settings.policy;
    const struct past_sum *sum = queue->meter.past;

    if (!policy->has_budget)
        return false;
    *budget = (struct gpu_budget){
        .queue = queue,
        .limit = policy->budget,
        .spent = MAX(past_sum_spent(sum, policy->budget_period), 0),
        .period = policy->budget_period,
        .renews_at = period_end(policy->budget_period, sum->past->now),
    };
    return true;
}

bool budget_never_allows(const struct gpu_budget *budget, double declared)
{
    return budget->limit == 0 || declared > budget->limit;
}

bool queue_budget_refuses(const struct queue *leaf, double declared, struct gpu_budget *budget)
{
    int64_t longest = 0;

    for (const struct queue *queue = leaf; queue; queue = queue->parent) {
        struct gpu_budget own;

        if (!queue_budget(queue, &own) ||
            (own.spent < own.limit && declared <= own.limit - own.spent))
            continue;

        int64_t until = budget_never_allows(&own, declared) ? TIME_NEVER : own.renews_at;

        if (until > longest) {
            longest = until;
            *budget = own;
        }
    }
    return longest > 0;
}

void gpu_hours_format(struct buffer *out, double gpu_ms)
{
    double hours = gpu_ms / HOUR_MS;

    if (hours < 100)
        buffer_printf(out, "%.3g", hours);
    else
        buffer_printf(out, "%.0f", hours);
}

void budget_describe(struct buffer *out, const struct gpu_budget *budget)
{
    buffer_printf(out, "Queue %s has used ", budget->queue->path);
    gpu_hours_format(out, budget->spent);
    buffer_printf(out, " of its %.10g GPU-hours for this %s", budget->limit / HOUR_MS,
                  period_names[budget->period]);
}
