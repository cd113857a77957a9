#include "fleet/writes.h"

#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "fleet/gated_job.h"
#include "fleet/manifest.h"
#include "fleet/names.h"
#include "fleet/objects.h"
#include "net/backoff.h"

#define RETRY_FIRST_MS 50
#define RETRY_MOST_MS (10 * SECOND_MS)
#define WATCH_LAG_MS 100 /* for a write to a member to show in its view */
#define REFUSAL_MS (10 * SECOND_MS)

void send_for_job(struct kube_client *client, const struct kube_request *request,
                  const struct kind *kind, json_object *object, const char *subresource)
{
    struct object_ref ref = object_ref_of(object);
    char *path = kind_path(kind, kind->versions[0], ref.namespace, ref.name);

    kube_send(client, request, "%s%s", path, subresource);
    free(path);
}

json_object *deletion_of(json_object *object, bool unchanged)
{
    return JSON_OF("propagationPolicy", "Background", "preconditions.uid",
                   json_text(object, "metadata.uid"), "preconditions.resourceVersion",
                   unchanged ? json_text(object, "metadata.resourceVersion") : NULL);
}

static int64_t now_of(const struct hub_job *job)
{
    return loop_now(job->fleet->loop);
}

static void retry_later(struct hub_job *job)
{
    job->retry_at = now_of(job) + backoff_delay(job->failures++, RETRY_FIRST_MS, RETRY_MOST_MS);
    hub_job_wake(job);
}

static void take_failure(struct hub_job *job, const struct kube_reply *reply)
{
    /* The first refusals may only mean that the object has just been edited or deleted. */
    if (job->failures == 4 && !kube_reply_is_transient(reply)) {
        log_warn("cannot write %s: %s", job->key, reply->message);
        hub_job_event(job, true, "WriteRefused", "%s refuses a change: %s",
                      job->calls_member ? job->record.member : "The hub", reply->message);
    }
    retry_later(job);
}

static void on_hub_reply(void *context, struct kube_reply *reply)
{
    struct hub_job *job = context;
    json_object *object = reply->ok ? kube_reply_json(reply) : NULL;

    if (!object) {
        take_failure(job, reply);
        return;
    }
    job->failures = 0;
    hub_job_take(job, object);
}

/* Until the watch shows the outcome, the step would only be repeated. */
static void on_awaited_reply(void *context, struct kube_reply *reply)
{
    struct hub_job *job = context;

    if (!reply->ok) {
        take_failure(job, reply);
        return;
    }
    job->failures = 0;
    job->retry_at = now_of(job) + WATCH_LAG_MS;
    hub_job_wake(job);
}

static struct kube_request request_of(struct hub_job *job, enum kube_method method,
                                      json_object *body, kube_callback *done)
{
    return (struct kube_request){
        .method = method, .body = body, .done = done, .context = job, .owner = &job->calls};
}

static void send_to_hub(struct hub_job *job, struct kube_request request, const char *subresource)
{
    struct object_ref ref = object_ref_of(job->object);

    job->calls_member = false;
    kube_send(job->fleet->hub, &request, "/apis/%s/namespaces/%s/%s/%s%s",
              kind_version_of(job->spec.kind, job->object), ref.namespace, job->spec.kind->plural,
              ref.name, subresource);
}

static void send_to_member(struct hub_job *job, const struct fleet_member *member,
                           struct kube_request request)
{
    job->calls_member = true;
    send_for_job(member->writer, &request, job->spec.kind, job->object, "");
}

void write_record(struct hub_job *job, const struct dispatch_record *record)
{
    json_object *patch = patch_for(job->object);
    struct dispatch_record whole = *record;

    whole.after_met = job->after.met;

    char *text = dispatch_record_text(&whole, job->spec.uid, job->prices);

    patch_annotate(patch, DISPATCH_KEY, text);
    patch_annotate(patch, PLACEMENT_KEY, record->member[0] ? record->member : NULL);
    if (!object_is_deleting(job->object))
        patch_guard(patch, job->object, record->member[0]);
    send_to_hub(job, request_of(job, KUBE_MERGE_PATCH, patch, on_hub_reply), "");
    free(text);
}

static void on_status_reply(void *context, struct kube_reply *reply)
{
    struct hub_job *job = context;

    if (!reply->ok)
        job->status_mark = 0;
    on_hub_reply(job, reply);
}

bool write_status(struct hub_job *job, json_object *status)
{
    uint64_t mark = json_fingerprint(0, status);

    if (mark == job->status_mark) {
        json_free(status);
        return false;
    }

    json_object *patch = json_object_new_array();
    struct kube_request request = request_of(job, KUBE_JSON_PATCH, patch, on_status_reply);

    job->status_mark = mark;
    job->status_at = now_of(job);
    request.priority = KUBE_PRIORITY_STATUS;
    patch_add_step(patch, "test", "/metadata/uid", json_object_new_string(job->spec.uid));
    patch_add_step(patch, status ? "add" : "remove", "/status", status);
    send_to_hub(job, request, "/status");
    return true;
}

void write_job_unguarded(struct hub_job *job)
{
    json_object *patch = patch_guard(patch_for(job->object), job->object, false);

    send_to_hub(job, request_of(job, KUBE_MERGE_PATCH, patch, on_awaited_reply), "");
}

void write_job_resumed(struct hub_job *job)
{
    json_object *patch = patch_for(job->object);
    const struct kind *kind = job->spec.kind;

    json_set_flag(patch, kind->recipe ? job_suspend_path(&job->spec) : kind->suspend_path, false);
    send_to_hub(job, request_of(job, KUBE_MERGE_PATCH, patch, on_hub_reply), "");
}

void write_job_deletion(struct hub_job *job)
{
    send_to_hub(
        job, request_of(job, KUBE_DELETE, deletion_of(job->object, false), on_awaited_reply), "");
}

static void add_origin(json_object *object, const struct hub_job *job, const char *digest)
{
    struct origin origin = {.ticket = job->record.ticket};

    SET_FIELD(origin.hub, job->fleet->id);
    SET_FIELD(origin.uid, job->spec.uid);
    SET_FIELD(origin.digest, digest);

    char *text = origin_text(&origin, job->spec.namespace, job->spec.name);

    patch_annotate(object, ORIGIN_KEY, text);
    free(text);
}

/* The caller frees it. */
static json_object *manifest_of(const struct hub_job *job)
{
    json_object *manifest = json_parse(job->manifest, strlen(job->manifest), NULL);

    add_origin(manifest, job, job->digest);
    return manifest;
}

void shun_member(struct hub_job *job, int64_t ms, const char *format, ...)
{
    struct shun *shun = xcalloc(1, sizeof(*shun));

    DECLARE_FORMATTED(why, format);
    shun->until = now_of(job) + ms;
    error_set(&shun->why, "%s", why);
    free(strmap_remove(&job->shuns, job->record.member));
    strmap_put(&job->shuns, job->record.member, shun);
    free(why);
}

static void note_copy(struct hub_job *job, json_object *copy)
{
    struct dispatch_record record = job->record;

    SET_FIELD(record.copy, object_ref_of(copy).uid);
    job->failures = 0;
    write_record(job, &record);
}

static void on_created(void *context, struct kube_reply *reply)
{
    struct hub_job *job = context;

    if (reply->ok && kube_reply_json(reply)) {
        note_copy(job, kube_reply_json(reply));
        return;
    }
    if (reply->status == 409) {
        job->name_taken = true;
    } else if (reply->ok || kube_reply_is_transient(reply)) {
        job->unsure_at = now_of(job);
    } else {
        job->refused = true;
        shun_member(job, REFUSAL_MS, "It refused the job: %s", reply->message);
    }
    retry_later(job);
}

void write_copy(struct hub_job *job, const struct fleet_member *member)
{
    const struct job_spec *spec = &job->spec;
    json_object *copy = manifest_of(job);
    struct kube_request request = request_of(job, KUBE_POST, copy, on_created);

    json_set_text(copy, "metadata.name", spec->name);
    patch_guard(copy, NULL, true);
    job->calls_member = true;
    job->sent_at = now_of(job);
    job->refused = job->copy_gone = false;
    kube_send(member->writer, &request, "/apis/%s/namespaces/%s/%s", spec->kind->versions[0],
              spec->namespace, spec->kind->plural);
}

/* For a copy whose annotation someone has removed. */
static void mark_copy(struct hub_job *job, const struct fleet_member *member, json_object *copy)
{
    json_object *patch = patch_for(copy);

    add_origin(patch, job, "");
    send_to_member(job, member, request_of(job, KUBE_MERGE_PATCH, patch, on_awaited_reply));
}

static void await_watch(struct hub_job *job, struct fleet_member *member)
{
    if (!job->unseen_since)
        job->unseen_since = now_of(job);
    if (now_of(job) > job->unseen_since + job->fleet->options.member_timeout) {
        member->view_is_stale = true;
        job->unseen_since = 0;
    }
    retry_later(job);
}

static void on_looked_up(void *context, struct kube_reply *reply)
{
    struct hub_job *job = context;
    json_object *found = reply->ok ? kube_reply_json(reply) : NULL;
    const char *uid = object_ref_of(found).uid;
    struct fleet_member *member = hub_job_member(job);
    struct origin origin;

    if (!member || (!found && reply->status != 404)) {
        take_failure(job, reply);
        return;
    }

    bool is_marked =
        origin_read(&origin, found) && origin_matches(&origin, uid, job->spec.uid, &job->record);
    bool is_ours = is_marked || (found && text_equal(uid, job->record.copy));

    job->name_taken = found && !is_ours;
    job->copy_gone = !is_ours;
    if (is_ours && !job->record.copy[0])
        note_copy(job, found);
    else if (is_marked)
        await_watch(job, member);
    else if (is_ours)
        mark_copy(job, member, found);
    else
        hub_job_wake(job);
}

void look_for_copy(struct hub_job *job, const struct fleet_member *member)
{
    send_to_member(job, member, request_of(job, KUBE_GET, NULL, on_looked_up));
}

void write_copy_edit(struct hub_job *job, const struct fleet_member *member,
                     const struct copy *copy)
{
    static const char *const parts[][2] = {
        {"/spec", "spec"},
        {"/metadata/labels", "metadata.labels"},
        {"/metadata/annotations", "metadata.annotations"},
    };
    json_object *manifest = manifest_of(job);
    json_object *patch = json_object_new_array();

    JSON_EACH_KEY (each, json_map(copy->object, "metadata.annotations")) {
        if (annotation_is_members(each.key))
            patch_annotate(manifest, each.key, json_text(each.value, ""));
    }
    if (!copy->kind->recipe)
        gated_job_carry_over(copy->kind, manifest, copy->object);
    patch_add_step(patch, "test", "/metadata/resourceVersion",
                   json_hold(json_at(copy->object, "metadata.resourceVersion")));
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        patch_add_step(patch, "add", parts[i][0],
                       json_hold(json_ensure_map(manifest, parts[i][1])));
    json_free(manifest);
    job->sent_at = now_of(job);
    send_to_member(job, member, request_of(job, KUBE_JSON_PATCH, patch, on_awaited_reply));
}

void write_copy_unguarded(struct hub_job *job, const struct fleet_member *member,
                          const struct copy *copy)
{
    json_object *patch = patch_guard(patch_for(copy->object), copy->object, false);

    send_to_member(job, member, request_of(job, KUBE_MERGE_PATCH, patch, on_awaited_reply));
}

void write_copy_deletion(struct hub_job *job, const struct fleet_member *member,
                         const struct copy *copy, bool unchanged)
{
    send_to_member(
        job, member,
        request_of(job, KUBE_DELETE, deletion_of(copy->object, unchanged), on_awaited_reply));
}
