/* save.c - writes to the job itself. Each names the job's UID, so none can reach a newer job of the
 * same name, and only one is under way at a time, so none overtakes another. */
#include "launch/own/save.h"
#include "base/atom.h"
#include "base/log.h"
#include "launch/own/report.h"
#include "launch/own/sweep.h"
#include "launch/own/turns.h"
#include "workload/last_valid.h"
#include "workload/reapply.h"

#define SOON_MS 100
#define LATER_MS 1000
#define LATER_IN_BURST_MS 10000
#define SAVE_TRIES 5

static int64_t delay_ms(const struct job *job, enum urgency urgency)
{
    if (urgency == SAVE_LATER)
        return launch_lanes_are_busy(job->controller) ? LATER_IN_BURST_MS : LATER_MS;
    return urgency == SAVE_SOON ? SOON_MS : 0;
}

void job_save_status(struct job *job, enum urgency urgency)
{
    int64_t due = job_now(job) + delay_ms(job, urgency);

    job->status_due = job->status_due ? MIN(job->status_due, due) : due;
}

void job_save_record_later(struct job *job)
{
    if (!job->record_due)
        job->record_due = job_now(job) + delay_ms(job, SAVE_LATER);
}

void job_save_record(struct job *job)
{
    job->record_due = job_now(job);
    job->record_is_urgent = true;
}

bool job_status_is_saved(const struct job *job)
{
    return !job->status_due && job->saving != SAVING_STATUS;
}

bool job_record_is_saved(const struct job *job)
{
    return !job->record_is_urgent && job->saving != SAVING_RECORD;
}

bool job_awaits_record(const struct job *job)
{
    return !job_record_is_saved(job) && job->save_retry.failures < SAVE_TRIES;
}

static bool is_refused_for_good(const struct job *job, const struct kube_reply *reply)
{
    return job->save_retry.failures >= SAVE_TRIES && !kube_reply_is_transient(reply);
}

static void write_done(void *context, struct kube_reply *reply)
{
    struct job *job = context;
    const struct job_spec *spec = &job->spec;
    enum saving what = job->saving;

    job->saving = SAVING_NOTHING;
    if (what == SAVING_STATUS && job->end == END_SENT &&
        (reply->ok || is_refused_for_good(job, reply)))
        job_report_stored_end(job);
    if (reply->ok) {
        job->save_retry.failures = 0;
        /* The watch has yet to show these two, and they must not be repeated meanwhile. */
        if (what == SAVING_OTHER)
            retry_later(job, &job->save_retry);
    } else {
        if (what == SAVING_STATUS)
            job_save_status(job, SAVE_AT_ONCE);
        if (what == SAVING_RECORD)
            job_save_record(job);
        retry_later(job, &job->save_retry);
        /* The first refusal may only mean that the job has just been deleted or edited. */
        if (job->save_retry.failures == 3 && !kube_reply_is_transient(reply)) {
            log_warn("cannot write to %s %s/%s: %s", spec->kind->name, spec->namespace, spec->name,
                     reply->message);
        }
    }
    job_wake(job);
}

static bool may_write(struct job *job)
{
    return job->saving == SAVING_NOTHING && timer_await(&job->timer, job->save_retry.at);
}

static void send_write(struct job *job, enum saving what, enum kube_method method,
                       json_object *body, bool holds_up_pods)
{
    const struct job_spec *spec = &job->spec;

    job->saving = what;
    kube_send(job->controller->link.client,
              &(struct kube_request){
                  .method = method,
                  .priority = holds_up_pods ? KUBE_PRIORITY_NORMAL : KUBE_PRIORITY_STATUS,
                  .body = body,
                  .done = write_done,
                  .context = job,
                  .owner = &job->calls,
              },
              "/apis/%s/namespaces/%s/%s/%s%s", spec->api_version, spec->namespace,
              spec->kind->plural, spec->name, what == SAVING_STATUS ? "/status" : "");
}

static json_object *patch_of(const struct job *job)
{
    json_object *patch = json_object_new_array();

    patch_add_step(patch, "test", "/metadata/uid", json_object_new_string(job->uid));
    return patch;
}

static void send_status(struct job *job)
{
    json_object *patch = patch_of(job);

    patch_add_step(patch, "add", "/status", job_status_json(&job->status, &job->spec));
    job->status_due = 0;
    if (job->end == END_UNSTORED && job_status_is_finished(&job->status))
        job->end = END_SENT;
    send_write(job, SAVING_STATUS, KUBE_JSON_PATCH, patch, job_status_is_finished(&job->status));
}

/* The job's valid version is only kept in memory once an edit has made it differ from the spec. */
static void add_record(const struct job *job, json_object *patch)
{
    struct job_record record = job->record;
    const char *current = NULL;

    if (!record.last_valid && job->settings && record.gang.admitted &&
        !job_status_is_finished(&job->status))
        record.last_valid = current = last_valid_text(job->settings, job->spec.text);
    job_record_write(&record, job->uid, patch);
    sched_gang_stored(driver_sched(job->controller->link.driver), job->uid, &record.gang);
    atom_release(current);
}

static void send_record(struct job *job)
{
    json_object *patch = JSON_OF("metadata.uid", job->uid);
    bool holds_up_pods = job->record_is_urgent &&
                         (strmap_len(&job->pods) > 0 || job->record.gang.reservation.is_firm ||
                          job->record.gang.setbacks.sent_back);

    add_record(job, patch);
    if (job->handshake)
        json_set_text(patch, "metadata.annotations." HANDSHAKE_KEY, "true");
    job->record_due = 0;
    job->record_is_urgent = false;
    send_write(job, SAVING_RECORD, KUBE_MERGE_PATCH, patch, holds_up_pods);
}

/* What the status shows is on record first, unless that write is refused. An end goes the other way
 * round: a restart would run a job again whose record alone said that its attempt was over. */
void job_save_due(struct job *job)
{
    if ((!job->status_due && !job->record_due) || !may_write(job))
        return;

    bool finished = job_status_is_finished(&job->status);
    bool record_first = job->record_is_urgent && !job->save_retry.failures && !finished;

    if (!record_first && job->status_due && timer_await(&job->timer, job->status_due))
        send_status(job);
    else if (job->record_due && timer_await(&job->timer, job->record_due))
        send_record(job);
}

static void add_handshake(const struct job *job, json_object *patch)
{
    if (!job->has_annotations) {
        json_object *step = JSON_OF("op", "test", "path", "/metadata/annotations");

        json_set(step, "value", NULL);
        json_push(patch, step);
        patch_add_step(patch, "add", "/metadata/annotations", json_object_new_object());
    }
    patch_add_step(patch, "add", "/metadata/annotations/" HANDSHAKE_POINTER,
                   json_object_new_string("true"));
}

void job_unsuspend(struct job *job)
{
    if (!may_write(job))
        return;

    const char *path =
        job->spec.policy.suspend_is_bare ? "/spec/suspend" : "/spec/runPolicy/suspend";
    json_object *patch = patch_of(job);

    patch_add_step(patch, "test", "/metadata/generation", json_object_new_int64(job->generation));
    patch_add_step(patch, "replace", path, json_object_new_boolean(false));
    if (job->handshake)
        add_handshake(job, patch);
    send_write(job, SAVING_OTHER, KUBE_JSON_PATCH, patch, true);
}

void job_delete(struct job *job)
{
    if (may_write(job))
        send_write(job, SAVING_OTHER, KUBE_DELETE, delete_options(job->uid), false);
}
