#include "kube/replica/tls_secret.h"

#include "base/duration.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/client/client.h"
#include "kube/watch/informer.h"

#define COLLECTION "/api/v1/namespaces/%s/secrets"
#define RETRY_MS (SECOND_MS / 2)
#define RETRY_AFTER_FAILURE_MS (2 * SECOND_MS)

struct tls_secret {
    struct tls_secret_options options;
    struct kube_client *client;
    struct informer *informer;
    json_object *object; /* NULL while there is no such Secret */
    struct tls_options pem;
    bool is_provisional; /* `pem` has never come from the Secret */
    struct http_server *server;
    struct error problem; /* of the last write */
    struct kube_calls calls;
    struct timer upkeep;
};

static int64_t now_of(const struct tls_secret *secret)
{
    return loop_now(kube_client_loop(secret->client));
}

static void take_pem(struct tls_secret *secret, json_object *data)
{
    tls_options_clear(&secret->pem);
    secret->pem = (struct tls_options){secret_value(data, "tls.crt"), secret_value(data, "tls.key"),
                                       secret_value(data, "ca.crt")};
}

static struct tls_options server_pem(const struct tls_secret *secret)
{
    struct tls_options pem = secret->pem;

    if (!secret->options.certificate.is_mutual)
        pem.client_ca = NULL;
    return pem;
}

static void note_problem(struct tls_secret *secret, const char *cause)
{
    struct error problem;

    error_set(&problem, "cannot write the Secret %s: %s", secret->options.name, cause);
    if (!text_equal(problem.text, secret->problem.text))
        log_warn("%s", problem.text);
    secret->problem = problem;
}

/* After a conflict the watch brings what another replica has written. */
static void on_written(void *context, struct kube_reply *reply)
{
    struct tls_secret *secret = context;

    if (reply->ok)
        log_info("made a certificate in the Secret %s", secret->options.name);
    else if (reply->status != 409)
        note_problem(secret, reply->message);
    timer_after(&secret->upkeep, RETRY_AFTER_FAILURE_MS);
}

static void renew(struct tls_secret *secret)
{
    const struct tls_secret_options *options = &secret->options;
    struct error err;
    json_object *old = secret->object;
    json_object *data =
        certificate_issue(json_map(old, "data"), &options->certificate, now_of(secret), &err);

    if (!data) {
        note_problem(secret, err.text);
        return;
    }

    struct kube_request request = {
        .method = old ? KUBE_PUT : KUBE_POST,
        .body = old ? json_copy(old)
                    : JSON_OF("metadata.name", options->name, "type", "kubernetes.io/tls"),
        .unguarded = !options->only_leader_writes,
        .done = on_written,
        .context = secret,
        .owner = &secret->calls,
    };

    json_set(request.body, "data", data);
    kube_send(secret->client, &request, COLLECTION "%s%s", options->namespace, old ? "/" : "",
              old ? options->name : "");
}

static void keep_up(void *context)
{
    struct tls_secret *secret = context;
    int64_t renew_at =
        certificate_renew_at(json_map(secret->object, "data"), &secret->options.certificate);
    bool may_write =
        !secret->options.only_leader_writes || !kube_client_write_refusal(secret->client);

    timer_at(&secret->upkeep, MAX(renew_at, now_of(secret) + RETRY_MS));
    if (renew_at <= now_of(secret) && may_write && informer_is_synced(secret->informer) &&
        kube_calls_pending(&secret->calls) == 0)
        renew(secret);
}

static void keep_up_soon(void *context)
{
    timer_after(&((struct tls_secret *)context)->upkeep, 0);
}

/* A Secret that is damaged or gone leaves the last certificate in use until it is made again. */
static void on_changed(void *context, json_object *object)
{
    struct tls_secret *secret = context;
    json_object *data = json_map(object, "data");
    struct error err;

    json_free(secret->object);
    secret->object = json_hold(object);
    keep_up_soon(secret);
    if (!certificate_renew_at(data, &secret->options.certificate))
        return;
    take_pem(secret, data);
    secret->is_provisional = false;

    const struct tls_options pem = server_pem(secret);

    if (secret->server && !http_server_renew(secret->server, &pem, &err))
        log_warn("Secret %s: %s; keeping the old certificate", secret->options.name, err.text);
    if (secret->options.changed)
        secret->options.changed(secret->options.context);
}

static void on_deleted(void *context, const struct object_ref *ref)
{
    (void)ref;
    on_changed(context, NULL);
}

static void follow(struct tls_secret *secret)
{
    char *path = xasprintf(COLLECTION, secret->options.namespace);
    char *selector = xasprintf("metadata.name=%s", secret->options.name);
    const struct informer_spec spec = {
        .path = path,
        .field_selector = selector,
        .changed = on_changed,
        .deleted = on_deleted,
        .synced = keep_up_soon,
        .context = secret,
    };

    secret->informer = informer_create(secret->client, &spec);
    free(selector);
    free(path);
}

struct tls_secret *tls_secret_create(struct kube_client *client,
                                     const struct tls_secret_options *options, struct error *err)
{
    struct loop *loop = kube_client_loop(client);
    json_object *provisional = certificate_issue(NULL, &options->certificate, loop_now(loop), err);

    if (!provisional)
        return NULL;

    struct tls_secret *secret = xcalloc(1, sizeof(*secret));

    secret->options = *options;
    secret->client = client;
    secret->is_provisional = true;
    take_pem(secret, provisional);
    timer_init(&secret->upkeep, loop, keep_up, secret);
    follow(secret);
    json_free(provisional);
    return secret;
}

void tls_secret_destroy(struct tls_secret *secret)
{
    if (!secret)
        return;
    informer_destroy(secret->informer);
    kube_calls_cancel(&secret->calls);
    timer_stop(&secret->upkeep);
    json_free(secret->object);
    tls_options_clear(&secret->pem);
    free(secret);
}

struct http_server *tls_secret_serve(struct tls_secret *secret,
                                     const struct http_server_options *options, struct error *err)
{
    struct http_server_options secured = *options;

    secured.tls = server_pem(secret);
    secret->server = http_server_create(kube_client_loop(secret->client), &secured, err);
    return secret->server;
}

const char *tls_secret_problem(const struct tls_secret *secret)
{
    if (!secret || !secret->is_provisional)
        return NULL;
    if (secret->problem.text[0])
        return secret->problem.text;
    return informer_problem(secret->informer) ? informer_problem(secret->informer)
                                              : "waiting for its certificate";
}

const struct tls_options *tls_secret_pem(const struct tls_secret *secret)
{
    return &secret->pem;
}
