#include "launch/own/suspension.h"

#include "kube/decode/decode.h"
#include "launch/own/save.h"
#include "workload/reapply.h"

static void hold(struct job *job)
{
    job->suspension = SUSPENSION_HELD;
    /* The Training Operator marks such a job as Suspended, but it has never been paused. */
    job_status_drop(&job->status, JOB_SUSPENDED);
    if (job->generation > 1 && job->record.held_generation != job->generation) {
        job->record.held_generation = job->generation;
        job_save_record(job);
    }
}

void job_note_suspension(struct job *job, json_object *object)
{
    bool suspended = job->spec.policy.suspend;
    bool from_start = suspended && job->generation == 1 && job->request.has_kueue_label;
    bool is_marked = annotation_of(object, HANDSHAKE_KEY) != NULL;
    /* Only a replacement of the whole object takes the mark away. */
    bool was_replaced = job->is_marked && !is_marked && job->suspension == SUSPENSION_NONE;
    bool was_paused =
        job->suspension == SUSPENSION_PAUSE || job_status_holds(&job->status, JOB_SUSPENDED);

    job->handshake |= from_start || is_marked;
    job->is_marked = is_marked;
    if (!suspended)
        job->suspension = SUSPENSION_NONE;
    else if (from_start || was_replaced || job->suspension == SUSPENSION_HELD ||
             job->generation == job->record.held_generation)
        hold(job);
    else if (!job->handshake || was_paused || job->controller->options.shadow)
        job->suspension = SUSPENSION_PAUSE;
    else
        job->suspension = SUSPENSION_UNCLEAR;
}

/* The watch leaves out managedFields, and so does kube_reply_json(). */
static void job_fetched(void *context, struct kube_reply *reply)
{
    struct job *job = context;

    if (job->suspension != SUSPENSION_ASKED)
        return;

    json_object *object = reply->ok ? json_parse(reply->text, reply->len, NULL) : NULL;

    job->suspension = SUSPENSION_UNCLEAR;
    if (json_int(object, "metadata.generation", -1) != job->generation)
        retry_later(job, &job->save_retry);
    else if (field_is_from_manifest(object, job_suspend_path(&job->spec)))
        hold(job);
    else
        job->suspension = SUSPENSION_PAUSE;
    json_free(object);
    job->gang_current = false;
    job_wake(job);
}

void job_clarify_suspension(struct job *job)
{
    const struct job_spec *spec = &job->spec;

    if (job->suspension != SUSPENSION_UNCLEAR || !timer_await(&job->timer, job->save_retry.at))
        return;
    job->suspension = SUSPENSION_ASKED;
    kube_send(job->controller->link.client,
              &(struct kube_request){.done = job_fetched, .context = job, .owner = &job->calls},
              "/apis/%s/namespaces/%s/%s/%s", spec->api_version, spec->namespace,
              spec->kind->plural, spec->name);
}
