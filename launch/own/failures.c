#include <inttypes.h>

#include "base/atom.h"
#include "base/buffer.h"
#include "base/duration.h"
#include "base/log.h"
#include "kube/recorder.h"
#include "launch/own/lifecycle.h"
#include "launch/own/save.h"
#include "net/backoff.h"

#define REPLACE_FIRST_MS 250
#define REPLACE_MOST_MS (30 * SECOND_MS)
#define COUNTED_MAX 1000 /* keeps the state annotation small */

static void blame_node(const struct job *job, const struct job_pod *pod, const char *story)
{
    struct job_controller *controller = job->controller;

    if (!pod->node || pod->interrupted ||
        !node_faults_add(&controller->node_faults, pod->node, job->uid, job_now(job)))
        return;

    char *text = xasprintf("%d different jobs in a row have failed on node %s; last, in %s, %s",
                           NODE_FAULTS_TO_REPORT, pod->node, job->spec.namespace, story);
    log_warn("%s", text);
    /* As the kubelet does, give the name as the UID, or `kubectl describe node` omits it. */
    recorder_emit(controller->link.recorder,
                  &(struct event){.api_version = "v1",
                                  .kind = "Node",
                                  .object = {"", pod->node, pod->node, NULL},
                                  .warning = true,
                                  .reason = "RepeatedJobFailures"},
                  "%s", text);
    free(text);
}

/* Reports a pod's failure, once. Returns its story, which the caller frees. */
static char *report_failure(const struct job *job, struct job_pod *pod)
{
    char *story = job_pod_story(pod);

    if (!pod->noted && pod->exit_code != JOB_UNSET && !pod->interrupted)
        job_event(job, true, "ExitedWithCode", "%s", story);
    if (!pod->noted)
        blame_node(job, pod, story);
    pod->noted = true;
    return story;
}

static struct job_pod *own_pod(struct job *job, const struct job_pod *pod)
{
    return strmap_get(&job->pods, pod->name);
}

void job_fail_for(struct job *job, const struct verdict *verdict)
{
    const struct job_spec *spec = &job->spec;
    char *story = report_failure(job, own_pod(job, verdict->culprit));
    bool evicted = verdict->culprit->evicted && spec->kind->recipe->tells_evictions;

    if (verdict->outcome == OUTCOME_OUT_OF_RETRIES) {
        job_fail(job, "Failed",
                 "%s %s has failed because it has reached its backoff limit of %" PRId64 ": %s.",
                 spec->kind->name, spec->name, spec->policy.backoff_limit, story);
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

static void add_retries(struct job *job, int64_t count)
{
    int earlier = (int)MIN(job->record.retries, INT16_MAX);

    job->record.retries += count;
    job_run(job)->replace_at =
        job_now(job) +
        (earlier ? backoff_delay(earlier - 1, REPLACE_FIRST_MS, REPLACE_MOST_MS) : 0);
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

/* A failed pod is the only record of its failure, so it stays until the count has been stored. */
void job_replace_members(struct job *job)
{
    bool reported = false;

    prune_counted(job);
    STRMAP_EACH (each, &job->pods) {
        struct job_pod *pod = each.value;
        enum pod_fate fate = pod->dismissed ? FATE_LIVE : job_pod_fate(pod, &job->spec);
        bool counts = fate == FATE_RETRIED && !job_record_has_counted(&job->record, pod->uid);

        if (counts && job->record.counted.len >= COUNTED_MAX)
            continue;
        if (counts) {
            add_retries(job, 1 + pod->restarts);
            VEC_PUSH(&job->record.counted, atom_hold(pod->uid));
            job_save_record(job);
        }
        if (counts || fate == FATE_REPLACED) {
            char *story = report_failure(job, pod);

            if (!reported && (pod->has_run || pod->phase == MEMBER_FAILED))
                show_restarting(job, story);
            reported = true;
            free(story);
        }
        if (fate == FATE_REPLACED || (fate == FATE_RETRIED && job_record_is_saved(job) &&
                                      timer_await(&job->timer, job_run(job)->replace_at)))
            pod->dismissed = true;
    }
}

/* The attempt is marked as over in the annotation first, so that its other failures never count. */
void job_restart_gang(struct job *job, const struct gang_status *gang,
                      const struct verdict *verdict)
{
    struct job_pod *culprit = own_pod(job, verdict->culprit);
    char *story = report_failure(job, culprit);

    if (job_pod_fate(culprit, &job->spec) == FATE_RETRIED)
        add_retries(job, 1);
    job->record.attempt = gang->attempt + 1;
    atom_replace(&job_run(job)->failed_node, culprit->node);
    job_save_record(job);
    show_restarting(job, story);
    free(story);
}

void job_finish_gang_restart(struct job *job)
{
    const struct condition *restarting = job_status_find(&job->status, JOB_RESTARTING);
    struct job_run *run = job_run(job);

    if (job_record_is_saved(job) && timer_await(&job->timer, run->replace_at)) {
        sched_restart(driver_change(job->controller->link.driver), job->uid,
                      restarting ? restarting->message : "a member failed", &run->failed_node,
                      run->failed_node ? 1 : 0);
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

        if (pod != verdict->unready && pod->stuck && pod->node && !pod->dismissed)
            VEC_PUSH(&nodes, pod->node);
    }

    char *story = report_failure(job, own_pod(job, verdict->unready));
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
