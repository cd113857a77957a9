/* verdict.c - success, failure and the retry limit. */
#include "launch/own/verdict.h"

#include "base/duration.h"

struct tally {
    const struct job_pod *by_fate[FATE_FATAL + 1]; /* the first of each */
    const struct job_pod *most_restarted;
    int64_t restarts;
    int64_t new_retries;
    int32_t settled; /* members of the gang that run or are done */

    /* Of the deciding role. */
    int32_t succeeded;
    int32_t abandoned;
    bool first_succeeded;
};

static void count_phase(struct role_counts *counts, const struct job_pod *pod, enum pod_fate fate)
{
    if (fate == FATE_SUCCEEDED)
        counts->succeeded++;
    else if (pod->phase == MEMBER_FAILED || (pod->interrupted && pod->has_run))
        counts->failed++;
    else if (pod->phase == MEMBER_RUNNING)
        counts->active++;
}

static void note_unready(struct verdict *verdict, const struct job_pod *pod)
{
    if (!pod->node || pod->unready_since == 0)
        return;
    if (!verdict->unready || (pod->stuck && !verdict->unready->stuck))
        verdict->unready = pod;
    verdict->unready_since = MIN(verdict->unready_since, pod->unready_since);
}

static void count_pod(struct verdict *verdict, struct tally *tally, const struct job_spec *job,
                      const struct job_record *record, const struct job_pod *pod)
{
    enum pod_fate fate = job_pod_fate(pod, job);
    bool in_gang = pod->index < job->roles[pod->role].minimum;
    bool counted = job_record_has_counted(record, pod->uid);

    count_phase(&verdict->counts[pod->role], pod, fate);
    if (!tally->by_fate[fate])
        tally->by_fate[fate] = pod;
    if (fate == FATE_RETRIED && !counted)
        tally->new_retries++;
    if (!counted && !job->restarts_whole && job->roles[pod->role].restart != RESTART_NEVER) {
        tally->restarts += pod->restarts;
        if (pod->restarts > (tally->most_restarted ? tally->most_restarted->restarts : 0))
            tally->most_restarted = pod;
    }
    if (in_gang && fate == FATE_LIVE)
        note_unready(verdict, pod);
    if (in_gang && (fate == FATE_SUCCEEDED || fate == FATE_ABANDONED ||
                    (fate == FATE_LIVE && pod->phase == MEMBER_RUNNING)))
        tally->settled++;
    if (pod->role == job->decider) {
        tally->succeeded += fate == FATE_SUCCEEDED;
        tally->abandoned += fate == FATE_ABANDONED;
        tally->first_succeeded |= fate == FATE_SUCCEEDED && pod->index == 0;
    }
}

static bool has_succeeded(const struct job_spec *job, const struct tally *tally)
{
    if (tally->succeeded == 0)
        return false;
    return job->success == SUCCESS_ANY ||
           (job->success == SUCCESS_FIRST && tally->first_succeeded) ||
           tally->succeeded + tally->abandoned >= job->roles[job->decider].count;
}

/* The limit is how many pods may be replaced. As upstream has it, restarts by the kubelet fail the
 * job on reaching the limit, since they cannot be refused beforehand. */
static const struct job_pod *past_retry_limit(const struct job_spec *job,
                                              const struct job_record *record,
                                              const struct tally *tally)
{
    int64_t limit = job->policy.backoff_limit;
    int64_t used = record->retries + tally->restarts;
    int64_t wanted = job->restarts_whole ? MIN(tally->new_retries, 1) : tally->new_retries;

    if (limit == JOB_UNSET)
        return NULL;
    if (wanted > 0 && used + wanted > limit)
        return tally->by_fate[FATE_RETRIED];
    return used >= limit ? tally->most_restarted : NULL;
}

static enum outcome decide(const struct job_spec *job, const struct job_record *record,
                           const struct tally *tally, const struct job_pod **culprit)
{
    const struct job_pod *replaced = tally->by_fate[FATE_RETRIED];

    if (!replaced)
        replaced = tally->by_fate[FATE_REPLACED];
    if (has_succeeded(job, tally))
        return OUTCOME_SUCCEEDED;

    /* When one member of a gang is killed, its peers often exit with an ordinary error. */
    *culprit = job->restarts_whole && replaced ? NULL : tally->by_fate[FATE_FATAL];
    if (!*culprit && tally->abandoned >= job->roles[job->decider].count)
        *culprit = tally->by_fate[FATE_ABANDONED];
    if (*culprit)
        return OUTCOME_FAILED;

    *culprit = past_retry_limit(job, record, tally);
    if (*culprit)
        return OUTCOME_OUT_OF_RETRIES;
    *culprit = replaced;
    return replaced ? OUTCOME_REPLACE : OUTCOME_NONE;
}

struct verdict job_judge(const struct job_spec *job, const struct job_record *record,
                         const struct strmap *pods)
{
    struct verdict verdict = {.unready_since = TIME_NEVER};
    struct tally tally = {0};
    int32_t minimum = 0;

    STRMAP_EACH (each, pods) {
        const struct job_pod *pod = each.value;

        if (!pod->dismissed && pod->index < job->roles[pod->role].count)
            count_pod(&verdict, &tally, job, record, pod);
    }
    for (int role = 0; role < JOB_MAX_ROLES; role++)
        minimum += job->roles[role].minimum;
    verdict.running = verdict.counts[job->decider].active > 0;
    verdict.whole = tally.settled >= minimum;
    verdict.outcome = decide(job, record, &tally, &verdict.culprit);
    return verdict;
}
