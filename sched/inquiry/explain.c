/* explain.c - one sentence for each reason. It examines the gang afresh, and changes no
 * decision. */
#include "sched/inquiry/explain.h"

#include <inttypes.h>

#include "base/instant.h"
#include "base/text.h"
#include "sched/admission/waiting.h"
#include "sched/gang/gang.h"
#include "sched/preemption/sparing.h"
#include "sched/reservation/reserve.h"
#include "sched/scale_up/story.h"
#include "sched/time/limit.h"
#include "sched/time/windows.h"
#include "sched/usage/spending.h"

/* Appends a clause as a sentence. */
static void put_sentence(struct buffer *out, const char *text)
{
    buffer_puts(out, text);
    if (!text_ends_with(text, ".") && !text_ends_with(text, "?"))
        buffer_puts(out, ".");
}

void explain_meter(struct buffer *out, const struct meter *meter)
{
    if (meter->kind == METER_QUEUE)
        buffer_printf(out, "Queue %s", meter->queue->path);
    else
        buffer_printf(out, "%s %s in queue %s", meter->kind == METER_USER ? "User" : "Group",
                      meter->name, meter->queue->path);
}

static void put_shortfall(struct buffer *out, uint32_t id, int64_t asked, int64_t used, int64_t max)
{
    resource_format(out, id, max);
    if (asked <= max) {
        buffer_puts(out, ", with ");
        resource_format(out, id, used);
        buffer_puts(out, " in use");
    }
    buffer_puts(out, ", and the job needs ");
    resource_format(out, id, asked);
    if (asked > max) {
        buffer_puts(out, ", so it cannot start until the limit is raised.");
        return;
    }
    buffer_puts(out, ": ");
    resource_format(out, id, MIN(asked - max + used, asked));
    buffer_puts(out, " more than is left.");
}

static void explain_overrun(struct buffer *out, struct sched *sched, const struct verdict *verdict)
{
    const struct overrun *overrun = &verdict->obstacle.overrun;
    const struct meter *meter = overrun->meter;
    uint32_t id = overrun->resource;
    int64_t asked = overrun->asked;

    explain_meter(out, meter);
    if (id == METER_JOBS) {
        buffer_printf(out, " may run %" PRId64 " job%s at a time, and is running %" PRId64 ".",
                      meter->max_jobs, text_plural(meter->max_jobs), meter->jobs);
        return;
    }
    if (id == RESOURCE_PHYSICAL_GPU) {
        struct resources cost = {0};

        ask_cost(sched, &verdict->ask, NULL, &cost);
        asked = resources_get(&cost, id);
        resources_clear(&cost);
    }
    buffer_printf(out, " has a maximum %s of ", resource_name(id));
    if (asked > meter_headroom(meter, id, false)) {
        put_shortfall(out, id, asked, meter_count(meter, &meter->used, id),
                      resources_get(meter->max, id));
        return;
    }
    resource_format(out, id, resources_get(meter->max, id));
    buffer_puts(out, ", with ");
    resource_format(out, id, resources_get(&meter->used, id));
    buffer_puts(out,
                " in use, and on the nodes that have room the job would need more than the rest.");
}

static void explain_excess(struct buffer *out, const struct verdict *verdict)
{
    const struct quota_excess *excess = &verdict->obstacle.excess;

    buffer_printf(out, "ResourceQuota %s in namespace %s limits %s%s to ", excess->quota,
                  verdict->ask.gang->space->name, excess->prefix, resource_name(excess->resource));
    put_shortfall(out, excess->resource, excess->asked, excess->used, excess->hard);
}

static void put_request(struct buffer *out, const struct resources *request)
{
    struct resources shown = {0};

    VEC_EACH (entry, request) {
        if (entry->id != RESOURCE_PODS && entry->amount > 0)
            resources_set(&shown, entry->id, entry->amount);
    }
    if (shown.len) {
        buffer_puts(out, " of ");
        resources_format(out, &shown);
    }
    resources_clear(&shown);
}

static void put_claims(struct buffer *out, const struct pod_claims *claims)
{
    if (!claims)
        return;
    buffer_printf(out, " with the claim%s", text_plural((int64_t)claims->list.len));
    VEC_EACH (claim, &claims->list)
        buffer_printf(out, "%s %s", claim == claims->list.items ? "" : ",", claim->source);
}

static void put_need(struct buffer *out, const struct verdict *verdict)
{
    const struct role *role = &verdict->ask.gang->roles.items[verdict->role];

    buffer_printf(out, "%s %s %" PRId64 " pod%s", role->name,
                  verdict->wanted > role->required ? "and the roles like it need" : "needs",
                  verdict->wanted, text_plural(verdict->wanted));
    put_request(out, &role->shape->request);
    put_claims(out, role->shape->claims);
}

static void explain_plan(struct buffer *out, const struct verdict *verdict,
                         const struct survey *survey)
{
    const struct wishes *wishes = &verdict->ask.roles.items[verdict->role].wishes;

    if (verdict->plan.outcome == PLAN_NO_DOMAIN) {
        buffer_printf(out, "there is room for %" PRId64 ", but not for enough within one %s.",
                      survey->copies.now,
                      wishes->required_topology ? wishes->required_topology
                                                : wishes->slice_topology);
    } else if (verdict->reason == REASON_NEVER_FITS) {
        buffer_puts(out, "with the other roles that is more than the whole cluster has.");
    } else if (verdict->ask.barred && verdict->ask.barred == verdict->ask.dedicated) {
        buffer_puts(out,
                    "nodes that have room are dedicated to the jobs that they were bought for.");
    } else if (verdict->ask.barred) {
        buffer_printf(out,
                      "it keeps off %zu node%s for now, since kube-scheduler refused its pods.",
                      verdict->ask.barred - verdict->ask.dedicated,
                      text_plural((int64_t)(verdict->ask.barred - verdict->ask.dedicated)));
    } else if (verdict->plan.rebuff.refusal && !verdict->together) {
        buffer_printf(out, "only %" PRIu32 " can be placed, which leaves nodes ",
                      verdict->plan.placed);
        refusal_describe(out, verdict->plan.rebuff.refusal, verdict->plan.rebuff.culprit);
        buffer_puts(out, ".");
    } else {
        buffer_printf(out, "only %" PRIu32 " can be placed %s.", verdict->plan.placed,
                      verdict->together ? "beside the other roles"
                                        : "within the rules on its nodes");
    }
}

static void explain_room(struct buffer *out, struct sched *sched, const struct verdict *verdict)
{
    struct survey survey;

    survey_take(&survey, sched->planner, sched->cluster, &verdict->ask.roles.items[verdict->role],
                true);
    put_need(out, verdict);
    buffer_puts(out, ", and ");
    if (survey.copies.now < verdict->wanted)
        survey_describe(out, &survey, verdict->wanted);
    else
        explain_plan(out, verdict, &survey);
    survey_describe_nodes(out, &survey);
    survey_clear(&survey);
}

const struct reservation *reservation_in_the_way(struct sched *sched, const struct verdict *verdict)
{
    const struct reservation *first = NULL;
    const struct reservation *decisive = NULL;
    struct gang *gang = verdict->ask.gang;
    struct plan plan = {0};
    struct ask ask;

    ask_init(&ask, sched, gang);
    reservations_lift(sched, gang, PASS_BACKFILL, 1);
    LIST_EACH (reservation, &sched->reservations, struct reservation, link) {
        if (decisive || reservation->lifts)
            continue;
        first = first ? first : reservation;
        reservation_lift(sched, reservation, 1);
        decisive = ask_fits(sched, &ask, &plan, NULL) ? reservation : NULL;
        reservation_lift(sched, reservation, -1);
    }
    reservations_lift(sched, gang, PASS_BACKFILL, -1);
    plan_clear(&plan);
    ask_clear(&ask);
    return decisive ? decisive : first;
}

static void explain_reserved(struct buffer *out, struct sched *sched, const struct verdict *verdict)
{
    const struct reservation *reservation = reservation_in_the_way(sched, verdict);
    bool is_room =
        reservation->is_hold ? verdict->obstacle.kind == OBSTACLE_PLAN : reservation->seats != NULL;

    buffer_printf(out, "The %s that it would use is reserved for ", is_room ? "room" : "quota");
    gang_describe(out, reservation->gang);
    buffer_printf(out, " in %s, which ", reservation->gang->charge.queue_path);
    if (reservation->firm) {
        buffer_puts(out, reservation->is_hold ? "waits for new nodes." : "is about to start.");
        return;
    }
    buffer_puts(out, reservation->gang->terms.queued_at <= verdict->ask.gang->terms.queued_at
                         ? "has waited longer."
                         : "is ahead of it.");
    if (reservation->until > sched->now + SECOND_MS) {
        buffer_puts(out, " A job may pass if it declares a run time of up to ");
        duration_format(out, (reservation->until - sched->now) / SECOND_MS * SECOND_MS);
        buffer_puts(out, " (muster/expected-runtime).");
    }
}

static void explain_blocked(struct buffer *out, const struct gang *front)
{
    buffer_printf(out, "The next room in %s is kept for ", front->charge.queue_path);
    gang_describe(out, front);
    buffer_puts(out, ", which is ahead of it and has waited long.");
}

void explain_verdict(struct buffer *out, struct sched *sched, const struct verdict *verdict)
{
    switch (verdict->reason) {
    case REASON_QUEUE_HELD:
        buffer_printf(out, "Queue %s is on hold.", verdict->ask.gang->charge.queue_path);
        break;
    case REASON_QUEUE_FULL:
    case REASON_EXCEEDS_QUEUE:
    case REASON_TOO_MANY_JOBS:
    case REASON_USER_LIMIT:
        explain_overrun(out, sched, verdict);
        break;
    case REASON_OVER_BUDGET:
        explain_budget(out, sched, verdict->ask.gang);
        break;
    case REASON_RESOURCE_QUOTA:
        explain_excess(out, verdict);
        break;
    case REASON_GUARANTEED:
        buffer_printf(
            out,
            "The idle %s is guaranteed to other queues. It names no queue, so it is never evicted, "
            "and may not borrow that. With the label muster/queue it could.",
            resource_name(verdict->obstacle.overrun.resource));
        break;
    case REASON_RESERVED:
        if (verdict->blocked_by)
            explain_blocked(out, verdict->blocked_by);
        else
            explain_reserved(out, sched, verdict);
        break;
    case REASON_WINDOW:
        windows_explain(out, sched, verdict->ask.gang, verdict->windows);
        break;
    default:
        explain_room(out, sched, verdict);
    }
}

static void explain_old_pods(struct buffer *out, const struct gang *gang)
{
    const struct pod *stuck = gang_stuck_pod(gang);

    if (stuck)
        buffer_printf(out,
                      "Pod %s may still run on %s, which does not answer, and cannot be replaced "
                      "safely. Waiting until that Node is deleted or tainted "
                      "node.kubernetes.io/out-of-service.",
                      stuck->name, stuck->node);
    else
        buffer_printf(out, "Waiting for %zu pod%s of its last attempt to stop.", gang->pods.len,
                      text_plural((int64_t)gang->pods.len));
}

void explain_hindrance(struct buffer *out, const struct gang *gang, enum reason reason)
{
    switch (reason) {
    case REASON_NO_QUEUE:
        buffer_puts(out, "The job has no queue: ");
        put_sentence(out, gang->charge.no_queue ? gang->charge.no_queue
                                                : "no queue file has been loaded");
        break;
    case REASON_NOT_READY:
        put_sentence(out, gang->not_ready ? gang->not_ready : "Its pods are not yet known");
        break;
    case REASON_BACKOFF:
        buffer_printf(out, "Backing off after %" PRIu32 " failed attempt%s.",
                      gang->setbacks.failures, text_plural(gang->setbacks.failures));
        break;
    case REASON_EXCEEDS_QUEUE:
        limit_explain(out, gang);
        break;
    case REASON_DEPENDENCY:
    case REASON_NOT_BEFORE:
        buffer_puts(out, gang->sequence.awaited);
        break;
    default:
        explain_old_pods(out, gang);
    }
}

static void explain_preempting(struct buffer *out, const struct sched *sched,
                               const struct reservation *reservation)
{
    int64_t until = 0;

    LIST_EACH (victim, &sched->lists.deferred, struct gang, links.deferred) {
        if (departure_is_in_the_way(&(struct departure){.gang = victim}, reservation))
            until = MAX(until, victim->setbacks.deferral.until);
    }
    if (!until) {
        buffer_puts(out, "Its room is reserved, and the pods that make way for it are stopping.");
        return;
    }
    buffer_puts(out, "Its room is reserved, and the jobs that make way for it have until ");
    instant_format(out, until);
    buffer_puts(out, " to save their work or to end.");
}

static enum reason explain_queued(struct buffer *out, struct sched *sched, struct gang *gang)
{
    const struct reservation *reservation = gang->wait.reservation;
    struct verdict verdict;

    if (gang_asks_for_nodes(gang) && gang->scale_up->story) {
        buffer_puts(out, gang->scale_up->story);
        return REASON_PROVISIONING;
    }
    if (reservation && reservation->firm) {
        explain_preempting(out, sched, reservation);
        return REASON_PREEMPTING;
    }
    examine(sched, gang, NULL, &verdict);

    enum reason reason = verdict.reason;

    if (reason)
        explain_verdict(out, sched, &verdict);
    else
        buffer_puts(out, "It is next to be admitted.");
    if (reason && reservation)
        buffer_printf(out, " It has reserved the %s that frees first.",
                      reservation->seats ? "room" : "quota");
    story_tell_outlook(out, sched, &verdict);
    verdict_clear(&verdict);
    return reason ? reason : gang->wait.reason;
}

static void put_remark(struct buffer *out, const struct gang *gang)
{
    VEC_EACH (role, &gang->roles) {
        if (role->shape && role->shape->claims && role->shape->claims->remark) {
            buffer_printf(out, " %s", role->shape->claims->remark);
            return;
        }
    }
}

enum reason sched_explain(struct sched *sched, const char *uid, struct buffer *out)
{
    struct gang *gang = strmap_get(&sched->gangs, uid);

    if (!gang || gang->presence != GANG_KNOWN || gang->phase != GANG_WAITING)
        return REASON_NONE;

    enum reason reason = waiting_hindrance(sched, gang);

    if (reason)
        explain_hindrance(out, gang, reason);
    else
        reason = explain_queued(out, sched, gang);
    put_remark(out, gang);
    if (gang->setbacks.wasted_evictions >= WASTED_EVICTIONS_MAX)
        buffer_printf(out, " It evicts no more jobs, since %d of its launches failed after it had.",
                      WASTED_EVICTIONS_MAX);
    if (gang->setbacks.sent_back) {
        buffer_puts(out, " Last attempt: ");
        put_sentence(out, gang->setbacks.text);
    }
    return reason;
}
