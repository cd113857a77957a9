/* verdict.c - success, failure and the retry limit. */
#include "launch/own/verdict.h"

#include "base/duration.h"

#define FIRST_SIGNAL_EXIT_CODE 128

struct tally {
    const struct job_pod *by_fate[FATE_FATAL + 1]; /* the first of each to go wrong */
    const struct job_pod *overused;
    const struct job_pod *most_restarted;
    int64_t disrupted_at; /* the earliest time at which a pod of the gang was, or 0 */
    bool has_bereft;      /* a live pod has lost a peer */
    int64_t new_retries;
    int32_t settled; /* members of the gang that run or are done */

    /* Of the deciding role. */
    int32_t succeeded;
    int32_t abandoned;
    bool first_succeeded;
};

const char *job_pod_role(const struct job_pod *pod, const struct job_spec *job)
{
    return job->kind->recipe->roles[pod->role].lower;
}

static bool role_retries(const struct job_spec *job, const struct job_role *role)
{
    return role->restart != RESTART_NEVER || role->always_retried || job->restarts_whole;
}

/* Whether the job has been interrupted since the pod was made. */
static bool has_lost_a_peer(const struct job_pod *pod, const struct job_record *record)
{
    return pod->interruptions < record->interruptions;
}

static enum pod_fate fate_if_interrupted(const struct job_pod *pod, const struct job_spec *job,
                                         const struct job_record *record)
{
    const struct job_role *role = &job->roles[pod->role];
    bool goes_alone = !job->restarts_whole && (role_retries(job, role) || role->may_fail);

    if (!has_lost_a_peer(pod, record) ||
        !member_set_has(&record->replacing, job_pod_role(pod, job), pod->index))
        return FATE_INTERRUPTED;
    return goes_alone || !pod->has_run || pod->index >= role->minimum ? FATE_REPLACED
                                                                      : FATE_RESTARTS_GANG;
}

static enum pod_fate fate_by_policy(const struct job_pod *pod, const struct job_spec *job)
{
    const struct job_role *role = &job->roles[pod->role];

    if (pod->phase == MEMBER_SUCCEEDED)
        return FATE_SUCCEEDED;
    if (pod->phase != MEMBER_FAILED)
        return job->restarts_whole && pod->main_restarted ? FATE_RETRIED : FATE_LIVE;

    bool is_final = role->restart == RESTART_EXIT_CODE && pod->exit_code != JOB_UNSET &&
                    pod->exit_code < FIRST_SIGNAL_EXIT_CODE && !pod->evicted &&
                    !pod->failed_in_init;

    if (role_retries(job, role) && !is_final)
        return FATE_RETRIED;
    return role->may_fail ? FATE_ABANDONED : FATE_FATAL;
}

/* The pod that replaces an excused one has lost no peer, so each is excused only once. */
enum pod_fate job_pod_fate(const struct job_pod *pod, const struct job_spec *job,
                           const struct job_record *record)
{
    if (pod->interruption)
        return fate_if_interrupted(pod, job, record);

    enum pod_fate fate = fate_by_policy(pod, job);
    bool is_excused = record->interrupted_at && has_lost_a_peer(pod, record) &&
                      pod->ended_at < record->interrupted_at + PEER_TIMEOUT_MS;

    if (!is_excused || (fate != FATE_RETRIED && fate != FATE_FATAL))
        return fate;
    return fate == FATE_FATAL || job->restarts_whole ? FATE_RESTARTS_GANG : FATE_REPLACED;
}

/* An interrupted pod explains its peers' failures, and so does the first of those. */
static bool went_wrong_first(const struct job_pod *pod, const struct job_pod *other)
{
    if (!other || !pod->interruption != !other->interruption)
        return !other || pod->interruption;
    return job_pod_ended_before(pod, other);
}

static void count_phase(struct role_counts *counts, const struct job_pod *pod, enum pod_fate fate)
{
    if (fate == FATE_SUCCEEDED)
        counts->succeeded++;
    else if (pod->phase == MEMBER_FAILED || (pod->interruption && pod->has_run))
        counts->failed++;
    else if (pod->phase == MEMBER_RUNNING)
        counts->active++;
}

static void note_unready(struct verdict *verdict, const struct job_pod *pod)
{
    if (!pod->node || pod->unready_since == 0)
        return;
    if (!verdict->unready || (pod->health.is_stuck && !verdict->unready->health.is_stuck))
        verdict->unready = pod;
    verdict->unready_since = MIN(verdict->unready_since, pod->unready_since);
}

static int64_t first_disruption(const struct job_spec *job, const struct strmap *pods)
{
    int64_t first = 0;

    STRMAP_EACH (each, pods) {
        const struct job_pod *pod = each.value;

        if (pod->disrupted_at && pod->has_run && !pod->dismissed &&
            pod->index < job->roles[pod->role].minimum && (!first || pod->disrupted_at < first))
            first = pod->disrupted_at;
    }
    return first;
}

/* A pod's times are in whole seconds. */
static bool ended_between(const struct job_pod *pod, int64_t from, int64_t until)
{
    return from && pod->ended_at + SECOND_MS > from &&
           pod->ended_at + SECOND_MS <= MIN(until, from + PEER_STOP_MS);
}

/* Some frameworks have every rank save and exit 0 when one is told to stop. */
static bool stopped_with_a_peer(const struct job_pod *pod, const struct job_record *record,
                                const struct tally *tally)
{
    if (has_lost_a_peer(pod, record) &&
        ended_between(pod, record->interrupted_at, record->forgiven_until - SETTLING_MS))
        return true;
    return ended_between(pod, tally->disrupted_at, TIME_NEVER);
}

/* A replacement cannot join peers that still wait for the member that they have lost. */
static bool has_failed_to_join(const struct job_pod *pod, const struct job_record *record,
                               const struct tally *tally)
{
    return pod && tally->has_bereft && record->interrupted_at &&
           pod->ended_at < record->interrupted_at + PEER_TIMEOUT_MS;
}

static void count_pod(struct verdict *verdict, struct tally *tally, const struct job_spec *job,
                      const struct job_record *record, const struct job_pod *pod)
{
    enum pod_fate fate = job_pod_fate(pod, job, record);
    bool in_gang = pod->index < job->roles[pod->role].minimum;
    bool counted = job_record_has_counted(record, pod->uid);

    if (fate == FATE_SUCCEEDED && stopped_with_a_peer(pod, record, tally))
        fate = FATE_RESTARTS_GANG;
    tally->has_bereft |= fate == FATE_LIVE && has_lost_a_peer(pod, record);
    count_phase(&verdict->counts[pod->role], pod, fate);
    if (went_wrong_first(pod, tally->by_fate[fate]))
        tally->by_fate[fate] = pod;
    if (pod->overused && (fate == FATE_INTERRUPTED || (fate == FATE_RETRIED && !counted)))
        tally->overused = pod;
    if (fate == FATE_RETRIED && !counted)
        tally->new_retries++;
    if (!counted && !job->restarts_whole && job->roles[pod->role].restart != RESTART_NEVER) {
        verdict->restarts += pod->restarts;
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
                                              const struct tally *tally, int64_t all_restarts)
{
    int64_t limit = job->policy.backoff_limit;
    int64_t restarts = MAX(all_restarts - record->forgiven, 0);
    int64_t used = record->retries + restarts;
    int64_t wanted = job->restarts_whole ? MIN(tally->new_retries, 1) : tally->new_retries;

    if (limit == JOB_UNSET)
        return NULL;
    if (wanted > 0 && used + wanted > limit)
        return tally->by_fate[FATE_RETRIED];
    return restarts > 0 && used >= limit ? tally->most_restarted : NULL;
}

/* Returns whether there is such a pod. */
static bool blame(struct verdict *verdict, enum outcome outcome, const struct job_pod *culprit)
{
    if (culprit) {
        verdict->outcome = outcome;
        verdict->culprit = culprit;
    }
    return culprit != NULL;
}

static void decide(struct verdict *verdict, const struct job_spec *job,
                   const struct job_record *record, const struct tally *tally)
{
    const struct job_pod *const *by_fate = tally->by_fate;
    const struct job_pod *retried = by_fate[FATE_RETRIED];
    const struct job_pod *restarter = by_fate[FATE_RESTARTS_GANG];
    bool all_abandoned = tally->abandoned >= job->roles[job->decider].count;

    if (!restarter && has_failed_to_join(by_fate[FATE_FATAL], record, tally))
        restarter = by_fate[FATE_FATAL];
    if (restarter && !restarter->interruption && by_fate[FATE_REPLACED])
        restarter = by_fate[FATE_REPLACED];
    if (blame(verdict, OUTCOME_OVERUSED,
              record->overuses + 1 >= OVERUSES_MAX ? tally->overused : NULL) ||
        blame(verdict, OUTCOME_INTERRUPTED, by_fate[FATE_INTERRUPTED]) ||
        blame(verdict, OUTCOME_RESTART, restarter) ||
        /* When one member of a gang is killed, its peers often exit with an ordinary error. */
        blame(verdict, OUTCOME_FAILED,
              job->restarts_whole && retried ? NULL : by_fate[FATE_FATAL]) ||
        blame(verdict, OUTCOME_FAILED, all_abandoned ? by_fate[FATE_ABANDONED] : NULL) ||
        blame(verdict, OUTCOME_OUT_OF_RETRIES,
              past_retry_limit(job, record, tally, verdict->restarts)))
        return;
    verdict->spends_retry = tally->new_retries > 0;
    if (!blame(verdict, job->restarts_whole ? OUTCOME_RESTART : OUTCOME_REPLACE, retried))
        blame(verdict, OUTCOME_REPLACE, by_fate[FATE_REPLACED]);
}

struct verdict job_judge(const struct job_spec *job, const struct job_record *record,
                         const struct strmap *pods)
{
    struct verdict verdict = {.unready_since = TIME_NEVER};
    struct tally tally = {.disrupted_at = first_disruption(job, pods)};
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
    if (has_succeeded(job, &tally))
        verdict.outcome = OUTCOME_SUCCEEDED;
    else
        decide(&verdict, job, record, &tally);
    return verdict;
}
