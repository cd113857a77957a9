/* what_if.c - whether a pasted manifest would start, if the caller submitted it now.
 *
 * Reading YAML and planning can each take long, so both are done in a snapshot. In between, the
 * caller's right to create the job is checked, and only then are its pods dry-run. */
#include <inttypes.h>

#include "api/document.h"
#include "api/manifest.h"
#include "api/v1/v1.h"
#include "base/error.h"
#include "base/text.h"
#include "kinds/table.h"
#include "launch/proposal.h"
#include "net/timestamp.h"
#include "webhook/review.h"
#include "workload/gathering.h"
#include "workload/replication.h"

/* As the API server has it. */
#define JOB_BYTES_MAX ((size_t)3 << 20)

struct question {
    json_object *job;
    struct proposal *proposal;
};

static void put_placements(struct writer *out, const struct what_if *result)
{
    begin_list(out, "placements");
    VEC_EACH (placement, &result->placements) {
        begin_map(out, NULL);
        put_text(out, "role", placement->role);
        put_int(out, "index", placement->index);
        put_text(out, "node", placement->node);
        end_map(out);
    }
    end_list(out);
}

static void put_victims(struct writer *out, const struct what_if *result)
{
    begin_list(out, "victims");
    VEC_EACH (victim, &result->victims) {
        begin_map(out, NULL);
        put_text(out, "uid", victim->uid);
        put_text(out, "kind", victim->kind);
        put_text(out, "namespace", victim->namespace);
        put_text(out, "name", victim->name);
        put_text(out, "queue", victim->queue);
        put_nonzero(out, "members", victim->members);
        end_map(out);
    }
    end_list(out);
}

/* Of the claims that it names and that are not yet in `counted`. */
static double shared_worth(const struct pod_claims *claims, struct strmap *counted)
{
    double worth = 0;

    VEC_EACH (claim, &claims->list) {
        if (claim->shared && !strmap_get(counted, claim->shared)) {
            strmap_put(counted, claim->shared, counted);
            worth += (double)claim->least_worth;
        }
    }
    return worth;
}

/* Without a placement, a unit counts as a whole GPU and a claim as the least that it could cost. */
static void put_size(struct writer *out, const struct gang_spec *gang, const struct what_if *result)
{
    int64_t members = 0;
    double gpus = 0;
    struct strmap shared = {0};

    for (const struct role_spec *role = gang->roles; role < gang->roles + gang->role_count;
         role++) {
        members += role->count;
        if (!role->shape)
            continue;
        gpus += (double)role->required *
                (double)(gpu_worth(NULL, &role->shape->request) + shape_claims_worth(role->shape));
        if (role->shape->claims)
            gpus += shared_worth(role->shape->claims, &shared);
    }
    strmap_clear(&shared, NULL);
    put_int(out, "members", members);
    put_number(out, "gpus",
               (result->placements.len ? (double)result->gpus : gpus) / (double)GPU_WHOLE);
}

static void put_message(struct writer *out, const struct what_if *result)
{
    size_t victims = result->victims.len;

    if (result->outlook == OUTLOOK_STARTS)
        put_textf(out, "message", "It would start now, in queue %s.", result->queue);
    else if (result->outlook == OUTLOOK_PREEMPTS)
        put_textf(out, "message", "It would start by preempting %zu job%s. %s", victims,
                  text_plural((int64_t)victims), buffer_text(&result->why));
    else
        put_text(out, "message", buffer_text(&result->why));
}

static int try_proposal(struct call *call)
{
    static const char *const outlooks[] = {
        [OUTLOOK_STARTS] = "Starts", [OUTLOOK_PREEMPTS] = "Preempts", [OUTLOOK_WAITS] = "Waits"};
    const struct question *question = call->data;
    const struct gang_spec *gang = proposal_gang(question->proposal);
    struct writer *out = &call->out;
    struct what_if result;

    sched_what_if(call->api->sched, gang, &result);
    begin_map(out, NULL);
    put_text(out, "kind", gang->kind);
    put_text(out, "namespace", gang->namespace);
    put_text(out, "name", gang->name);
    put_text(out, "queue", result.queue);
    put_text(out, "outlook", outlooks[result.outlook]);
    put_text(out, "reason", result.reason ? reason_name(result.reason) : NULL);
    put_message(out, &result);
    put_size(out, gang, &result);
    put_placements(out, &result);
    put_victims(out, &result);
    end_map(out);
    what_if_clear(&result);
    return 200;
}

static void on_shapes(void *context)
{
    struct call *call = context;
    struct error err;

    if (proposal_check(((struct question *)call->data)->proposal, &err))
        snapshot_run(call, try_proposal, call_reply);
    else
        call_fail(call, 422, "%s", err.text);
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

/* And what the webhook does to it. */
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

static void propose(struct call *call)
{
    struct api *api = call->api;
    struct question *question = call->data;
    const struct kind *kind = kind_of(question->job);
    struct error err;

    if (rehearse(call, question->job, &err) && rehearse_sources(call, question->job, &err))
        question->proposal = proposal_create(api->launcher, kind, question->job, &err);
    if (question->proposal)
        proposal_when_answered(question->proposal, on_shapes, call);
    else
        call_fail(call, 422, "%s", err.text);
}

static void question_destroy(void *data)
{
    struct question *question = data;

    proposal_destroy(question->proposal);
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

    buffer_truncate(&call->out.text, 0);
    call->data = xmemdup(&question, sizeof(question));
    call->release = question_destroy;
    review_rights(call, &right, 1, false, propose);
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
