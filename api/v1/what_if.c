/* what_if.c - whether a pasted manifest would start, if the caller submitted it now.
 *
 * The job is really submitted, as a dry run with the caller's own token. So the API server's
 * checks, defaults and webhooks all have their say, and only then are its pods dry-run. Reading
 * YAML and planning can each take long, so both are done in a snapshot. */
#include <inttypes.h>

#include "api/document.h"
#include "api/manifest.h"
#include "api/outlook.h"
#include "api/sight.h"
#include "api/v1/v1.h"
#include "base/error.h"
#include "base/text.h"
#include "kinds/kubeflow/spec.h"
#include "kinds/table.h"
#include "launch/proposal.h"
#include "net/timestamp.h"
#include "webhook/review.h"
#include "webhook/spelling.h"
#include "workload/gathering.h"
#include "workload/replication.h"
#include "workload/scope.h"

/* As the API server has it. */
#define JOB_BYTES_MAX ((size_t)3 << 20)

struct question {
    json_object *job; /* as it was written, and then as the API server would store it */
    const struct kind *kind;
    struct names warnings;

    struct kube_client *as_caller;
    struct error refusal; /* of the dry run, or "" */
    bool is_unanswered;   /* that is the server's trouble, and says nothing of the job */
    bool name_is_taken;

    struct proposal *proposal;
};

static const char *namespace_of(const struct question *question)
{
    return json_text(question->job, "metadata.namespace");
}

static int try_proposal(struct call *call)
{
    struct question *question = call->data;

    if (proposal_is_of_one_pod(question->proposal))
        names_add(&question->warnings, "it names no queue, so its pods are queued one by one, and "
                                       "this is the answer for the first");
    write_outlook(call, proposal_gang(question->proposal), &question->warnings);
    return 200;
}

/* A misspelt key may be the cause, as when it was meant to name the queue. */
static void refuse(struct call *call, const char *why)
{
    const struct names *warnings = &((struct question *)call->data)->warnings;

    call_fail(call, 422, "%s%s%s", why, warnings->len ? ". Also, " : "",
              warnings->len ? warnings->items[0] : "");
}

static void on_shapes(void *context)
{
    struct call *call = context;
    struct error err;

    if (proposal_check(((struct question *)call->data)->proposal, &err))
        snapshot_run(call, try_proposal, call_reply);
    else
        refuse(call, err.text);
}

/* What the API server does to a new object. Only the webhook may say whose it is. */
static void make_new(struct api *api, json_object *job)
{
    json_remove(job, "status");
    json_remove(job, "metadata.deletionTimestamp");
    json_remove(job, "metadata.annotations." STAMP_USER_KEY);
    json_set_textf(job, "metadata.uid", "what-if-%" PRIu64, ++api->proposals);
    json_set_int(job, "metadata.generation", 1);
    json_set_text(job, "metadata.creationTimestamp", timestamp_format(loop_now(api->loop)).text);
}

/* And what the webhook does to it, for an object that has had no dry run of its own. */
static bool rehearse(struct call *call, json_object *object, struct error *err)
{
    make_new(call->api, object);
    return !call->api->webhook ||
           review_rehearse(call->api->webhook, kind_of(object), object, call->user, err);
}

static bool rehearse_sources(struct call *call, json_object *job, struct error *err)
{
    JSON_EACH (source, kind_of(job)->gathering ? json_array(job, SOURCES_KEY) : NULL) {
        json_object *manifest = json_map(source.value, "manifest");

        json_set_text(manifest, "metadata.namespace", json_text(job, "metadata.namespace"));
        if (!rehearse(call, manifest, err))
            return false;
    }
    return true;
}

static bool is_for_muster(const struct api *api, const struct question *question, struct error *err)
{
    const char *manager = question->kind->recipe ? job_other_manager(question->job) : NULL;

    if (!scope_manages(api->link.scope, namespace_of(question)))
        return error_set(err,
                         "muster does not manage the namespace %s, and would leave the job alone",
                         namespace_of(question));
    return !manager ||
           error_set(err, "its managedBy names %s, so muster would leave the job alone", manager);
}

static void propose(struct call *call)
{
    struct api *api = call->api;
    struct question *question = call->data;
    struct error err;

    if (is_for_muster(api, question, &err) &&
        (!question->name_is_taken || rehearse(call, question->job, &err)) &&
        rehearse_sources(call, question->job, &err))
        question->proposal = proposal_create(api->launcher, question->kind, question->job, &err);
    if (question->proposal)
        proposal_when_answered(question->proposal, on_shapes, call);
    else
        refuse(call, err.text);
}

static void pass_on_refusal(struct call *call)
{
    const struct question *question = call->data;

    if (question->is_unanswered)
        call_fail(call, 502, "%s", question->refusal.text);
    else
        refuse(call, question->refusal.text);
}

static void take_stored(struct question *question, json_object *stored)
{
    if (question->kind->gathering)
        json_set(stored, SOURCES_KEY, json_hold(json_array(question->job, SOURCES_KEY)));
    json_free(question->job);
    question->job = json_hold(stored);
}

/* The name is the last thing that the API server checks, so it has no other objection. */
static void note_taken_name(struct question *question, const struct kube_reply *reply)
{
    struct error text;

    error_set(&text, "%s, so this is the answer for one more like it, under another name",
              reply->message);
    names_add(&question->warnings, text.text);
    question->name_is_taken = true;
}

/* The call goes on in a later turn, since its end would destroy the client that calls this. */
static void on_submitted(void *context, struct kube_reply *reply)
{
    struct call *call = context;
    struct question *question = call->data;

    if (reply->ok && kube_reply_json(reply)) {
        take_stored(question, kube_reply_json(reply));
    } else if (text_equal(reply->reason, "AlreadyExists")) {
        note_taken_name(question, reply);
    } else {
        question->is_unanswered = reply->ok || kube_reply_is_transient(reply);
        error_set(&question->refusal, "the Kubernetes API server %s it: %s",
                  question->is_unanswered ? "could not check" : "would refuse", reply->message);
    }
    call_continue(call, question->refusal.text[0] ? pass_on_refusal : propose);
}

/* As kubectl does, which drops a version and refuses unknown fields. */
static void submit_dry(struct call *call)
{
    struct question *question = call->data;
    const struct kind *kind = question->kind;
    char *path =
        kind_path(kind, kind_version_of(kind, question->job), namespace_of(question), NULL);
    const struct kube_request request = {.method = KUBE_POST,
                                         .body = json_copy(question->job),
                                         .dry_run = true,
                                         .once = true,
                                         .done = on_submitted,
                                         .context = call,
                                         .owner = &call->requests};

    json_remove(request.body, SOURCES_KEY);
    json_remove(request.body, "metadata.resourceVersion");
    question->as_caller = kube_client_with_token(call->api->client, call_token(call));
    kube_send(question->as_caller, &request, "%s?fieldValidation=Strict", path);
    free(path);
}

static void check_sight(struct call *call)
{
    sight_review(call, namespace_of(call->data), submit_dry);
}

static void question_destroy(void *data)
{
    struct question *question = data;

    proposal_destroy(question->proposal);
    kube_client_destroy(question->as_caller);
    names_clear(&question->warnings);
    json_free(question->job);
    free(question);
}

static void check_rights(struct call *call)
{
    struct question question = {.job = json_parse(call->out.text.data, call->out.text.len, NULL)};
    const struct kind *kind = kind_of(question.job);

    if (!kind) {
        call_fail(call, 422, "the job cannot be written as JSON");
        return;
    }

    const struct right right = {
        .verb = "create",
        .api_version = kind->versions[0],
        .resource = kind->plural,
        .namespace = json_text(question.job, "metadata.namespace"),
    };

    question.kind = kind;
    spelling_check(question.job, NULL, &question.warnings);
    buffer_truncate(&call->out.text, 0);
    call->data = xmemdup(&question, sizeof(question));
    call->release = question_destroy;
    review_rights(call, &right, 1, false, check_sight);
}

static const struct kind *reader_of(const struct kind *kind)
{
    if (kind->gathering)
        return kind->gathering->as_job;
    return kind->replication ? kind->replication->as_job : kind;
}

/* Writes the job as JSON, if it is valid and has a namespace that is safe in a URL. */
static bool write_job(struct call *call, json_object *job, struct error *err)
{
    const char *namespace = json_text(job, "metadata.namespace");
    struct outline outline;
    bool valid = outline_read(&outline, reader_of(kind_of(job)), job, err);

    outline_clear(&outline);
    if (namespace[strspn(namespace, "abcdefghijklmnopqrstuvwxyz0123456789-")] != '\0')
        return error_set(err, "metadata.namespace: \"%s\" is not a namespace's name", namespace);
    buffer_puts(&call->out.text, json_dump(job, NULL));
    return valid &&
           (call->out.text.len <= JOB_BYTES_MAX ||
            error_set(err, "the job is larger than the limit of %zu bytes", JOB_BYTES_MAX));
}

static int read_manifest(struct call *call)
{
    struct error err;
    size_t len;
    const char *body = http_body(call->exchange, &len);
    json_object *documents = documents_parse(body, len, &err);
    const char *namespace = call_query(call, "namespace");
    json_object *job =
        documents ? manifest_find_job(documents, namespace ? namespace : "default", &err) : NULL;
    bool ok = job && write_job(call, job, &err);

    json_free(documents);
    return ok ? 200 : snapshot_fail(call, 422, "%s", err.text);
}

void post_what_if(struct call *call)
{
    snapshot_run(call, read_manifest, check_rights);
}
