#include "fleet/show.h"

#include "base/atom.h"
#include "base/duration.h"
#include "base/text.h"
#include "fleet/gated_status.h"
#include "fleet/objects.h"
#include "fleet/writes.h"
#include "kube/decode/decode.h"
#include "net/timestamp.h"
#include "workload/routing.h"

#define FIGURES_MS (30 * SECOND_MS)

bool shows_invalid(const struct hub_job *job)
{
    json_object *failed = status_holding(json_map(job->object, "status"), "Failed");

    return job->spec.kind->recipe &&
           text_ends_with(json_text_or_empty(failed, "reason"), FAILED_VALIDATION);
}

static int64_t now_of(const struct hub_job *job)
{
    return loop_now(job->fleet->loop);
}

/* Notes what the hub says of a gated job, or with NULLs that it says nothing. Returns whether that
 * is worth an event. */
static bool say(struct hub_job *job, const char *reason, const char *message)
{
    if (text_equal(job->said, message) || (texts_match_but_for_numbers(job->said, message) &&
                                           !timer_await(&job->timer, job->status_at + FIGURES_MS)))
        return false;
    atom_replace(&job->said_reason, reason);
    atom_replace(&job->said, message);
    job->status_at = now_of(job);
    return message != NULL;
}

static bool enter(struct hub_job *job, enum job_stage stage, const char *reason,
                  const char *message)
{
    json_object *last = status_last_condition(json_map(job->object, "status"));
    const char *shown = json_text(last, "message");
    struct job_status status = {0};

    if (json_text_is(last, "type", job_stage_name(stage)) &&
        (text_equal(shown, message) ||
         (stage == JOB_QUEUED && texts_match_but_for_numbers(shown, message) &&
          !timer_await(&job->timer, job->status_at + FIGURES_MS))))
        return false;
    if (!shows_invalid(job))
        job_status_read(&status, job->spec.kind, job->object);
    job_status_enter(&status, &job->spec, stage, reason, message, now_of(job));

    bool sent = write_status(job, job_status_json(&status, &job->spec));

    job_status_clear(&status);
    return sent;
}

static bool fail(struct hub_job *job, const char *what, const char *message)
{
    char *reason = xasprintf("%s%s", job->spec.kind->name, what);
    json_object *stored = json_map(job->object, "status");
    bool sent = job->spec.kind->recipe
                    ? enter(job, JOB_FAILED, reason, message)
                    : write_status(job, gated_status_fail(job->spec.kind, stored, reason, message,
                                                          now_of(job)));

    if (sent)
        hub_job_event(job, true, reason, "%s", message);
    free(reason);
    return sent;
}

bool show_invalid(struct hub_job *job)
{
    /* Another controller's failures are final, so such a job waits for the edit. */
    if (!job->spec.kind->recipe)
        return show_queued(job, "InvalidJob", job->invalid);
    return fail(job, FAILED_VALIDATION, job->invalid);
}

static bool follow(struct hub_job *job, json_object *of_copy)
{
    json_object *stored = json_map(job->object, "status");

    return write_status(job, gated_status_follow(job->spec.kind, stored, of_copy, now_of(job)));
}

bool show_gated_copy(struct hub_job *job, const struct copy *copy)
{
    json_object *status = json_map(copy->object, "status");
    struct error message;

    error_set(&message, "It waits in its queue on member %s.", job->record.member);
    if (!copy->end.is_over && (!job->record.admitted || annotation_of(copy->object, HELD_KEY)))
        show_queued(job, "Dispatched", message.text);
    else
        say(job, NULL, NULL);
    return json_len(status) > 0 && follow(job, status);
}

bool show_no_copy(struct hub_job *job)
{
    return !job->spec.kind->recipe && job->record.ticket > 0 && !hub_job_is_finished(job) &&
           json_len(json_map(job->object, "status")) > 0 && follow(job, NULL);
}

bool show_copy_deleted(struct hub_job *job)
{
    struct error message;

    error_set(&message,
              "%s %s was deleted on member %s before the hub saw it end. It is not run again.",
              job->spec.kind->name, job->spec.name, job->record.member);
    return fail(job, "CopyDeleted", message.text);
}

bool show_suspended(struct hub_job *job)
{
    struct error message;

    if (!job->spec.kind->recipe)
        return say(job, NULL, NULL);
    error_set(&message, "%s %s is suspended.", job->spec.kind->name, job->spec.name);
    return enter(job, JOB_SUSPENDED, NULL, message.text);
}

bool show_queued(struct hub_job *job, const char *reason, const char *message)
{
    if (job->spec.kind->recipe)
        return enter(job, JOB_QUEUED, reason, message);
    if (say(job, reason, message))
        hub_job_event(job, false, "Queued", "%s: %s", reason, message);
    return false;
}

static bool add_unreachable(struct hub_job *job, const char *message)
{
    struct timestamp now = timestamp_format(now_of(job));
    json_object *stored = json_map(job->object, "status");
    json_object *status = stored ? json_copy(stored) : json_object_new_object();

    json_ensure_map(status, "replicaStatuses");
    json_push(json_ensure_array(status, "conditions"),
              JSON_OF("type", UNREACHABLE_CONDITION, "status", "True", "reason", UNREACHABLE_REASON,
                      "message", message, "lastUpdateTime", now.text, "lastTransitionTime",
                      now.text));
    return write_status(job, status);
}

bool show_unreachable(struct hub_job *job, const char *why)
{
    json_object *last = status_last_condition(json_map(job->object, "status"));
    struct error message;

    if (json_text_is(last, "type", UNREACHABLE_CONDITION) ||
        text_equal(job->said_reason, UNREACHABLE_REASON))
        return false;
    error_set(&message,
              "Member %s cannot be reached: %s. The job is left there until the member returns or "
              "its Secret is deleted.",
              job->record.member, why);
    hub_job_event(job, true, UNREACHABLE_REASON, "%s", message.text);
    if (job->spec.kind->recipe)
        return add_unreachable(job, message.text);
    say(job, UNREACHABLE_REASON, message.text);
    return false;
}
