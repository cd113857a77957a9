/* audit_scale_up.c - the rules for asking a node autoscaler, written a second time. */
#include "tests/unit/sched/audit.h"
#include "tests/unit/sched/recount.h"

#define PATIENCE_MS (15 * MINUTE_MS)
#define CLOSING_MS (30 * SECOND_MS)

/* What running jobs cost can rise, and scale-ups are held against that once a second. */
#define REVIEW_MS SECOND_MS

/* No two begin at the same time, so one may count from a moment later. */
#define STAMP_MARGIN_MS 200

static void follow(struct world *world, struct job *job)
{
    struct asking *asking = &job->asking;
    struct scale_up_view view = {0};
    int64_t since = sched_scale_up_view(world->sched, job->name, &view) ? view.memory->since : 0;

    asking->is_new = since && since != asking->since;
    if (asking->is_new)
        *asking = (struct asking){.is_new = true, .asked_at = world->now};
    asking->state = view.state;
    asking->since = since;
    asking->is_queued = since && view.memory->is_queued && world->options.dedicated_taint;
    world->scale_ups += asking->is_new;
}

static const struct queue_spec *leaf_of(const struct world *world, const struct job *job)
{
    return queue_config_nearest(world->config, job->after.queue);
}

static void check_that_it_may_ask(const struct world *world, const struct job *job)
{
    require(world->autoscales, "%s asks, with no autoscaler", job->name);
    require(!job->deleted && job->intent == GANG_RUN && job->after.reason == REASON_PROVISIONING,
            "%s asks, and its reason is '%s'", job->name, reason_name(job->after.reason));

    const struct queue_policy *policy = &leaf_of(world, job)->settings.policy;

    require(!policy->hold, "%s asks in a queue on hold", job->name);
    require(policy->autoscale_delay != TIME_NEVER, "%s asks in a queue that buys nothing",
            job->name);
    require(!audit_awaits_others(job) && job->not_before <= world->now &&
                (!job->asking.is_new || job->queued_at + policy->autoscale_delay <= world->now),
            "%s asks too soon", job->name);
}

static bool has_seen_a_node_come(const struct world *world, const struct job *job)
{
    VEC_EACH (machine, &world->machines) {
        if ((*machine)->created_at > job->asking.asked_at - SECOND_MS)
            return true;
    }
    return false;
}

/* A gang that fits by then has a moment more, in which its request is withdrawn. */
static void check_deadline(const struct world *world, struct job *job)
{
    struct asking *asking = &job->asking;
    int64_t allowed = has_seen_a_node_come(world, job) ? 2 * PATIENCE_MS : PATIENCE_MS;

    require(asking->state != SCALE_UP_CLOSED, "%s fits, and is kept waiting", job->name);
    if (asking->is_queued || world->now < asking->asked_at + allowed + STAMP_MARGIN_MS)
        return;
    if (!asking->late_at || world->restarted)
        asking->late_at = world->now;
    require(asking->state == SCALE_UP_CLOSING && world->now < asking->late_at + CLOSING_MS,
            "%s asks past its deadline", job->name);
}

struct standing {
    bool is_bounded;  /* some limit covers its GPUs */
    bool is_exceeded; /* some limit on what it asks for is */
};

static void hold_against(const struct resources *max, int64_t max_jobs, const struct use *asked,
                         const struct use *total, struct standing *standing)
{
    VEC_EACH (limit, max) {
        if (!use_of(asked, limit->id))
            continue;
        standing->is_bounded |= limit->id == RESOURCE_GPU || limit->id == RESOURCE_PHYSICAL_GPU;
        standing->is_exceeded |= use_of(total, limit->id) > limit->amount;
    }
    standing->is_exceeded |= max_jobs && total->jobs > max_jobs;
}

static struct standing standing_of(const struct world *world, const struct job *job)
{
    const struct use asked = recount_minimum(world, job);
    struct standing standing = {0};

    for (const struct queue_spec *queue = leaf_of(world, job); queue; queue = queue->parent) {
        const struct queue_limit *limit = user_limit(queue, user_of(job));
        struct use total = recount_with_requests(world, queue->path, NULL);

        hold_against(&queue->settings.max, queue->settings.max_applications, &asked, &total,
                     &standing);
        if (!limit)
            continue;
        total = recount_with_requests(world, queue->path, user_of(job));
        hold_against(&limit->max, limit->max_applications, &asked, &total, &standing);
    }
    return standing;
}

static void check_quota(const struct world *world, struct job *job, bool is_exceeded)
{
    struct asking *asking = &job->asking;

    if (!is_exceeded || !asking->unsound_at)
        asking->unsound_at = is_exceeded ? world->now : 0;
    require(!is_exceeded || (!asking->is_new && !world->reloaded &&
                             world->now < asking->unsound_at + REVIEW_MS),
            "%s asks for more than a maximum leaves", job->name);
}

void audit_scale_ups(struct world *world)
{
    int unbounded = 0;

    VEC_EACH (job, &world->jobs)
        follow(world, *job);
    VEC_EACH (each, &world->jobs) {
        struct job *job = *each;

        if (!asks_for_nodes(job))
            continue;
        check_that_it_may_ask(world, job);
        check_deadline(world, job);

        const struct standing standing = standing_of(world, job);

        check_quota(world, job, standing.is_exceeded);
        unbounded += !standing.is_bounded;
    }
    require(unbounded <= 1, "%d gangs ask where no maximum applies", unbounded);
}
