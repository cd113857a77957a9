/* hub_job.c - follows the jobs on the hub, and says when each is looked at. */
#include <inttypes.h>
#include <stdio.h>

#include "base/atom.h"
#include "base/text.h"
#include "fleet/after.h"
#include "fleet/dispatch.h"
#include "fleet/gated_job.h"
#include "fleet/intake.h"
#include "fleet/manifest.h"
#include "fleet/names.h"
#include "fleet/objects.h"
#include "fleet/prices.h"
#include "fleet/quota.h"
#include "fleet/view.h"
#include "kinds/table.h"
#include "kube/decode/decode.h"
#include "kube/decode/selector_text.h"
#include "kube/recorder.h"
#include "net/timestamp.h"
#include "workload/place.h"

#define JOBS_PER_TURN 256
#define SELECTOR_BYTES_MAX 4096

struct job_key job_key(const struct kind *kind, const char *namespace, const char *name)
{
    struct job_key key;

    snprintf(key.text, sizeof(key.text), "%s/%s/%s/%s", kind->group, kind->name, namespace, name);
    return key;
}

void follow_dispatched_kinds(struct workload_watch *watch, const struct workload_listener *listener)
{
    KINDS_EACH (kind) {
        if (kind_is_dispatched(kind))
            workload_watch_follow(watch, kind, listener);
    }
}

void hub_job_wake(struct hub_job *job)
{
    list_append(&job->fleet->awake, &job->awake);
    task_schedule(&job->fleet->task);
}

static void on_timer(void *job)
{
    hub_job_wake(job);
}

static void step_awake_jobs(void *context)
{
    struct fleet *fleet = context;

    if (!fleet->loaded_at)
        return;
    for (size_t left = MIN(fleet->awake.len, JOBS_PER_TURN); left > 0; left--) {
        struct hub_job *job = LIST_ITEM(fleet->awake.first, struct hub_job, awake);

        list_remove(&job->awake);
        hub_job_step(job);
    }
    fleet->has_counted |= fleet->awake.len == 0;
    if (fleet->awake.len > 0)
        task_schedule(&fleet->task);
}

void hub_jobs_member_changed(struct fleet *fleet, const char *name)
{
    STRMAP_EACH (each, &fleet->jobs) {
        struct hub_job *job = each.value;

        if (!text_equal(job->record.member, name))
            continue;
        if (job->calls_member && kube_calls_pending(&job->calls) > 0) {
            kube_calls_cancel(&job->calls);
            job->unsure_at = loop_now(fleet->loop);
        }
        job->retry_at = job->failures = 0;
        hub_job_wake(job);
    }
}

bool hub_job_is_placed(const struct hub_job *job)
{
    return job->record.member[0];
}

bool hub_job_is_finished(const struct hub_job *job)
{
    return job->end.is_over;
}

struct fleet_member *hub_job_member(const struct hub_job *job)
{
    struct fleet_member *member = strmap_get(&job->fleet->members, job->record.member);

    if (member && member->health == MEMBER_READY && text_equal(member->id, job->record.cluster))
        return member;
    return NULL;
}

void hub_job_event(const struct hub_job *job, bool warning, const char *reason, const char *format,
                   ...)
{
    const struct event event = {
        .api_version = job->spec.api_version,
        .kind = job->spec.kind->name,
        .object = object_ref_of(job->object),
        .warning = warning,
        .reason = reason,
    };

    DECLARE_FORMATTED(message, format);
    recorder_emit(job->fleet->recorder, &event, "%s", message);
    free(message);
}

static bool read_selector(struct selector *selector, json_object *object, struct error *err)
{
    const char *text = annotation_of(object, SELECTOR_KEY);

    if (!text)
        return true;

    bool ok = strlen(text) <= SELECTOR_BYTES_MAX ||
              error_set(err, "is longer than %d bytes", SELECTOR_BYTES_MAX);
    json_object *parsed = ok ? selector_from_text(text, err) : NULL;

    ok = parsed && decode_label_selector(parsed, selector, err);
    json_free(parsed);
    return ok || error_wrap(err, "metadata.annotations." SELECTOR_KEY);
}

/* An edit that is not valid leaves the last valid version in force. */
static void take_edit(struct hub_job *job, const struct kind *kind, json_object *object,
                      json_object *manifest)
{
    struct job_spec spec = {0};
    struct job_request request = {0};
    struct selector selector = {0};
    struct error err;
    int32_t replicas = 0;
    bool valid =
        (kind->recipe ? job_read(&spec, &request, kind, object, &err)
                      : gated_job_read(&spec, &request, &replicas, kind, object, manifest, &err)) &&
        read_selector(&selector, object, &err);

    free(job->invalid);
    job->invalid = valid ? NULL : xstrdup(err.text);
    job->kueue_handshake = valid && spec.policy.suspend && request.has_kueue_label &&
                           json_int(object, "metadata.generation", 0) == 1;
    job_request_clear(&request);
    if (!valid && job->manifest) {
        job_spec_clear(&spec);
        selector_clear(&selector);
        return;
    }
    job_spec_clear(&job->spec);
    selector_clear(&job->selector);
    job->spec = spec;
    if (!kind->part.kind)
        job->replicas = kind->recipe ? job_member_count(&spec) : replicas;
    job->selector = selector;
    if (valid) {
        atom_replace(&job->manifest, json_dump(manifest, NULL));
        snprintf(job->digest, sizeof(job->digest), "%016" PRIx64, job->fingerprint);
    }
}

void hub_job_forget_prices(struct hub_job *job)
{
    json_free(job->prices);
    job->prices = NULL;
    job->prices_unsaved = false;
}

/* A user who lowers the recorded prices gains nothing. */
static void take_prices(struct hub_job *job, json_object *object)
{
    json_object *stored = dispatch_record_prices(object);

    if (stored && !job->prices)
        job->prices = json_object_new_object();
    prices_raise(job->prices, stored);
    job->prices_unsaved = !json_object_equal(job->prices, stored);
    json_free(stored);
}

static void take_record(struct hub_job *job, json_object *object)
{
    struct dispatch_record record;

    /* As `kubectl replace` leaves it. The hub itself never removes a record. */
    job->record_lost = !dispatch_record_read(&record, object) && job->record.ticket > 0;
    if (job->record_lost || record.ticket < job->record.ticket) {
        job->record_lost = true;
        return;
    }
    if (record.ticket != job->record.ticket || !record.member[0]) {
        job->copy_gone = job->refused = job->name_taken = false;
        /* Another hub, or this one before a restart, may have a creation under way. */
        job->unsure_at = record.ticket == job->placing ? 0 : loop_now(job->fleet->loop);
        job->sent_at = 0;
        hub_job_forget_prices(job);
    }
    job->record = record;
    if (record.member[0])
        take_prices(job, object);
}

void hub_job_take(struct hub_job *job, json_object *object)
{
    hub_job_wake(job);
    if (job->object && object_is_older(object, job->object))
        return;

    const struct kind *kind = kind_variant_for(job->listed_kind, object);
    json_object *manifest = manifest_of_job(kind, object);
    uint64_t fingerprint = json_fingerprint(0, manifest);
    json_object *after = json_key(json_map(object, "metadata.annotations"), AFTER_KEY);

    /* It stays on the hub, but an edit of it may make the job valid or invalid. */
    if (after)
        fingerprint = json_fingerprint(fingerprint, after);

    if (!job->object)
        job->status_mark = json_fingerprint(0, json_map(object, "status"));
    json_free(job->object);
    job->object = object_outline(object);
    job->end = job_end_of(kind, object);
    job->place_at = MAX(job->created_at, place_at_of(object));
    if (fingerprint != job->fingerprint) {
        job->fingerprint = fingerprint;
        take_edit(job, kind, object, manifest);
    }
    json_free(manifest);
    take_record(job, object);
    hub_after_take(job);
}

static void hub_job_destroy(struct hub_job *job)
{
    STRMAP_EACH (each, &job->fleet->members) {
        struct member_view *view = ((struct fleet_member *)each.value)->view;
        struct copy *copy = view ? strmap_get(&view->copies, job->key) : NULL;

        if (copy)
            list_append(&view->suspects, &copy->suspect);
        if (view)
            view_drop_guest(view, job->key);
    }
    dispatch_forget(job);
    hub_after_clear(job);
    quota_discharge(job);
    kube_calls_cancel(&job->calls);
    list_remove(&job->awake);
    timer_stop(&job->timer);
    json_free(job->object);
    json_free(job->prices);
    job_spec_clear(&job->spec);
    selector_clear(&job->selector);
    ATOMS_RELEASE(job->manifest, job->said_reason, job->said);
    free(job->invalid);
    strmap_clear(&job->shuns, free);
    strmap_remove(&job->fleet->jobs, job->key);
    free(job);
}

static void on_job_deleted(void *context, const struct kind *kind, const struct object_ref *ref)
{
    struct fleet *fleet = context;
    struct hub_job *job = strmap_get(&fleet->jobs, job_key(kind, ref->namespace, ref->name).text);

    if (job)
        hub_job_destroy(job);
}

static void on_job(void *context, const struct kind *kind, json_object *object)
{
    struct fleet *fleet = context;
    struct object_ref ref = object_ref_of(object);
    struct job_key key = job_key(kind, ref.namespace, ref.name);
    struct hub_job *job = strmap_get(&fleet->jobs, key.text);
    bool is_ours =
        job_is_for_hub(kind, object, fleet->options.dispatch_all) || object_is_guarded(object);

    if (job && (!is_ours || !text_equal(job->spec.uid, ref.uid))) {
        hub_job_destroy(job);
        job = NULL;
    }
    if (!is_ours)
        return;
    if (!job) {
        job = xcalloc(1, sizeof(*job));
        job->fleet = fleet;
        job->key = strmap_put(&fleet->jobs, key.text, job);
        job->listed_kind = kind;
        job->serial = ++fleet->last_serial;
        job->created_at = timestamp_parse(json_text(object, "metadata.creationTimestamp"), 0);
        timer_init(&job->timer, fleet->loop, on_timer, job);
    }
    hub_job_take(job, object);
}

void hub_jobs_start(struct fleet *fleet)
{
    task_init(&fleet->task, fleet->loop, step_awake_jobs, fleet);
    fleet->watch = workload_watch_create(fleet->hub);
    follow_dispatched_kinds(fleet->watch,
                            &(struct workload_listener){on_job, on_job_deleted, fleet});
}

void hub_jobs_stop(struct fleet *fleet)
{
    workload_watch_destroy(fleet->watch);
    STRMAP_EACH (each, &fleet->jobs)
        hub_job_destroy(each.value);
    task_cancel(&fleet->task);
}
