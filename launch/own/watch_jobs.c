/* watch_jobs.c - follows the jobs of every kind, and takes in what their owners change. */
#include "base/atom.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "kinds/table.h"
#include "kube/decode/checkpoint.h"
#include "kube/decode/decode.h"
#include "kube/mirror/mirror.h"
#include "launch/own/lifecycle.h"
#include "launch/own/save.h"
#include "launch/own/shadow.h"
#include "launch/own/suspension.h"
#include "launch/own/turns.h"
#include "launch/own/watches.h"
#include "net/timestamp.h"
#include "workload/last_valid.h"

static uint64_t fingerprint_of(json_object *object)
{
    uint64_t hash = json_fingerprint((uint64_t)json_int(object, "metadata.generation", 0),
                                     json_at(object, "metadata.labels"));

    hash = json_fingerprint(hash, json_at(object, "apiVersion"));
    JSON_EACH_KEY (each, json_map(object, "metadata.annotations")) {
        if (!text_equal(each.key, RECORD_KEY) && !text_equal(each.key, CHECKPOINTED_AT_KEY))
            hash = json_fingerprint(hash, each.value);
    }
    return hash;
}

static int64_t time_created(const struct job *job, json_object *object)
{
    struct arrivals *arrivals = &job->controller->shared->arrivals;
    int64_t created_at = timestamp_parse(json_text(object, "metadata.creationTimestamp"), 0);

    if (job->record.queued_at || job->status.conditions.len > 0)
        return arrivals_recall(arrivals, created_at, job->record.queued_at);
    if (job->controller->shared->is_loading)
        return arrivals_add_missed(arrivals, created_at);
    return arrivals_add(arrivals, created_at);
}

/* From here on muster's own copies of the status and the record are the latest. */
static void take_over(struct job *job, const struct kind *kind, json_object *object)
{
    struct object_ref ref = object_ref_of(object);
    struct error err = {0};

    job_status_read(&job->status, kind, object);
    job->end = job_status_is_finished(&job->status) ? END_FOUND_STORED : END_UNSTORED;
    if (!job_record_read(&job->record, object, &err))
        log_warn("%s %s/%s: %s; ignoring it", kind->name, ref.namespace, ref.name, err.text);

    const struct condition *suspended = job_status_find(&job->status, JOB_SUSPENDED);
    job->created_at = time_created(job, object);
    job->queued_at = MAX(job->created_at, job->record.queued_at);
    if (suspended && !suspended->holds)
        job->queued_at = MAX(job->queued_at, suspended->changed_at);
}

static bool failed_validation(const struct job *job)
{
    const struct condition *failed = job_status_find(&job->status, JOB_FAILED);

    return failed && text_ends_with(failed->reason, FAILED_VALIDATION);
}

/* Leaves the job as it was if the object is invalid, unless `anyway`. */
static bool take_spec(struct job *job, const struct kind *kind, json_object *object, bool anyway,
                      struct error *err)
{
    struct job_spec spec = {0};
    struct job_request request = {0};
    bool valid = job_read(&spec, &request, kind, object, err) &&
                 job_build_check(&spec, &job->controller->options.build, err);

    job_spec_clear(valid || anyway ? &job->spec : &spec);
    job_request_clear(valid || anyway ? &job->request : &request);
    if (!valid && !anyway)
        return false;
    job->spec = spec;
    job->request = request;
    job->generation = json_int(object, "metadata.generation", 0);
    job->shapes_current = job->gang_current = false;
    for (int role = 0; role < JOB_MAX_ROLES; role++) {
        if (!valid || spec.roles[role].count == 0)
            shape_use_release(&job->shapes[role]);
    }
    if (job->run)
        job->run->extras_current = false;
    atom_release(job->settings);
    job->settings = valid ? job_settings_text(object) : NULL;
    return valid;
}

/* With no valid version to go by, the job's pods run on and stay charged, and nothing else is done.
 */
static void freeze(struct job *job, const struct kind *kind, json_object *object)
{
    take_spec(job, kind, object, true, NULL);
    atom_replace(&job->spec.text, NULL);
    job_request_clear(&job->request);
    job_request_read_plain(&job->request, object, NULL, NULL);
}

static void ignore_edit(struct job *job, const struct kind *kind, json_object *object,
                        const char *why)
{
    if (job->settings && !job->record.last_valid) {
        job->record.last_valid = last_valid_text(job->settings, job->spec.text);
        job_save_record(job);
    } else if (!job->settings && job->record.last_valid) {
        json_object *valid = last_valid_restore(object, job->record.last_valid);

        take_spec(job, kind, valid, false, NULL);
        json_free(valid);
    }
    if (!job->settings)
        freeze(job, kind, object);
    job_event(job, true, "+" FAILED_VALIDATION, "The edit is ignored: %s", why);
}

/* Whether the record has another version of the job than the one that has just been read. */
static bool has_outdated_version(const struct job *job, bool is_edit)
{
    if (is_edit)
        return job->record.last_valid || job->record.ready_at;
    if (!job->record.last_valid || !job->settings)
        return false;

    const char *current = last_valid_text(job->settings, job->spec.text);
    bool differs = current != job->record.last_valid;

    atom_release(current);
    return differs;
}

static void take_edit(struct job *job, const struct kind *kind, json_object *object)
{
    bool is_edit = job->spec.kind != NULL;
    int64_t generation = job->generation;
    bool goes_on = !job_status_is_finished(&job->status) &&
                   (job_status_holds(&job->status, JOB_ADMITTED) || job->record.last_valid);
    struct error err = {0};
    bool valid = take_spec(job, kind, object, !goes_on, &err);

    if (!valid && goes_on) {
        ignore_edit(job, kind, object, err.text);
        return;
    }
    /* A role that has shrunk may grow again before the next restart. */
    if (has_outdated_version(job, is_edit) ||
        (is_edit && job->record.gang.running && generation != job->generation &&
         !job->spec.policy.suspend && job->suspension == SUSPENSION_NONE))
        job_save_record(job);
    atom_replace(&job->record.last_valid, NULL);
    /* Upstream refuses an invalid job outright, so its owner expects to fix it and apply again. */
    if (is_edit && failed_validation(job)) {
        job_status_clear(&job->status);
        sched_drop_gang(driver_change(job->controller->link.driver), job->uid);
        job->setbacks = 0;
        job->record.ended_at = 0;
        job->end = END_UNSTORED;
    }
    if (valid)
        job_note_suspension(job, object);
    else
        job_fail(job, FAILED_VALIDATION, "%s", err.text);
}

/* Replacing the whole object takes its annotations away, where nothing guards them. */
static void keep_record(struct job *job, json_object *object)
{
    bool has_record = annotation_of(object, RECORD_KEY) != NULL;

    if (job->has_record && !has_record)
        job_save_record(job);
    job->has_record = has_record;
    job->has_annotations = json_map(object, "metadata.annotations") != NULL;
}

/* A report is no edit, so it costs no dry run or write, and counts while an edit is ignored. */
static void take_checkpoint(struct job *job, json_object *object)
{
    int64_t reported = decode_checkpoint(object);

    if (reported == job->request.checkpointed_at)
        return;
    job->request.checkpointed_at = reported;
    job->gang_current = false;
    job_wake(job);
}

/* Its pods are left to the garbage collector, and stay on record until they are gone. */
static void let_go(struct job *job)
{
    if (!job || !job->has_object)
        return;
    job_leave_lane(job);
    sched_drop_gang(driver_change(job->controller->link.driver), job->uid);
    kube_calls_cancel(&job->calls);
    if (job->run)
        kube_calls_cancel(&job->run->creations);
    shape_uses_release(job_shapes(job));
    class_check_clear(&job->class_check);
    STRMAP_EACH (each, &job->pods) {
        if (((struct job_pod *)each.value)->gone)
            job_forget_pod(job, each.value);
    }
    STRMAP_EACH (each, &job->services) {
        if (!((struct job_service *)each.value)->uid)
            job_forget_service(job, each.key);
    }
    job_status_clear(&job->status);
    job_record_clear(&job->record);
    job->has_object = job->has_record = job->is_recalled = false;
    job->fingerprint = 0;
    job->setbacks = 0;
    job->saving = SAVING_NOTHING;
    job_wake(job);
}

/* Gated launch charges its pods, and must be shown any that were taken for members. */
static void note_foreign(struct job_controller *controller, const char *uid)
{
    struct job *job = job_find_or_add(controller, uid);

    if (!job->is_foreign && strmap_len(&job->pods) > 0)
        mirror_replay_pods(controller->link.mirror);
    job->is_foreign = job->is_listed = true;
}

/* Only a CRD without upstream's validation lets managedBy change. */
static void note_own(struct job_controller *controller, struct job *job)
{
    job->is_foreign = job->is_listed = false;
    job_wake(job);
    if (strmap_len(&job->pods) > 0)
        mirror_replay_pods(controller->link.mirror);
}

static void job_changed(void *context, const struct kind *kind, json_object *object)
{
    struct job_controller *controller = context;
    const char *uid = object_ref_of(object).uid;
    struct job *job = strmap_get(&controller->jobs, uid);

    if (job_other_manager(object) && !controller->options.shadow)
        note_foreign(controller, uid);
    else if (job && job->is_foreign)
        note_own(controller, job);
    if (!scope_manages(controller->link.scope, object_ref_of(object).namespace) ||
        object_is_deleting(object) || job_other_manager(object)) {
        let_go(job);
        return;
    }

    uint64_t fingerprint = fingerprint_of(object);
    job = job_find_or_add(controller, uid);
    if (!job->has_object)
        take_over(job, kind, object);
    job->has_object = true;
    keep_record(job, object);
    if (controller->options.shadow)
        shadow_take_status(job, kind, object);
    if (fingerprint != job->fingerprint) {
        job->fingerprint = fingerprint;
        take_edit(job, kind, object);
        job_wake(job);
    }
    take_checkpoint(job, object);
}

static void job_deleted(void *context, const struct kind *kind, const struct object_ref *ref)
{
    struct job_controller *controller = context;
    struct job *job = strmap_get(&controller->jobs, ref->uid);

    (void)kind;
    let_go(job);
    if (job && job->is_listed) {
        job->is_listed = false;
        job_wake(job);
    }
}

void job_watches_start(struct job_controller *controller)
{
    const struct workload_listener listener = {job_changed, job_deleted, controller};

    KINDS_EACH (kind) {
        if (scope_mode(controller->link.scope, kind) == KIND_MANAGED)
            workload_watch_follow(controller->shared->watch, kind, &listener);
    }
}
