#include <inttypes.h>

#include "base/atom.h"
#include "base/buffer.h"
#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "launch/own/create.h"
#include "launch/own/failures.h"
#include "launch/own/interruptions.h"
#include "launch/own/lifecycle.h"
#include "launch/own/memory.h"
#include "launch/own/report.h"
#include "launch/own/save.h"
#include "launch/own/suspension.h"
#include "launch/own/sweep.h"
#include "launch/own/turns.h"

/* For the jobs that come after one to record its success, before muster deletes it. */
#define DEPENDENTS_STORE_SECONDS 5

void job_enter(struct job *job, enum job_stage stage, const char *reason, enum urgency urgency,
               const char *format, ...)
{
    DECLARE_FORMATTED(message, format);
    job_status_enter(&job->status, &job->spec, stage, reason, message, job_now(job));
    job_save_status(job, urgency);
    free(message);
}

static void finish(struct job *job, enum job_stage stage, const char *what, const char *message)
{
    const struct job_spec *spec = &job->spec;
    char *reason = xasprintf("%s%s", spec->kind->name, what);

    job_enter(job, stage, reason, SAVE_AT_ONCE, "%s", message);
    job_event(job, stage == JOB_FAILED, reason, "%s", message);
    log_info("%s %s/%s ended as %s: %s", spec->kind->name, spec->namespace, spec->name,
             job_stage_name(stage), message);
    job->gang_current = false;
    job_wake(job);
    free(reason);
}

void job_fail(struct job *job, const char *reason, const char *format, ...)
{
    if (job_status_is_finished(&job->status))
        return;
    DECLARE_FORMATTED(message, format);
    finish(job, JOB_FAILED, reason, message);
    free(message);
}

static void succeed(struct job *job)
{
    const struct job_spec *spec = &job->spec;
    char *message = xasprintf("%s %s/%s successfully completed.", spec->kind->name, spec->namespace,
                              spec->name);

    job_clear_nodes(job);
    finish(job, JOB_SUCCEEDED, "Succeeded", message);
    free(message);
}

static bool fail_if_overdue(struct job *job)
{
    const struct job_spec *spec = &job->spec;
    int64_t seconds = spec->policy.deadline_seconds;

    if (seconds == JOB_UNSET ||
        !timer_await(&job->timer,
                     job->status.started_at + seconds * SECOND_MS - job->record.active_ms))
        return false;
    job_fail(job, "Failed",
             "%s %s has failed because it was active longer than its deadline of %" PRId64 " s.",
             spec->kind->name, spec->name, seconds);
    return true;
}

/* The pods may show another end, which came first and is still being confirmed. */
static void fail_if_out_of_time(struct job *job, const struct gang_status *gang)
{
    struct buffer limit = {0};

    if (!gang->expired_limit || (job_is_admitted(job) && job_run(job)->failure_seen_at))
        return;
    duration_format(&limit, gang->expired_limit);
    job_fail(job, OUT_OF_TIME, "%s %s has failed because it used up its run-time limit of %s.",
             job->spec.kind->name, job->spec.name, limit.data);
    buffer_clear(&limit);
}

/* Pods show neither a run-time limit nor that an earlier one is gone, so the record comes first. */
static bool awaits_stored_limit(const struct job *job)
{
    const struct time_limit *time = &job->record.gang.time;

    return (time->limit || time->spent) && strmap_len(&job->pods) == 0 && job_awaits_record(job);
}

static void show_admitted(struct job *job, const struct gang_status *gang)
{
    const struct job_spec *spec = &job->spec;
    const char *queue = gang->queue ? gang->queue : "no queue";
    bool adopted = gang->attempt == 0;
    const char *how = adopted ? "adopted, and charged to" : "admitted to";

    if (job_status_holds(&job->status, JOB_ADMITTED))
        return;
    job_enter(job, JOB_ADMITTED, NULL, job->status.conditions.len > 0 ? SAVE_AT_ONCE : SAVE_LATER,
              "%s %s is %s %s.", spec->kind->name, spec->name, how, queue);
    log_info("%s %s/%s is %s %s", spec->kind->name, spec->namespace, spec->name, how, queue);
    /* Adopted pods do not say which queue they are in. */
    if (adopted)
        job_save_record(job);
}

static void show_progress(struct job *job, const struct verdict *verdict)
{
    const struct job_spec *spec = &job->spec;
    struct job_status *status = &job->status;

    if (memcmp(status->counts, verdict->counts, sizeof(status->counts)) != 0) {
        memcpy(status->counts, verdict->counts, sizeof(status->counts));
        job_save_status(job, verdict->whole ? SAVE_SOON : SAVE_LATER);
    }
    if (verdict->outcome == OUTCOME_NONE && verdict->running &&
        !job_status_is_at(status, JOB_RUNNING, NULL) &&
        (verdict->whole || !job_status_holds(status, JOB_RESTARTING))) {
        job_enter(job, JOB_RUNNING, NULL, verdict->whole ? SAVE_SOON : SAVE_LATER,
                  "%s %s/%s is running.", spec->kind->name, spec->namespace, spec->name);
    }
}

/* Whatever the spec that cannot be read said, a job whose pods have all succeeded has. */
static void run_frozen(struct job *job)
{
    int32_t succeeded = 0;

    JOB_PODS_EACH (pod, job)
        succeeded += !pod->dismissed && pod->phase == MEMBER_SUCCEEDED && !pod->interruption;
    if (succeeded > 0 && succeeded == job_member_count(&job->spec))
        succeed(job);
}

static void follow_verdict(struct job *job, const struct gang_status *gang,
                           const struct verdict *verdict)
{
    if (verdict->outcome == OUTCOME_SUCCEEDED) {
        succeed(job);
    } else if (verdict->outcome >= OUTCOME_FAILED && verdict->outcome <= OUTCOME_OVERUSED) {
        job_fail_for(job, verdict);
    } else if (fail_if_overdue(job)) {
        return;
    } else if (verdict->outcome == OUTCOME_RESTART) {
        job_restart_gang(job, gang, verdict);
    } else if (job->suspension == SUSPENSION_HELD) {
        job_unsuspend(job);
    } else if (job->suspension == SUSPENSION_NONE && !job_requeue_if_unready(job, verdict)) {
        if (verdict->outcome == OUTCOME_REPLACE)
            job_replace_members(job, verdict);
        if (!awaits_stored_limit(job) && !gang->expired_limit)
            job_launch(job, gang);
    }
}

static void run_admitted(struct job *job, const struct gang_status *gang)
{
    struct verdict verdict;

    job_run(job)->launched |= gang->phase == GANG_RUNNING;
    show_admitted(job, gang);
    if (job->record.attempt > gang->attempt) {
        job_finish_gang_restart(job);
        return;
    }
    if (!job->spec.text) {
        run_frozen(job);
        return;
    }

    bool is_reached = job_reach_verdict(job, &verdict);

    show_progress(job, &verdict);
    job_note_readiness(job, &verdict);
    /* A refusal may have ended the attempt. */
    if (is_reached && job_is_admitted(job))
        follow_verdict(job, gang, &verdict);
}

static void show_queued(struct job *job, const struct gang_status *gang)
{
    /* A fresh look may give another reason than the core has stored, and must not be taken for
     * news. */
    bool is_current =
        job_status_is_at(&job->status, JOB_QUEUED, reason_name(gang->reason)) ||
        (job_status_is_at(&job->status, JOB_QUEUED, NULL) && job->explained == gang->reason);
    struct buffer why = {0};

    /* The sentences of NotReady, Dependency and NotBefore are cheap, and have no numbers to drift.
     */
    if (gang->reason == REASON_NONE || shape_uses_are_awaited(job_shapes(job)) ||
        class_check_is_awaited(&job->class_check) ||
        (is_current && gang->reason != REASON_NOT_READY && !gang->awaited))
        return;

    const char *reason =
        reason_name(sched_explain(driver_sched(job->controller->link.driver), job->uid, &why));

    if (!is_current || !text_equal(VEC_LAST(&job->status.conditions).message, buffer_text(&why)))
        job_enter(job, JOB_QUEUED, reason, SAVE_SOON, "%s", buffer_text(&why));
    buffer_clear(&why);
    job->explained = gang->reason;
    if (job->queued_at % SECOND_MS != 0 && job->record.queued_at != job->queued_at) {
        job->record.queued_at = job->queued_at;
        job_save_record(job);
    }
}

static void show_suspended(struct job *job)
{
    const struct job_spec *spec = &job->spec;

    job_extras_stop_autoscaler(job);
    if (job_status_is_at(&job->status, JOB_SUSPENDED, NULL))
        return;
    job_enter(job, JOB_SUSPENDED, NULL, SAVE_AT_ONCE, "%s %s is suspended.", spec->kind->name,
              spec->name);
    job_event(job, false, "+Suspended", "%s", VEC_LAST(&job->status.conditions).message);
    /* As upstream, the deadline starts afresh on resuming. */
    if (job->record.active_ms > 0) {
        job->record.active_ms = 0;
        job_save_record(job);
    }
}

static void show_sent_back(struct job *job, const struct gang_status *gang)
{
    job->explained = REASON_NONE;
    job_enter(job, JOB_QUEUED,
              reason_name(gang->setback == SETBACK_PREEMPTED ? REASON_PREEMPTED : REASON_BACKOFF),
              SAVE_SOON, "%s", gang->setback_text ? gang->setback_text : "its pods are gone");
}

/* The status is behind the record, or all the job's pods went before either knew. */
static void catch_up_status(struct job *job, const struct gang_status *gang)
{
    const struct job_record *record = &job->record;

    if (job->run || record->gang.admitted || gang->phase == GANG_PAUSED ||
        !job_status_holds(&job->status, JOB_ADMITTED))
        return;
    if (job->request.runs_once && job_status_holds(&job->status, JOB_RUNNING))
        job_doom(job, "its pods were deleted");
    show_sent_back(job, gang);
}

/* The core has taken members away, or has sent the job back to the queue. */
static void take_setback(struct job *job, const struct gang_status *gang)
{
    static const char *const reasons[] = {
        [SETBACK_LAUNCH_FAILED] = "LaunchFailed",
        [SETBACK_MEMBER_LOST] = "MemberLost",
        [SETBACK_PREEMPTED] = "Preempted",
        [SETBACK_REQUEUED] = "Requeued",
        [SETBACK_SHRUNK] = "Shrunk",
        [SETBACK_REPLANNED] = "Replanned",
    };
    const struct job_spec *spec = &job->spec;
    struct job_run *run = job_run(job);
    const char *text = gang->setback_text ? gang->setback_text : "";

    job->setbacks = gang->setbacks;
    if (gang->setback == SETBACK_NONE || gang->setback == SETBACK_RESTARTED)
        return;
    job_event(job, true, reasons[gang->setback], "%s", text);
    if (gang->setback == SETBACK_REPLANNED)
        return;
    job_note_eviction(job, text, gang->setback == SETBACK_SHRUNK);
    if (gang->setback == SETBACK_SHRUNK)
        return;
    log_info("%s %s/%s is back in its queue: %s", spec->kind->name, spec->namespace, spec->name,
             text);
    if ((run->launched || job->record.gang.running) && job->status.started_at)
        job->record.active_ms += job_now(job) - job->status.started_at;
    run->launched = false;
    job_forget_attempt(job, job->record.gang.attempt);
    show_sent_back(job, gang);
}

/* Once an attempt is over, nothing more is created for it and its pods no longer count. */
static void follow_attempt(struct job *job, const struct gang_status *gang)
{
    const struct sched *sched = driver_sched(job->controller->link.driver);
    bool active = gang->phase == GANG_LAUNCHING || gang->phase == GANG_RUNNING;
    bool all_wanted = sched_all_pods_wanted(sched, job->uid);
    struct job_run *run = active ? job_run(job) : job->run;

    if (run && (!active || run->attempt != gang->attempt)) {
        kube_calls_cancel(&run->creations);
        bitset_clear(&run->creating);
        job_leave_lane(job);
        run->pod_retry = run->service_retry = run->extras_retry = (struct retry){0};
        run->blocked_since = 0;
        run->shapes_confirmed = run->extras_current = run->has_turn = false;
        run->launched &= active;
        run->attempt = gang->attempt;
    }
    STRMAP_EACH (each, &job->pods) {
        struct job_pod *pod = each.value;

        if (!pod->gone && !pod->stranded)
            pod->dismissed |= !all_wanted && !sched_pod_wanted(sched, pod->uid);
        else if (!active || pod->attempt != gang->attempt)
            pod->dismissed = true;
    }
}

/* The pods are evidence of how the job ended, so they stay until its status and record are stored.
 */
static void wind_up(struct job *job, const struct gang_status *gang)
{
    int64_t ttl = job->spec.policy.ttl_seconds;

    if (!job_status_is_saved(job) || job_awaits_record(job))
        return;
    job_clean_up(job);
    job_extras_stop_autoscaler(job);
    if (ttl != JOB_UNSET && gang->has_dependents)
        ttl = MAX(ttl, DEPENDENTS_STORE_SECONDS);
    if (ttl != JOB_UNSET && timer_await(&job->timer, job->status.completed_at + ttl * SECOND_MS))
        job_delete(job);
}

static void step(struct job *job, const struct gang_status *gang)
{
    const struct job_spec *spec = &job->spec;
    bool was_suspended = job_status_holds(&job->status, JOB_SUSPENDED);
    bool active = gang->phase == GANG_LAUNCHING || gang->phase == GANG_RUNNING;

    catch_up_status(job, gang);
    if (gang->setbacks != job->setbacks)
        take_setback(job, gang);
    job_note_stranded(job);
    follow_attempt(job, gang);
    job_remember(job);
    job_clarify_suspension(job);
    if (active && !job->record.doom)
        run_admitted(job, gang);
    else if (gang->phase == GANG_PAUSED)
        show_suspended(job);
    else if (!active)
        show_queued(job, gang);
    fail_if_out_of_time(job, gang);
    if (job->record.doom)
        job_meet_doom(job);
    else if (!active && !spec->text)
        job_fail(job, FAILED_VALIDATION, "Its last edit is invalid, so it cannot start again.");
    if (was_suspended && !job_status_holds(&job->status, JOB_SUSPENDED))
        job_event(job, false, "+Resumed", "%s %s is resumed.", spec->kind->name, spec->name);
    if (!job_status_is_finished(&job->status))
        job_sweep(job, active);
}

void job_reconcile(struct job *job)
{
    struct gang_status gang;

    if (!sched_gang_status(driver_sched(job->controller->link.driver), job->uid, &gang))
        return;
    if (gang.detour && !job->is_warned)
        job_event(job, true, "OtherQueue", "%s", gang.detour);
    job->is_warned = gang.detour != NULL;
    job_leave_lost_nodes(job);
    if (job_status_is_finished(&job->status)) {
        follow_attempt(job, &gang);
        job_remember(job);
        wind_up(job, &gang);
    } else {
        step(job, &gang);
    }
    job_report_pods(job);
    job_remember(job);
    if (!job->record.gang.admitted && job_record_is_saved(job))
        driver_requeue_stored(job->controller->link.driver, job->uid);
    job_save_due(job);
    job_batches_report(job);
}
