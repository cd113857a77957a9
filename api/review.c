#include "api/review.h"

#include <gnutls/crypto.h>
#include <stdio.h>

#include "api/state.h"
#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"

#define TOKEN_REVIEWS "/apis/authentication.k8s.io/v1/tokenreviews"
#define ACCESS_REVIEWS "/apis/authorization.k8s.io/v1/subjectaccessreviews"

#define UNDER_WAY_MAX 32
#define VERDICTS_MAX 4096
#define YES_LASTS (30 * SECOND_MS)
#define NO_LASTS (3 * SECOND_MS)
#define REVIEW_TIMEOUT (10 * SECOND_MS)

struct digest {
    char text[65];
};

struct verdict {
    json_object *status;
    int64_t until;
};

struct review {
    bool of_token;
    bool may_recall;
    bool refuses_nobody;
    bool under_way;
    json_object *questions; /* the specs, of which any one may be granted */
    size_t asked;
    struct buffer refusal;
    call_step *then;
};

static void ask_next(struct call *call);

static void verdict_destroy(void *value)
{
    struct verdict *verdict = value;

    if (verdict)
        json_free(verdict->status);
    free(verdict);
}

void reviewer_clear(struct reviewer *reviewer)
{
    strmap_clear(&reviewer->verdicts, verdict_destroy);
}

void review_cancel(struct call *call)
{
    struct review *review = call->review;

    if (!review)
        return;
    call->api->reviewer.under_way -= review->under_way;
    json_free(review->questions);
    buffer_clear(&review->refusal);
    free(review);
    call->review = NULL;
}

/* So that no token is kept. */
static struct digest digest_of(json_object *question)
{
    unsigned char hash[32];
    struct digest digest;
    size_t len;
    const char *text = json_dump(question, &len);

    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, text, len, hash) != 0)
        log_fatal("GnuTLS cannot compute SHA-256");
    for (size_t i = 0; i < sizeof(hash); i++)
        snprintf(&digest.text[2 * i], 3, "%02x", hash[i]);
    return digest;
}

static bool is_granted(const struct review *review, json_object *status)
{
    return json_flag(status, review->of_token ? "authenticated" : "allowed", false);
}

static void remember(struct api *api, const struct review *review, json_object *status)
{
    struct strmap *verdicts = &api->reviewer.verdicts;
    struct digest digest = digest_of(json_item(review->questions, review->asked));
    struct verdict verdict = {json_hold(status), loop_now(api->loop)};

    verdict.until += is_granted(review, status) ? YES_LASTS : NO_LASTS;
    verdict_destroy(strmap_remove(verdicts, digest.text));
    STRMAP_EACH (oldest, verdicts) {
        if (strmap_len(verdicts) < VERDICTS_MAX)
            break;
        verdict_destroy(strmap_remove(verdicts, oldest.key));
    }
    strmap_put(verdicts, digest.text, xmemdup(&verdict, sizeof(verdict)));
}

static void take_verdict(struct call *call, json_object *status)
{
    struct review *review = call->review;

    if (is_granted(review, status)) {
        if (review->of_token)
            call->user = json_hold(json_map(status, "user"));
        if (review->refuses_nobody)
            call->first_right = review->asked;
        call_continue(call, review->then);
        review_cancel(call);
    } else if (++review->asked < json_len(review->questions)) {
        ask_next(call);
    } else if (review->refuses_nobody) {
        call->first_right = review->asked;
        call_continue(call, review->then);
        review_cancel(call);
    } else {
        call_fail(call, review->of_token ? 401 : 403, "%s", buffer_text(&review->refusal));
    }
}

static void on_reply(void *context, struct kube_reply *reply)
{
    struct call *call = context;

    call->review->under_way = false;
    call->api->reviewer.under_way--;
    if (!reply->ok) {
        call_fail(call, 502, "cannot check the caller with the Kubernetes API server: %s",
                  reply->message);
        return;
    }

    json_object *status = json_map(kube_reply_json(reply), "status");

    remember(call->api, call->review, status);
    take_verdict(call, status);
}

static void ask_next(struct call *call)
{
    struct api *api = call->api;
    struct review *review = call->review;
    json_object *question = json_item(review->questions, review->asked);
    const struct verdict *verdict = strmap_get(&api->reviewer.verdicts, digest_of(question).text);

    if (review->may_recall && verdict && verdict->until > loop_now(api->loop)) {
        take_verdict(call, verdict->status);
        return;
    }
    if (api->reviewer.under_way >= UNDER_WAY_MAX) {
        call_fail(call, 429, "%d callers are being checked already", UNDER_WAY_MAX);
        return;
    }

    json_object *body = json_object_new_object();

    json_set(body, "spec", json_hold(question));
    review->under_way = true;
    api->reviewer.under_way++;
    /* A review stores nothing. As a dry run it may also be sent by a replica that stands by. */
    kube_send(api->client,
              &(struct kube_request){.method = KUBE_POST,
                                     .priority = KUBE_PRIORITY_STATUS,
                                     .body = body,
                                     .dry_run = true,
                                     .once = true,
                                     .timeout_ms = REVIEW_TIMEOUT,
                                     .done = on_reply,
                                     .context = call,
                                     .owner = &call->requests},
              "%s", review->of_token ? TOKEN_REVIEWS : ACCESS_REVIEWS);
}

static struct review *review_create(struct call *call, bool may_recall, call_step *then)
{
    struct review review = {
        .may_recall = may_recall, .questions = json_object_new_array(), .then = then};

    call->review = xmemdup(&review, sizeof(review));
    return call->review;
}

const char *call_token(const struct call *call)
{
    const char *token = http_header(call->exchange, TOKEN_HEADER);
    const char *standard = http_header(call->exchange, "Authorization");
    const size_t scheme_len = strlen("Bearer ");

    if (text_is_empty(token) && standard && strncasecmp(standard, "Bearer ", scheme_len) == 0)
        token = standard + scheme_len + strspn(standard + scheme_len, " ");
    return text_is_empty(token) ? NULL : token;
}

void review_token(struct call *call, bool may_recall, call_step *then)
{
    const char *token = call_token(call);

    if (!token) {
        call_fail(call, 401,
                  "this needs a Kubernetes token, as \"Authorization: Bearer TOKEN\" or "
                  "\"" TOKEN_HEADER ": TOKEN\"");
        return;
    }

    struct review *review = review_create(call, may_recall, then);

    review->of_token = true;
    json_push(review->questions, JSON_OF("token", token));
    buffer_puts(&review->refusal, "the Kubernetes API server does not accept this token");
    ask_next(call);
}

static json_object *question_on(json_object *user, const struct right *right)
{
    json_object *spec = JSON_OF("user", json_text(user, "username"), "uid", json_text(user, "uid"));
    const char *slash = right->api_version ? strchr(right->api_version, '/') : NULL;
    char *group = slash ? xstrndup(right->api_version, (size_t)(slash - right->api_version)) : NULL;

    json_set(spec, "groups", json_hold(json_array(user, "groups")));
    json_set(spec, "extra", json_hold(json_map(user, "extra")));
    if (right->path)
        json_set(spec, "nonResourceAttributes", JSON_OF("verb", right->verb, "path", right->path));
    else
        json_set(spec, "resourceAttributes",
                 JSON_OF("verb", right->verb, "group", group, "resource", right->resource,
                         "subresource", right->subresource, "namespace", right->namespace, "name",
                         right->name));
    free(group);
    return spec;
}

static void describe_right(struct buffer *out, const struct right *right)
{
    buffer_printf(out, "%s %s", right->verb, right->path ? right->path : right->resource);
    if (right->subresource)
        buffer_printf(out, "/%s", right->subresource);
    if (right->name)
        buffer_printf(out, " \"%s\"", right->name);
    if (right->namespace)
        buffer_printf(out, " in namespace %s", right->namespace);
    else if (!right->path)
        buffer_puts(out, " in all namespaces");
}

void review_rights(struct call *call, const struct right *rights, size_t count, bool may_recall,
                   call_step *then)
{
    struct review *review = review_create(call, may_recall, then);

    buffer_printf(&review->refusal, "user \"%s\" may not ",
                  json_text_or_empty(call->user, "username"));
    for (size_t i = 0; i < count; i++) {
        json_push(review->questions, question_on(call->user, &rights[i]));
        buffer_puts(&review->refusal, i ? ", or " : "");
        describe_right(&review->refusal, &rights[i]);
    }
    ask_next(call);
}

void review_first_right(struct call *call, const struct right *rights, size_t count,
                        call_step *then)
{
    struct review *review = review_create(call, true, then);

    review->refuses_nobody = true;
    for (size_t i = 0; i < count; i++)
        json_push(review->questions, question_on(call->user, &rights[i]));
    ask_next(call);
}
