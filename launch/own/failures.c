#include "launch/own/failures.h"

#include <inttypes.h>

#include "base/atom.h"
#include "base/buffer.h"
#include "base/duration.h"
#include "launch/own/lifecycle.h"
#include "launch/own/memory.h"
#include "launch/own/report.h"
#include "launch/own/save.h"
#include "net/backoff.h"
#include "workload/past.h"
#include <string.h>

#define REPLACE_FIRST_MS 250
#define REPLACE_MOST_MS (30 * SECOND_MS)
#define COUNTED_MAX 1000 /* keeps the state annotation small */

static struct member_outcome outcome_of(const struct job *job, const struct job_build *build,
                                        const struct job_pod *pod)
{
    struct gang_spec gang = {0};

    scope_vouch(job->controller->link.scope, &job->request.stamp, &gang);
    return (struct member_outcome){
        .node = pod->node,
        .job_uid = job->uid,
        .user = gang.user ? gang.user : job->spec.namespace,
        .template = job_template(job->spec.kind, build->spec, pod->role),
        .refused = pod->interruption == INTERRUPTION_REFUSED,
    };
}

void job_blame_node(const struct job *job, const struct job_pod *pod, const char *story)
{
    struct job_build build = job_build_open(&job->spec, &job->controller->options.build);
    const struct member_outcome outcome = outcome_of(job, &build, pod);
    char *text = xasprintf("in %s, %s", job->spec.namespace, story);

    quarantine_note_failure(job->controller->shared->quarantine, &outcome, text);
    free(text);
    job_build_close(&build);
}

void job_clear_nodes(const struct job *job)
{
    if (!quarantine_knows_failures(job->controller->shared->quarantine))
        return;

    struct job_build build = job_build_open(&job->spec, &job->controller->options.build);

    JOB_PODS_EACH (pod, job) {
        const struct member_outcome outcome = outcome_of(job, &build, pod);

        if (pod->has_run && !pod->dismissed && !pod->interruption && pod->phase != MEMBER_FAILED)
            quarantine_note_success(job->controller->shared->quarantine, &outcome);
    }
    job_build_close(&build);
}

/* Reports a pod's failure, once. Returns its story, which the caller frees. Only the pod that
 * failed first says anything of its node. */
static char *report_failure(const struct job *job, struct job_pod *pod, bool is_first)
{
    char *story = job_pod_story(pod);

    if (!pod->noted && pod->exit_code != JOB_UNSET && !pod->interruption)
        job_event(job, true, "ExitedWithCode", "%s", story);
    if (!pod->noted && is_first && !pod->interruption && !pod->overused)
        job_blame_node(job, pod, story);
    pod->noted = true;
    return story;
}

/* A pod that is replaced leaves no other trace. Call it before that is counted or reported. */
static void remember_failure(struct job *job, const struct job_pod *pod)
{
    if (pod->noted || pod->interruption || job_record_has_counted(&job->record, pod->uid) ||
        (pod->phase != MEMBER_FAILED && !pod->restarts))
        return;

    char *story = job_pod_story(pod);

    past_note_mishap(job_record_past(&job->record), job_now(job), "MemberFailed", story);
    free(story);
}

static struct job_pod *own_pod(struct job *job, const struct job_pod *pod)
{
    return strmap_get(&job->pods, pod->name);
}

void job_fail_for(struct job *job, const struct verdict *verdict)
{
    const struct job_spec *spec = &job->spec;
    char *story = report_failure(job, own_pod(job, verdict->culprit), true);
    bool evicted = verdict->culprit->evicted && spec->kind->recipe->tells_evictions;

    job_report_failure(job, verdict->culprit);
    if (verdict->outcome == OUTCOME_OUT_OF_RETRIES) {
        job_fail(job, "Failed",
                 "%s %s has failed because it has reached its backoff limit of %" PRId64 ": %s.",
                 spec->kind->name, spec->name, spec->policy.backoff_limit, story);
    } else if (verdict->outcome == OUTCOME_OVERUSED) {
        job_fail(job, evicted ? "Evicted" : "Failed",
                 "%s %s has failed because it was evicted %d times for its own use of memory or "
                 "disk: %s.",
                 spec->kind->name, spec->name, OVERUSES_MAX, story);
    } else {
        job_fail(job, evicted ? "Evicted" : "Failed", "%s %s has failed because %s.",
                 spec->kind->name, spec->name, story);
    }
    free(story);
}

static void show_restarting(struct job *job, const char *story)
{
    const struct job_spec *spec = &job->spec;

    job_enter(job, JOB_RESTARTING, NULL, SAVE_AT_ONCE, "%s %s is restarting because %s.",
              spec->kind->name, spec->name, story);
    job_event(job, true, "+Restarting", "%s", VEC_LAST(&job->status.conditions).message);
}

void job_delay_replacement(struct job *job, int64_t earlier)
{
    int doublings = (int)MIN(earlier, INT16_MAX) - 1;

    job_run(job)->replace_at =
        job_now(job) + (earlier ? backoff_delay(doublings, REPLACE_FIRST_MS, REPLACE_MOST_MS) : 0);
}

static void spend_retry(struct job *job, const struct job_pod *pod)
{
    job_delay_replacement(job, job->record.retries);
    job->record.retries++;
    job->record.overuses += pod->overused;
}

/* Its containers' restarts go with it, so they are counted now. */
static void count_restarts(struct job_record *record, const struct job_pod *pod)
{
    int64_t forgiven = MIN(record->forgiven, pod->restarts);

    record->forgiven -= forgiven;
    record->retries += pod->restarts - forgiven;
}

/* The annotation lists a counted pod only for as long as it could be counted again. */
static void prune_counted(struct job *job)
{
    struct job_record *state = &job->record;
    struct job_record old = {0};

    VEC_EACH (uid, &state->counted)
        VEC_PUSH(&old.counted, *uid);
    state->counted.len = 0;
    STRMAP_EACH (each, &job->pods) {
        const struct job_pod *pod = each.value;

        if (pod->phase == MEMBER_FAILED && job_record_has_counted(&old, pod->uid))
            VEC_PUSH(&state->counted, atom_hold(pod->uid));
    }
    job_record_clear(&old);
}

/* Returns whether its replacement is on record, or is about to be. */
static bool record_replacement(struct job *job, const struct job_pod *pod, enum pod_fate fate)
{
    struct job_record *record = &job->record;

    if (fate == FATE_RETRIED && !job_record_has_counted(record, pod->uid)) {
        if (record->counted.len >= COUNTED_MAX)
            return false;
        spend_retry(job, pod);
        count_restarts(record, pod);
        VEC_PUSH(&record->counted, atom_hold(pod->uid));
        job_save_record(job);
    }
    if (member_set_add(&record->replacing, job_pod_role(pod, &job->spec), pod->index))
        job_save_record(job);
    return true;
}

/* A failed pod is the only record of its failure, so it stays until the count has been stored. */
void job_replace_members(struct job *job, const struct verdict *verdict)
{
    prune_counted(job);
    remember_failure(job, verdict->culprit);
    JOB_PODS_EACH (pod, job) {
        enum pod_fate fate =
            pod->dismissed ? FATE_LIVE : job_pod_fate(pod, &job->spec, &job->record);
        bool is_first = pod == verdict->culprit;
        bool is_news = !pod->noted;

        if (fate != FATE_RETRIED && fate != FATE_REPLACED)
            continue;
        if (!is_first)
            remember_failure(job, pod);
        if (!record_replacement(job, pod, fate))
            continue;

        char *story = report_failure(job, pod, is_first && verdict->spends_retry);

        if (is_first && is_news && (pod->has_run || pod->phase == MEMBER_FAILED))
            show_restarting(job, story);
        free(story);
        pod->dismissed =
            job_record_is_saved(job) && timer_await(&job->timer, job_run(job)->replace_at);
    }
}

/* The attempt is marked as over in the annotation first, so that its other failures never count. */
void job_restart_gang(struct job *job, const struct gang_status *gang,
                      const struct verdict *verdict)
{
    struct job_pod *culprit = own_pod(job, verdict->culprit);

    remember_failure(job, culprit);

    char *story = report_failure(job, culprit, verdict->spends_retry);

    if (verdict->spends_retry)
        spend_retry(job, culprit);
    if (verdict->spends_retry || culprit->interruption)
        sched_avoid_node(driver_change(job->controller->link.driver), job->uid, culprit->node);
    job_forget_attempt(job, gang->attempt);
    memset(job->status.counts, 0, sizeof(job->status.counts));
    show_restarting(job, story);
    free(story);
}

void job_finish_gang_restart(struct job *job)
{
    const struct condition *restarting = job_status_find(&job->status, JOB_RESTARTING);
    struct job_run *run = job_run(job);

    if (job_record_is_saved(job) && timer_await(&job->timer, run->replace_at)) {
        sched_restart(driver_change(job->controller->link.driver), job->uid,
                      restarting ? restarting->message : "a member failed", NULL, 0);
    }
}

bool job_requeue_if_unready(struct job *job, const struct verdict *verdict)
{
    int64_t timeout = job->controller->options.ready_timeout;
    VEC(const char *) nodes = {0};
    struct buffer why = {0};

    if (!verdict->unready || timeout == 0 ||
        !timer_await(&job->timer, verdict->unready_since + timeout))
        return false;
    VEC_PUSH(&nodes, verdict->unready->node);
    STRMAP_EACH (each, &job->pods) {
        const struct job_pod *pod = each.value;

        if (pod != verdict->unready && pod->health.is_stuck && pod->node && !pod->dismissed)
            VEC_PUSH(&nodes, pod->node);
    }

    char *story = report_failure(job, own_pod(job, verdict->unready), true);
    buffer_puts(&why, "not ready within ");
    duration_format(&why, timeout);
    buffer_printf(&why, ": %s", story);
    sched_requeue(driver_change(job->controller->link.driver), job->uid, buffer_text(&why),
                  nodes.items, nodes.len);
    free(story);
    buffer_clear(&why);
    VEC_CLEAR(&nodes);
    return true;
}
