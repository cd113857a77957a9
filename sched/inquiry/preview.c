/* preview.c - loads a queue file into a copy of the scheduler, and compares each gang before and
 * after. */
#include "sched/preview.h"

#include <inttypes.h>

#include "sched/inquiry/explain.h"

/* A gang as it was before the change. */
struct before {
    struct gang *gang;
    bool admitted;
    enum reason reason;
    uint32_t setbacks;
    bool was_deferred;
};

struct preview {
    struct sched *sched;
    size_t explanations_left;
    effect_visitor *visit;
    void *context;
    struct buffer why;
    VEC(struct gang *) excess; /* taken off their meters for now */
};

static int compare_newest(const void *a, const void *b)
{
    const struct gang *first = ((const struct before *)a)->gang;
    const struct gang *second = ((const struct before *)b)->gang;
    int order = COMPARE(second->attempt.admitted_at, first->attempt.admitted_at);

    return order ? order : COMPARE(second->serial, first->serial);
}

static bool is_blocking(enum reason reason)
{
    return reason == REASON_NO_QUEUE || reason == REASON_QUEUE_HELD ||
           reason == REASON_EXCEEDS_QUEUE || reason == REASON_WINDOW ||
           reason == REASON_OVER_BUDGET;
}

static void review_waiting(struct preview *preview, const struct before *before)
{
    const struct gang *gang = before->gang;
    bool preempts = gang->wait.reason == REASON_PREEMPTING && before->reason != REASON_PREEMPTING;

    if (gang_is_admitted(gang) || preempts) {
        preview->visit(preview->context, EFFECT_ADMITTED, gang->uid,
                       preempts ? "It starts once the jobs that it evicts have stopped." : NULL);
    } else if (is_blocking(gang->wait.reason) && !is_blocking(before->reason)) {
        buffer_truncate(&preview->why, 0);
        if (preview->explanations_left) {
            preview->explanations_left--;
            sched_explain(preview->sched, gang->uid, &preview->why);
        }
        preview->visit(preview->context, EFFECT_BLOCKED, gang->uid,
                       preview->why.len ? preview->why.data : NULL);
    }
}

static bool exceeds(const struct meter *meter, const struct gang *gang, struct buffer *why)
{
    buffer_truncate(why, 0);
    if (meter_headroom(meter, METER_JOBS, false) < 0) {
        explain_meter(why, meter);
        buffer_printf(why, " may have only %" PRId64 " of its jobs running.", meter->max_jobs);
        return true;
    }
    VEC_EACH (entry, &gang->charge.used) {
        if (entry->amount > 0 && meter_headroom(meter, entry->id, false) < 0) {
            explain_meter(why, meter);
            buffer_printf(why, " may have only %s ", resource_name(entry->id));
            resource_format(why, entry->id, resources_get(meter->max, entry->id));
            buffer_puts(why, ".");
            return true;
        }
    }
    return false;
}

static void count_gang(struct gang *gang, int sign)
{
    account_charge(gang->charge.account, &gang->charge.used, sign);
    account_count_job(gang->charge.account, sign);
}

static void review_admitted(struct preview *preview, const struct before *before)
{
    struct gang *gang = before->gang;

    if (!gang->charge.account)
        return;
    if (gang->setbacks.count != before->setbacks) {
        preview->visit(preview->context, EFFECT_OVER_QUOTA, gang->uid, gang->setbacks.text);
        return;
    }
    if (gang->links.deferred.list) {
        if (!before->was_deferred)
            preview->visit(preview->context, EFFECT_OVER_QUOTA, gang->uid,
                           gang->setbacks.deferral.text);
        return;
    }
    VEC_EACH (meter, &gang->charge.account->meters) {
        if (!exceeds(*meter, gang, &preview->why))
            continue;
        preview->visit(preview->context, EFFECT_OVER_QUOTA, gang->uid, preview->why.data);
        count_gang(gang, -1);
        VEC_PUSH(&preview->excess, gang);
        return;
    }
}

void sched_preview(struct sched *sched, struct queue_config *config, int64_t now, size_t explained,
                   effect_visitor *visit, void *context)
{
    struct preview preview = {sched, explained, visit, context, {0}, {0}};
    VEC(struct before) gangs = {0};

    /* Whatever is due anyway is no effect of the change. */
    sched_run(sched, now);
    STRMAP_EACH (each, &sched->gangs) {
        struct gang *gang = each.value;

        if (gang->presence == GANG_KNOWN && (gang->phase == GANG_WAITING || gang_is_admitted(gang)))
            VEC_PUSH(&gangs,
                     (struct before){gang, gang_is_admitted(gang), gang->wait.reason,
                                     gang->setbacks.count, gang->links.deferred.list != NULL});
    }
    sched_set_queues(sched, config);
    sched_run(sched, now);

    VEC_EACH (before, &gangs) {
        if (!before->admitted)
            review_waiting(&preview, before);
    }
    VEC_SORT(&gangs, compare_newest);
    VEC_EACH (before, &gangs) {
        if (before->admitted)
            review_admitted(&preview, before);
    }
    VEC_EACH (gang, &preview.excess)
        count_gang(*gang, 1);
    VEC_CLEAR(&preview.excess);
    buffer_clear(&preview.why);
    VEC_CLEAR(&gangs);
}
