#include "sched/time/notice.h"

#include "sched/gang/notices.h"

/* When its time is up, if that is within its notice; else 0. */
static int64_t near_limit(struct sched *sched, struct gang *gang)
{
    const struct time_limit *time = &gang->time;

    if (!time->limit || !time->since)
        return 0;

    int64_t end = time->since + time->limit - time->spent;

    if (sched->now >= end - gang_notice(gang))
        return end;
    gang_wake_at(sched, gang, end - gang_notice(gang));
    return 0;
}

static int64_t stop_time(struct sched *sched, struct gang *gang)
{
    int64_t limit = near_limit(sched, gang);
    int64_t eviction = gang->setbacks.deferral.until;

    return limit && eviction ? MIN(limit, eviction) : MAX(limit, eviction);
}

void notice_watch(struct sched *sched, struct gang *gang)
{
    int64_t evict_at = gang->terms.notice && gang_is_admitted(gang) ? stop_time(sched, gang) : 0;

    if (evict_at != gang->attempt.evict_at)
        gang_announce(sched, gang);
    gang->attempt.evict_at = evict_at;
}
