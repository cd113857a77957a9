#include "sched/preemption/deferral.h"

#include "base/atom.h"
#include "sched/gang/notices.h"
#include "sched/launch/attempt.h"
#include "sched/preemption/lost_work.h"
#include "sched/time/notice.h"
#include "sched/usage/accrual.h"

/* After a restart, a waiting gang gets its reservation back only once its shapes are known. */
#define RESTORE_PATIENCE_MS (30 * SECOND_MS)

static void evict_now(struct sched *sched, struct gang *gang, int64_t gone_by, const char *why)
{
    gang->setbacks.evict_by = gone_by;
    accrual_note_eviction(sched, gang, NULL);
    attempt_fail(sched, gang, SETBACK_PREEMPTED, why);
}

/* Until when it is worth waiting, which may have passed. A wait is never made longer. */
static int64_t wait_until(const struct sched *sched, const struct gang *gang,
                          const struct eviction_order *order)
{
    int64_t last_call = gang_last_call(gang, order->gone_by);
    int64_t decided = gang->setbacks.deferral.until;
    int64_t notified = gang->phase == GANG_RUNNING ? sched->now + gang_notice(gang) : 0;

    if (order->is_overdue)
        last_call = MIN(last_call, notified);
    if (decided)
        return MIN(decided, last_call);
    return MAX(MIN(notified, last_call), gang_safe_at(sched, gang, last_call));
}

void evict_gang(struct sched *sched, struct gang *gang, struct eviction_order order)
{
    struct deferral *deferral = &gang->setbacks.deferral;

    if (deferral->until)
        order.gone_by = MIN(order.gone_by, deferral->gone_by);

    int64_t until = wait_until(sched, gang, &order);

    if (order.cause == EVICTED_TO_MOVE) {
        gang->setbacks.moved_at = sched->now;
        until = MAX(until, sched->now);
    } else if (until <= sched->now) {
        evict_now(sched, gang, order.gone_by, order.why);
        return;
    }
    if (!deferral->until)
        deferral->checkpoint = gang_reported_checkpoint(gang);
    deferral->until = until;
    deferral->gone_by = order.gone_by;
    deferral->cause = order.cause;
    atom_replace(&deferral->text, order.why);
    list_append(&sched->lists.deferred, &gang->links.deferred);
    gang_wake_at(sched, gang, until);
    notice_watch(sched, gang);
    gang_announce(sched, gang);
    sched->epoch++;
}

/* Any later report will do, so the job's clock need not agree with muster's. A gang that is
 * starting again has nothing left to save. */
bool deferral_is_over(const struct sched *sched, const struct gang *gang)
{
    const struct deferral *deferral = &gang->setbacks.deferral;

    return sched->now >= deferral->until || gang->phase != GANG_RUNNING ||
           gang_reported_checkpoint(gang) > deferral->checkpoint;
}

void deferral_carry_out(struct sched *sched, struct gang *gang)
{
    evict_now(sched, gang, gang->setbacks.deferral.gone_by, gang->setbacks.deferral.text);
}

void deferral_watch(struct sched *sched, struct gang *gang)
{
    if (!deferral_is_over(sched, gang))
        gang_wake_at(sched, gang, gang->setbacks.deferral.until);
    else if (gang->setbacks.deferral.cause == EVICTED_TO_MOVE)
        sched->preemption.review_at = sched->now;
    else
        deferral_carry_out(sched, gang);
}

/* Nobody could call it off while muster was down, and a move must not be planned before the room
 * that it is for is reserved again. So it waits for the first review that knows, and its pods still
 * get their grace period. */
static void await_review(struct sched *sched, struct gang *gang)
{
    struct deferral *deferral = &gang->setbacks.deferral;
    int64_t reviewed_by = sched->preemption.lapse_from + 2 * SECOND_MS;

    if (deferral->until > (deferral->cause == EVICTED_TO_MOVE ? reviewed_by : sched->now))
        return;
    deferral->until = reviewed_by;
    deferral->gone_by = MAX(deferral->gone_by, reviewed_by + gang_grace(gang));
}

/* Whoever may edit the job may edit its record, so that gets it no more time than an eviction that
 * was decided now. */
void deferral_restore(struct sched *sched, struct gang *gang)
{
    struct deferral *deferral = &gang->setbacks.deferral;

    if (!gang_is_admitted(gang) || gang->terms.never_victim) {
        deferral_forget(sched, gang);
    } else if (gang->charge.counted) {
        int64_t latest = sched->now + gang_policy(gang)->max_grace;

        sched->preemption.lapse_from = sched->now + RESTORE_PATIENCE_MS;
        await_review(sched, gang);
        deferral->gone_by = MIN(deferral->gone_by, latest);
        deferral->until = MIN(deferral->until, latest);
        list_append(&sched->lists.deferred, &gang->links.deferred);
    }
}

void deferral_forget(struct sched *sched, struct gang *gang)
{
    atom_release(gang->setbacks.deferral.text);
    gang->setbacks.deferral = (struct deferral){0};
    list_remove(&gang->links.deferred);
    gang_announce(sched, gang);
    sched->epoch++;
}
