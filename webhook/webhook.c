#include "webhook/webhook.h"

#include <string.h>

#include "base/buffer.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/client/client.h"
#include "kube/queues/queue_source.h"
#include "kube/replica/tls_secret.h"
#include "net/tls_files.h"
#include "webhook/rules.h"
#include "workload/scope.h"

#define SECRET_NAME "muster-webhook"
#define CONFIGURATION_PATH "/apis/admissionregistration.k8s.io/v1/%swebhookconfigurations/muster"

/* A review holds an object twice, and the API server takes objects of up to 3 MiB. */
#define BODY_MAX ((size_t)8 << 20)
#define CONNECTIONS_MAX 128
#define CA_BYTES_MAX ((size_t)1 << 20)
#define RETRY_MS (2 * SECOND_MS)

/* The registration is written again this often, which undoes edits and costs nothing without. */
#define REPEAT_MS MINUTE_MS

struct webhook {
    struct webhook_options options;
    struct webhook_setting setting;
    struct review_policy policy;
    struct loop *loop;
    char *url;  /* NULL if it is called through a Service */
    char *host; /* that the API server expects in the certificate */
    struct http_server *server;
    struct tls_files files;
    struct tls_secret *secret; /* NULL if the certificate is supplied */

    bool leads;
    bool registered;
    bool round_failed;
    struct error problem;
    struct kube_calls calls;
    struct timer upkeep;
};

static bool is_name_list(const char *text)
{
    return !text || text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-.,")] == '\0';
}

bool webhook_options_check(const struct webhook_options *options, const struct routing *routing,
                           struct error *err)
{
    const struct tls_options *paths = &options->tls_paths;

    if (!is_name_list(routing->aliases) || !is_name_list(routing->scheduler_name))
        return error_set(err, "--scheduler-name and --scheduler-aliases take DNS names");
    if (!options->listen && (options->service || options->url || paths->certificate))
        return error_set(err, "the other --webhook flags need --webhook-listen");
    if (options->service && options->url)
        return error_set(err, "give --webhook-service or --webhook-url, not both");
    if (options->url && !text_starts_with(options->url, "https://"))
        return error_set(err, "--webhook-url must start with https://");
    if (!paths->certificate != !paths->key || !paths->certificate != !options->ca_path)
        return error_set(err, "--webhook-cert, --webhook-key and --webhook-ca go together");
    if (options->lifetime_ms < 3 * SECOND_MS)
        return error_set(err, "--webhook-cert-lifetime must be at least 3s");
    return true;
}

/* Takes over `question`. */
static void answer(struct webhook *webhook, struct http_exchange *exchange, reviewer *review,
                   json_object *question, const struct error *err)
{
    struct review_policy policy = webhook->policy;

    policy.queues = queue_source_config(webhook->setting.queues);

    json_object *reply = review(&policy, question);

    if (reply)
        http_reply_json(exchange, 200, reply);
    else
        http_reply_error(exchange, 400, "this is not an AdmissionReview: %s", err->text);
    json_free(question);
}

/* The review of an eviction, which lacks its pod. */
struct lookup {
    struct webhook *webhook;
    struct http_exchange *exchange;
    json_object *question;
    struct kube_calls calls;
};

static void on_pod_found(void *context, struct kube_reply *reply)
{
    struct lookup *lookup = context;

    json_set(lookup->question, "request.oldObject",
             reply->ok ? json_hold(kube_reply_json(reply)) : NULL);
    answer(lookup->webhook, lookup->exchange, review_validate, lookup->question,
           &(struct error){"it has no object"});
    free(lookup);
}

static void on_caller_gone(void *context)
{
    struct lookup *lookup = context;

    kube_calls_cancel(&lookup->calls);
    json_free(lookup->question);
    free(lookup);
}

static bool is_plain_name(const char *text)
{
    return !text_is_empty(text) && *text != '.' && is_name_list(text);
}

/* Returns whether it has taken over the question. */
static bool looks_up_pod(struct webhook *webhook, struct http_exchange *exchange,
                         json_object *question)
{
    const char *namespace = json_text(question, "request.namespace");
    const char *name = json_text(question, "request.name");

    if (!json_text_is(question, "request.subResource", "eviction") || !is_plain_name(namespace) ||
        !is_plain_name(name))
        return false;

    struct lookup *lookup = xcalloc(1, sizeof(*lookup));

    *lookup = (struct lookup){.webhook = webhook, .exchange = exchange, .question = question};
    http_hold(exchange, on_caller_gone, lookup);
    kube_send(webhook->setting.client,
              &(struct kube_request){
                  .once = true, .done = on_pod_found, .context = lookup, .owner = &lookup->calls},
              "/api/v1/namespaces/%s/pods/%s", namespace, name);
    return true;
}

static void on_request(void *context, struct http_exchange *exchange)
{
    struct webhook *webhook = context;
    const char *path = http_path(exchange);
    reviewer *review = text_equal(path, MUTATE_PATH)       ? review_mutate
                       : text_equal(path, STANDALONE_PATH) ? review_standalone
                       : text_equal(path, VALIDATE_PATH)   ? review_validate
                       : text_equal(path, SPELLING_PATH)   ? review_spelling
                       : text_equal(path, PROBE_PATH)      ? review_probe
                                                           : NULL;
    struct error err = {"it has no request"};
    size_t len = 0;
    const char *body = http_body(exchange, &len);

    if (!review) {
        http_reply_error(exchange, 404,
                         "the paths are " MUTATE_PATH ", " STANDALONE_PATH ", " VALIDATE_PATH
                         ", " SPELLING_PATH " and " PROBE_PATH);
        return;
    }

    json_object *question = json_parse(body, len, &err);

    if (review != review_validate || !looks_up_pod(webhook, exchange, question))
        answer(webhook, exchange, review, question, &err);
}

static void note_problem(struct webhook *webhook, const char *cause)
{
    struct error problem;

    error_set(&problem, "cannot register the webhook: %s", cause);
    if (!text_equal(problem.text, webhook->problem.text))
        log_warn("%s", problem.text);
    webhook->problem = problem;
    webhook->round_failed = true;
    timer_after(&webhook->upkeep, RETRY_MS);
}

static void on_registered(void *context, struct kube_reply *reply)
{
    struct webhook *webhook = context;

    if (reply->status == 404)
        note_problem(webhook, "apply deploy/admission.yaml first");
    else if (!reply->ok)
        note_problem(webhook, reply->message);
    webhook->registered |= !webhook->round_failed && kube_calls_pending(&webhook->calls) == 0;
}

static void register_hooks(struct webhook *webhook, const char *sort, json_object *hooks)
{
    struct kube_request request = {
        .method = KUBE_MERGE_PATCH,
        .body = json_object_new_object(),
        .repeatable = true,
        .done = on_registered,
        .context = webhook,
        .owner = &webhook->calls,
    };

    json_set(request.body, "webhooks", hooks);
    kube_send(webhook->setting.client, &request, CONFIGURATION_PATH, sort);
}

/* The caller frees it. NULL if the file cannot be read. */
static char *ca_bundle(struct webhook *webhook)
{
    struct buffer pem = {0};
    struct error err;
    char *bundle = NULL;

    if (webhook->secret)
        return base64_of(tls_secret_pem(webhook->secret)->client_ca);
    if (file_read(webhook->options.ca_path, CA_BYTES_MAX, &pem, &err))
        bundle = base64_of(buffer_text(&pem));
    else
        note_problem(webhook, err.text);
    buffer_clear(&pem);
    return bundle;
}

static void keep_up(void *context)
{
    struct webhook *webhook = context;

    if (!webhook->leads || tls_secret_problem(webhook->secret))
        return;
    kube_calls_cancel(&webhook->calls);
    webhook->round_failed = false;
    timer_after(&webhook->upkeep, REPEAT_MS);

    char *bundle = ca_bundle(webhook);
    const struct rules rules = {&webhook->policy, webhook->setting.namespace, webhook->url,
                                webhook->options.service, bundle};

    if (bundle) {
        register_hooks(webhook, "mutating", rules_mutating(&rules));
        register_hooks(webhook, "validating", rules_validating(&rules));
    }
    free(bundle);
}

static void keep_up_soon(void *context)
{
    timer_after(&((struct webhook *)context)->upkeep, 0);
}

static struct http_server *start_server(struct webhook *webhook, struct error *err)
{
    const struct webhook_options *options = &webhook->options;
    const struct http_server_options http = {
        .listen = options->listen,
        .max_body = BODY_MAX,
        .max_connections = CONNECTIONS_MAX,
        .idle_timeout_ms = 2 * MINUTE_MS, /* longer than the API server keeps an idle connection */
        .handle = on_request,
        .context = webhook,
    };
    const struct tls_secret_options own = {
        .namespace = webhook->setting.namespace,
        .name = SECRET_NAME,
        .certificate = {"muster webhook", {webhook->host}, .lifetime_ms = options->lifetime_ms},
        .only_leader_writes = true,
        .changed = keep_up_soon,
        .context = webhook,
    };

    if (options->tls_paths.certificate)
        return tls_files_serve(&webhook->files, &options->tls_paths, webhook->loop, &http, err);
    webhook->secret = tls_secret_create(webhook->setting.client, &own, err);
    return webhook->secret ? tls_secret_serve(webhook->secret, &http, err) : NULL;
}

static void find_address(struct webhook *webhook)
{
    const struct webhook_options *options = &webhook->options;

    if (options->service) {
        webhook->host = xasprintf("%s.%s.svc", options->service, webhook->setting.namespace);
        return;
    }
    webhook->url = options->url ? xstrdup(options->url) : xasprintf("https://%s", options->listen);
    if (text_ends_with(webhook->url, "/"))
        webhook->url[strlen(webhook->url) - 1] = '\0';

    const char *host = webhook->url + MIN(strlen("https://"), strlen(webhook->url));

    webhook->host = *host == '[' ? xstrndup(host + 1, strcspn(host + 1, "]"))
                                 : xstrndup(host, strcspn(host, ":/"));
}

struct webhook *webhook_create(const struct webhook_options *options,
                               const struct webhook_setting *setting, struct error *err)
{
    struct webhook *webhook = xcalloc(1, sizeof(*webhook));

    webhook->options = *options;
    webhook->setting = *setting;
    webhook->policy = (struct review_policy){.scope = setting->scope, .routing = setting->routing};
    webhook->loop = kube_client_loop(setting->client);
    timer_init(&webhook->upkeep, webhook->loop, keep_up, webhook);
    find_address(webhook);
    if (*webhook->host)
        webhook->server = start_server(webhook, err);
    else
        error_set(err, "say with --webhook-service or --webhook-url where it can be called");
    if (webhook->server)
        return webhook;
    webhook_destroy(webhook);
    return NULL;
}

void webhook_lead(struct webhook *webhook)
{
    if (!webhook)
        return;
    webhook->leads = true;
    scope_listen(webhook->setting.scope, keep_up_soon, webhook);
    keep_up_soon(webhook);
}

const char *webhook_problem(const struct webhook *webhook)
{
    if (!webhook)
        return NULL;
    if (tls_secret_problem(webhook->secret))
        return tls_secret_problem(webhook->secret);
    if (webhook->registered || !webhook->leads)
        return NULL;
    return webhook->problem.text[0] ? webhook->problem.text : "setting up the webhook";
}

const struct review_policy *webhook_policy(const struct webhook *webhook)
{
    return webhook ? &webhook->policy : NULL;
}

void webhook_destroy(struct webhook *webhook)
{
    if (!webhook)
        return;
    http_server_destroy(webhook->server);
    tls_files_clear(&webhook->files);
    tls_secret_destroy(webhook->secret);
    kube_calls_cancel(&webhook->calls);
    timer_stop(&webhook->upkeep);
    free(webhook->url);
    free(webhook->host);
    free(webhook);
}
