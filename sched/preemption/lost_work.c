#include "sched/preemption/lost_work.h"

/* A checkpoint takes time to write, and a job's own clock starts later than its pods. */
#define MARGIN_MAX MINUTE_MS

/* Lost time counts in steps of about two minutes, and of up to a quarter once that is more. */
#define STEP_BITS 17
#define EXACT_BITS 3

/* Sums over every gang then stay in range. */
#define WORK_MAX 1e13

int64_t gang_reported_checkpoint(const struct gang *gang)
{
    int64_t latest = gang->terms.checkpointed_at;

    if (!gang->pods_report)
        return latest;
    LIST_EACH (pod, &gang->pods, struct pod, in_gang)
        latest = MAX(latest, pod->checkpointed_at);
    return latest;
}

/* A report from before this admission says nothing of it. One from the future is taken for a clock
 * that is a little ahead, or else ignored. Returns 0 for none. */
static int64_t credible_report(const struct sched *sched, const struct gang *gang)
{
    int64_t reported = gang_reported_checkpoint(gang);

    return reported > gang->attempt.admitted_at && reported <= sched->now + MARGIN_MAX
               ? MIN(reported, sched->now)
               : 0;
}

/* Members that work in step begin together, and again when one is replaced. */
static int64_t work_began(const struct gang *gang)
{
    int64_t began = gang->attempt.admitted_at;

    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (pod->member && !gang->terms.is_array)
            began = MAX(began, pod->started_at);
    }
    return began;
}

static int64_t margin_of(const struct gang *gang)
{
    return MIN(gang->terms.checkpoint_every / 10, MARGIN_MAX);
}

/* The latest of the declared checkpoints that has had time to be written, or else the start. */
static int64_t declared_checkpoint(const struct sched *sched, const struct gang *gang)
{
    int64_t began = work_began(gang);
    int64_t ran = MAX(sched->now - margin_of(gang) - began, 0);

    return began + ran - ran % gang->terms.checkpoint_every;
}

int64_t gang_unsaved_since(const struct sched *sched, const struct gang *gang)
{
    int64_t reported = credible_report(sched, gang);

    if (reported)
        return reported;
    return gang->terms.checkpoint_every ? declared_checkpoint(sched, gang)
                                        : gang->attempt.admitted_at;
}

int64_t gang_grace(const struct gang *gang)
{
    int64_t grace = 0;

    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (pod_is_running(pod))
            grace = MAX(grace, pod->grace);
    }
    return grace;
}

int64_t gang_last_call(const struct gang *gang, int64_t gone_by)
{
    return gone_by - gang_grace(gang);
}

static int64_t checkpoint_done_at(const struct sched *sched, const struct gang *gang,
                                  int64_t last_call)
{
    if (!gang->terms.checkpoint_every)
        return 0;

    int64_t saved = gang_unsaved_since(sched, gang);
    int64_t due = saved + gang->terms.checkpoint_every;
    int64_t done = due + margin_of(gang);

    return due <= last_call && done > sched->now ? MIN(done, last_call) : 0;
}

int64_t gang_safe_at(const struct sched *sched, const struct gang *gang, int64_t last_call)
{
    if (gang->phase != GANG_RUNNING || last_call <= sched->now)
        return 0;

    int64_t end = gang_declared_end(gang);

    /* To end is better than to save, since nothing has to start again. */
    if (end > sched->now && end <= last_call)
        return MIN(end + MARGIN_MAX, last_call);
    return checkpoint_done_at(sched, gang, last_call);
}

static int64_t coarse(int64_t time)
{
    if (time < INT64_C(1) << STEP_BITS)
        return 0;

    int dropped = MAX(64 - __builtin_clzll((uint64_t)time) - EXACT_BITS, STEP_BITS);

    return time >> dropped << dropped;
}

/* Each pod of an array is a task of its own. */
static int64_t mean_unsaved(const struct sched *sched, const struct gang *gang, int64_t since)
{
    int64_t sum = 0;
    int64_t count = 0;

    LIST_EACH (pod, &gang->pods, struct pod, in_gang) {
        if (!pod_is_running(pod) || !pod->member)
            continue;
        sum += pod->started_at ? sched->now - MAX(since, pod->started_at) : 0;
        count++;
    }
    return count ? sum / count : 0;
}

/* A gang that is waited for loses nothing, but keeps the preemptor from those GPUs meanwhile. */
int64_t departure_lost_time(const struct sched *sched, const struct departure *departure)
{
    const struct gang *gang = departure->gang;
    int64_t since = gang_unsaved_since(sched, gang);

    if (departure->member) {
        const struct pod *pod = departure->member->pod;

        return pod && pod->started_at ? coarse(sched->now - MAX(since, pod->started_at)) : 0;
    }

    int64_t lost = gang->terms.is_array ? mean_unsaved(sched, gang, since) : sched->now - since;

    if (gang->terms.checkpoint_every || gang->terms.runtime) {
        int64_t gone_by = sched->now + gang_policy(gang)->max_grace;
        int64_t safe_at = gang_safe_at(sched, gang, gang_last_call(gang, gone_by));

        lost = safe_at ? MIN(lost, safe_at - sched->now) : lost;
    }
    return coarse(lost);
}

int64_t work_of(const struct resources *cost, int64_t time)
{
    if (!time)
        return 0;

    double gpus = (double)resources_get(cost, RESOURCE_PHYSICAL_GPU) / GPU_WHOLE;

    return (int64_t)MIN(gpus * (double)time, WORK_MAX);
}
