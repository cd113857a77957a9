#include "sched/time/limit.h"

#include "sched/admission/waiting.h"
#include "sched/gang/notices.h"

/* 0 stands for none. */
static int64_t shorter(int64_t a, int64_t b)
{
    return a && b ? MIN(a, b) : MAX(a, b);
}

/* The one that it would get if it were admitted now. An estimate is no limit, so it is held only to
 * the queue's maximum. */
static int64_t next_limit(const struct gang *gang)
{
    const struct queue_policy *policy = gang_policy(gang);
    int64_t own = gang->terms.asked_runtime ? 0 : policy->runtime_default;

    if (gang->terms.asked_limit)
        own = gang->terms.asked_limit;
    return gang->terms.is_endless ? 0 : shorter(own, policy->runtime_max);
}

void limit_settle(struct sched *sched, struct gang *gang)
{
    int64_t limit = gang_is_admitted(gang) ? gang->time.limit : next_limit(gang);
    int64_t runtime = gang->terms.asked_runtime;

    if (limit)
        runtime = shorter(runtime, MAX(limit - gang->time.spent, 1));
    if (runtime != gang->terms.runtime)
        waiting_withdraw(sched, gang);
    gang->terms.runtime = runtime;
}

void limit_start(struct sched *sched, struct gang *gang)
{
    gang->time.limit = next_limit(gang);
    gang->time.since = gang->time.limit ? sched->now : 0;
}

static void stop_counting(struct time_limit *time, int64_t now)
{
    if (time->since)
        time->spent += MAX(now - time->since, 0);
    time->since = 0;
}

void limit_excuse_launch(struct gang *gang)
{
    if (gang->phase == GANG_LAUNCHING && gang->attempt.launch_began)
        stop_counting(&gang->time, gang->attempt.launch_began);
}

/* Nobody saw when it stopped, and too much time counted could end a job that has hardly run. */
void limit_recall(struct gang *gang, const struct gang_memory *memory)
{
    gang->time = memory->time;
    if (!memory->admitted && gang->phase != GANG_FINISHED)
        stop_counting(&gang->time, memory->clock.counted_at);
}

/* Pods that a finished job leaves running are held to its limit too. */
static bool uses_time(const struct gang *gang)
{
    if (gang->phase != GANG_FINISHED)
        return gang_is_admitted(gang);
    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (pod_is_running(pod) && !pod->terminating && !gang->terms.winds_down)
            return true;
    }
    return false;
}

/* Nothing is bound while muster is down, so that time was not the gang's. */
static bool resumes_first_launch(const struct gang *gang)
{
    return gang->phase == GANG_LAUNCHING && gang->attempt.recall == RECALL_CHARGED &&
           gang->setbacks.last != SETBACK_RESTARTED;
}

/* An attempt may end between two runs, when the time is not known. So its end is counted here. */
void limit_watch(struct sched *sched, struct gang *gang)
{
    struct time_limit *time = &gang->time;
    bool goes_on = uses_time(gang);

    if (resumes_first_launch(gang))
        time->since = sched->now;
    /* Its pods show an admission that was never stored. */
    if (!time->since && gang_is_admitted(gang))
        time->since = gang->attempt.admitted_at;
    if (!time->since)
        return;

    int64_t end = time->since + time->limit - time->spent;

    if (sched->now >= end && !time->expired && (goes_on || gang->phase != GANG_FINISHED)) {
        time->expired = true;
        gang_announce(sched, gang);
    }
    if (!goes_on) {
        stop_counting(time, sched->now);
        if (gang->charge.account)
            limit_settle(sched, gang);
        gang_announce(sched, gang);
    } else if (sched->now < end) {
        gang_wake_at(sched, gang, end);
    }
}

static bool declares_too_much(const struct gang *gang)
{
    int64_t most = gang_policy(gang)->runtime_max;

    return most && gang->terms.asked_runtime > most && !gang->terms.is_endless;
}

bool limit_bars(const struct gang *gang)
{
    return declares_too_much(gang) ||
           (gang->time.spent && next_limit(gang) && gang->time.spent >= next_limit(gang));
}

void limit_explain(struct buffer *out, const struct gang *gang)
{
    if (gang->time.expired) {
        buffer_puts(out, "It has used up its run-time limit of ");
        duration_format(out, gang->time.limit);
        buffer_puts(out, ", and does not start again.");
    } else if (declares_too_much(gang)) {
        buffer_printf(out, "Queue %s lets a job run for ", gang->charge.queue_path);
        duration_format(out, gang_policy(gang)->runtime_max);
        buffer_puts(out, " (runtime.max), and the job declares ");
        duration_format(out, gang->terms.asked_runtime);
        buffer_puts(out, ", so it cannot start until one of them is changed.");
    } else {
        buffer_puts(out, "It has run for ");
        duration_format(out, gang->time.spent / SECOND_MS * SECOND_MS);
        buffer_puts(out, ", and its run-time limit is now ");
        duration_format(out, next_limit(gang));
        buffer_puts(out, ", so it cannot start until the limit is raised.");
    }
}
