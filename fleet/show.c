#include "fleet/show.h"

#include "base/duration.h"
#include "base/text.h"
#include "fleet/objects.h"
#include "fleet/writes.h"
#include "net/timestamp.h"

#define FIGURES_MS (30 * SECOND_MS)

bool shows_invalid(const struct hub_job *job)
{
    json_object *failed = status_holding(json_map(job->object, "status"), "Failed");

    return text_ends_with(json_text_or_empty(failed, "reason"), FAILED_VALIDATION);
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
    job_status_enter(&status, &job->spec, stage, reason, message, loop_now(job->fleet->loop));

    bool sent = write_status(job, job_status_json(&status, &job->spec));

    job_status_clear(&status);
    return sent;
}

static bool fail(struct hub_job *job, const char *what, const char *message)
{
    char *reason = xasprintf("%s%s", job->spec.kind->name, what);
    bool sent = enter(job, JOB_FAILED, reason, message);

    if (sent)
        hub_job_event(job, true, reason, "%s", message);
    free(reason);
    return sent;
}

bool show_invalid(struct hub_job *job)
{
    return fail(job, FAILED_VALIDATION, job->invalid);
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

    error_set(&message, "%s %s is suspended.", job->spec.kind->name, job->spec.name);
    return enter(job, JOB_SUSPENDED, NULL, message.text);
}

bool show_queued(struct hub_job *job, const char *reason, const char *message)
{
    return enter(job, JOB_QUEUED, reason, message);
}

bool show_unreachable(struct hub_job *job, const char *why)
{
    struct timestamp now = timestamp_format(loop_now(job->fleet->loop));
    json_object *stored = json_map(job->object, "status");
    struct error message;

    if (json_text_is(status_last_condition(stored), "type", UNREACHABLE_CONDITION))
        return false;

    json_object *status = stored ? json_copy(stored) : json_object_new_object();

    error_set(&message,
              "Member %s cannot be reached: %s. The job is left there until the member returns or "
              "its Secret is deleted.",
              job->record.member, why);
    json_ensure_map(status, "replicaStatuses");
    json_push(json_ensure_array(status, "conditions"),
              JSON_OF("type", UNREACHABLE_CONDITION, "status", "True", "reason",
                      "MemberUnreachable", "message", message.text, "lastUpdateTime", now.text,
                      "lastTransitionTime", now.text));
    hub_job_event(job, true, "MemberUnreachable", "%s", message.text);
    return write_status(job, status);
}
