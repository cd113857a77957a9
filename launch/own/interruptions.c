#include "launch/own/interruptions.h"

#include "base/atom.h"
#include "cluster/cluster.h"
#include "launch/own/failures.h"
#include "launch/own/lifecycle.h"
#include "launch/own/save.h"
#include "sched/view.h"
#include "workload/past.h"

#define ASK_AGAIN_MS 100
/* The second in a row shows that no other node has room. */
#define REFUSALS_TO_REQUEUE 2

static bool has_successor(const struct job *job, const struct job_pod *pod)
{
    JOB_PODS_EACH (other, job) {
        if (other->role == pod->role && other->index == pod->index && !other->deleting &&
            !other->gone && !other->dismissed)
            return true;
    }
    return false;
}

void job_note_stranded(struct job *job)
{
    const struct sched *sched = driver_sched(job->controller->link.driver);

    JOB_PODS_EACH (pod, job) {
        if (!pod->deleting || pod->stranded || !sched_pod_is_stranded(sched, pod->uid))
            continue;
        pod->stranded = true;
        pod->interruption = INTERRUPTION_NODE_LOST;
        pod->dismissed |= has_successor(job, pod);
        /* Otherwise its interruption has yet to be taken, and that says so. */
        if (pod->dismissed ||
            member_set_has(&job->record.replacing, job_pod_role(pod, &job->spec), pod->index))
            job_event(job, true, "Interrupted", "pod %s may still run on %s, which does not answer",
                      pod->name, pod->node);
    }
}

void job_doom(struct job *job, const char *why)
{
    if (job->record.doom)
        return;
    job->record.doom = atom_get(why);
    job->gang_current = false;
    job_save_record(job);
    job_wake(job);
}

static void count_interruption(struct job *job)
{
    struct job_record *record = &job->record;

    record->interruptions++;
    record->ready_at = 0;
    /* An excused failure would have the job run again. */
    if (!job->request.runs_once) {
        record->interrupted_at = job_now(job);
        record->forgiven_until = job_now(job) + PEER_TIMEOUT_MS;
    }
    job_save_record(job);
}

void job_note_eviction(struct job *job, const char *why, bool goes_on)
{
    if (goes_on)
        count_interruption(job);
    JOB_PODS_EACH (pod, job) {
        if (job->request.runs_once && pod->has_run)
            job_doom(job, why);
    }
}

static void take_refusal(struct job *job, const struct job_pod *pod, const char *story)
{
    job_blame_node(job, pod, story);
    job_delay_replacement(job, job->record.refusals++);
    if (job->record.refusals >= REFUSALS_TO_REQUEUE &&
        pod->index < job->spec.roles[pod->role].minimum)
        sched_requeue(driver_change(job->controller->link.driver), job->uid, story, &pod->node, 1);
}

static void take_interruptions(struct job *job, const struct job_pod *first)
{
    struct job_record *record = &job->record;
    char *story = job_pod_story(first);
    bool has_run = false;
    bool overused = false;

    /* Pods that were made together are refused together, which counts once. */
    if (first->interruption == INTERRUPTION_REFUSED &&
        first->interruptions == record->interruptions)
        take_refusal(job, first, story);
    JOB_PODS_EACH (pod, job) {
        if (pod->dismissed || job_pod_fate(pod, &job->spec, record) != FATE_INTERRUPTED)
            continue;
        member_set_add(&record->replacing, job_pod_role(pod, &job->spec), pod->index);
        has_run |= pod->has_run;
        overused |= pod->overused;
        record->interruptions = MAX(record->interruptions, pod->interruptions);
    }
    record->overuses += overused;
    count_interruption(job);
    job_event(job, true, "Interrupted", "%s", story);
    past_note_mishap(job_record_past(record), job_now(job), "Interrupted", story);
    if (job->request.runs_once && has_run)
        job_doom(job, story);
    free(story);
}

static bool is_final(enum outcome outcome)
{
    return outcome == OUTCOME_FAILED || outcome == OUTCOME_OUT_OF_RETRIES;
}

/* Marks the pods whose nodes are absent. A retry does not wait for the node that reported the
 * failure. */
static enum node_answer call_roll(struct job *job, const struct verdict *verdict)
{
    const struct job_pod *culprit = verdict->culprit;
    int64_t seen_at = job->run->failure_seen_at;
    int64_t failed_at = culprit->ended_at ? culprit->ended_at : seen_at;
    enum node_answer worst = NODE_PRESENT;

    JOB_PODS_EACH (pod, job) {
        enum pod_fate fate = job_pod_fate(pod, &job->spec, &job->record);

        if (!pod->node || pod->dismissed || pod->interruption || fate == FATE_SUCCEEDED ||
            fate == FATE_ABANDONED)
            continue;

        enum node_answer answer =
            roll_call_ask(job->controller->shared->roll_call, pod->node, failed_at, seen_at);

        if (answer == NODE_ABSENT)
            pod->interruption = INTERRUPTION_NODE_LOST;
        if (answer == NODE_ABSENT || is_final(verdict->outcome) || pod->node != culprit->node)
            worst = MAX(worst, answer);
    }
    return worst;
}

/* A kubelet that shuts down says so of its node at once, and of a pod only when that has ended. */
static void note_shutdowns(struct job *job)
{
    JOB_PODS_EACH (pod, job) {
        if (!pod->node || pod->interruption || job_pod_has_ended(pod))
            continue;
        pod->disrupted_at = roll_call_leaving_since(job->controller->shared->roll_call, pod->node);
        if (pod->disrupted_at)
            pod->interruption = INTERRUPTION_SHUTDOWN;
    }
}

static struct verdict judge(struct job *job)
{
    struct job_record *record = &job->record;
    struct verdict verdict = job_judge(&job->spec, record, &job->pods);

    if (verdict.outcome == OUTCOME_SUCCEEDED) {
        note_shutdowns(job);
        verdict = job_judge(&job->spec, record, &job->pods);
    }
    if (verdict.outcome == OUTCOME_INTERRUPTED) {
        take_interruptions(job, verdict.culprit);
        verdict = job_judge(&job->spec, record, &job->pods);
    }
    if (job_now(job) < record->forgiven_until && verdict.restarts != record->forgiven) {
        record->forgiven = verdict.restarts;
        job_save_record(job);
        verdict = job_judge(&job->spec, record, &job->pods);
    }
    return verdict;
}

bool job_reach_verdict(struct job *job, struct verdict *verdict)
{
    struct job_run *run = job_run(job);

    *verdict = judge(job);
    if (job->record.doom)
        return false;
    if (!is_final(verdict->outcome) && !verdict->spends_retry) {
        run->failure_seen_at = 0;
        return true;
    }
    if (!run->failure_seen_at)
        run->failure_seen_at = job_now(job);

    enum node_answer answer = call_roll(job, verdict);

    if (answer == NODE_PRESENT)
        run->failure_seen_at = 0;
    else if (answer == NODE_ABSENT)
        job_wake(job);
    else
        timer_by(&job->timer, job_now(job) + ASK_AGAIN_MS);
    return answer == NODE_PRESENT;
}

static bool awaits_replacement(const struct job *job)
{
    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        for (int32_t index = 0;
             job->record.replacing.roles.len && index < job->spec.roles[role].minimum; index++) {
            if (member_set_has(&job->record.replacing, job->spec.kind->recipe->roles[role].lower,
                               index))
                return true;
        }
    }
    return false;
}

/* Members that were added may never get room, so a gang that has recovered need not be whole. */
void job_note_readiness(struct job *job, const struct verdict *verdict)
{
    struct job_record *record = &job->record;

    if (verdict->unready) {
        record->ready_at = 0;
    } else if (!record->ready_at && record->gang.running && verdict->outcome == OUTCOME_NONE &&
               (verdict->whole || record->forgiven_until) && !awaits_replacement(job)) {
        record->ready_at = job_now(job);
        record->forgiven_until = MIN(record->forgiven_until, job_now(job) + SETTLING_MS);
        job_save_record_later(job);
    }
}

static bool may_still_run(const struct job *job, const struct job_pod *pod)
{
    const struct node *node =
        cluster_find_node(sched_cluster(driver_sched(job->controller->link.driver)), pod->node);

    return node && node->spec.silent && !pod->gone && !job_pod_has_ended(pod);
}

void job_meet_doom(struct job *job)
{
    JOB_PODS_EACH (pod, job) {
        if (pod->node && may_still_run(job, pod)) {
            sched_requeue(driver_change(job->controller->link.driver), job->uid, job->record.doom,
                          NULL, 0);
            return;
        }
    }
    job_fail(job, "Interrupted",
             "%s %s has failed because its annotation muster/on-disruption is \"fail\", and %s.",
             job->spec.kind->name, job->spec.name, job->record.doom);
}
