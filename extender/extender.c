/* extender.c - decides who may call, and whether a call is answered, relayed or put off. */
#include "extender/extender.h"

#include "base/duration.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "extender/relay.h"
#include "extender/verbs.h"
#include "kube/driver.h"
#include "kube/replica/lease.h"
#include "kube/replica/tls_secret.h"
#include "net/tls_files.h"

/* Longer than kube-scheduler keeps an idle connection, so that it never reuses a closing one. */
#define IDLE_TIMEOUT_MS (2 * MINUTE_MS)

/* How much longer than the leader may hold a call a relay waits for it. */
#define RELAY_MARGIN_MS (3 * SECOND_MS)

#define VERB_COUNT 4

struct extender {
    struct extender_options options;
    struct tls_files tls;
    struct http_server *server;
    struct relay *relay;
    struct tls_secret *relay_keys;    /* NULL unless replicas have a port of their own */
    struct http_server *relay_server; /* likewise */
    const struct lease *lease;        /* NULL without leader election */
    struct cluster_link link;
    struct binder *binder; /* NULL until attached */
    bool draining;
    struct histogram latencies[VERB_COUNT];
};

static const struct route {
    const char *path;
    verb_handler *answer; /* NULL for bind, which answers later */
    int unready_status;   /* kube-scheduler shows "Error" only from a 200, of verbs that have it */
} routes[VERB_COUNT] = {
    {"/filter", verb_filter, 200},
    {"/prioritize", verb_prioritize, 503},
    {"/preempt", verb_preempt, 503},
    {"/bind", NULL, 200},
};

static void reply_error(struct http_exchange *exchange, int status, const char *text)
{
    http_reply_json(exchange, status, JSON_OF("Error", text));
}

static const struct route *find_route(const char *path)
{
    for (size_t i = 0; i < ARRAY_LEN(routes); i++) {
        if (text_equal(path, routes[i].path))
            return &routes[i];
    }
    return NULL;
}

/* Whoever reaches /bind binds with muster's rights. */
static const char *caller_problem(const struct extender *extender,
                                  const struct http_exchange *exchange)
{
    if (http_header(exchange, "Origin"))
        return "the extender does not answer web pages";
    if (!extender->options.client_name)
        return NULL;

    char *name = http_client_name(exchange);
    bool allowed = text_equal(name, extender->options.client_name);

    if (name && !allowed) {
        /* Another replica has the name that this one has. */
        char *own = tls_certificate_name(extender->tls.pem.certificate);

        allowed = text_equal(name, own);
        free(own);
    }
    free(name);
    return allowed ? NULL : "the client certificate does not have the expected name";
}

static const char *unreadiness(const struct extender *extender)
{
    if (extender->draining)
        return "muster is stopping";
    if (!extender->binder || (extender->lease && !lease_is_held(extender->lease)))
        return "this replica of muster is not the leader";
    return driver_is_deciding(extender->link.driver) ? NULL : "muster is still loading the cluster";
}

static void put_off(struct http_exchange *exchange, const char *why)
{
    /* A new connection may reach a replica that can answer. */
    http_add_header(exchange, "Connection", "close");
    reply_error(exchange, find_route(http_path(exchange))->unready_status, why);
}

static void relay_or_put_off(struct extender *extender, struct http_exchange *exchange,
                             const char *why)
{
    bool stands_by = extender->lease && !extender->binder && !extender->draining;
    const char *leader = stands_by ? lease_holder_address(extender->lease) : NULL;
    const struct tls_options *keys =
        extender->relay_keys ? tls_secret_pem(extender->relay_keys) : &extender->tls.pem;

    if (leader && !http_header(exchange, RELAYED_HEADER))
        relay_pass(extender->relay, exchange, leader, keys,
                   extender->options.binder.hold_ms + RELAY_MARGIN_MS);
    else
        put_off(exchange, why);
}

static bool answer(struct extender *extender, const struct route *route,
                   struct http_exchange *exchange, struct verb_request *request, struct error *err)
{
    if (!route->answer)
        return binder_take_call(extender->binder, exchange, request->json, err);

    struct buffer reply = {0};
    bool ok = route->answer(&extender->link, request, &reply, err);

    if (ok)
        http_reply(exchange, 200, "application/json", reply.data, reply.len);
    buffer_clear(&reply);
    return ok;
}

static void serve(struct extender *extender, const struct route *route,
                  struct http_exchange *exchange)
{
    struct error err;
    size_t len;
    const char *body = http_body(exchange, &len);
    struct verb_request request;

    if (!verb_request_parse(&request, body, len, &err) ||
        !answer(extender, route, exchange, &request, &err)) {
        log_debug("refused a call to %s: %s", route->path, err.text);
        reply_error(exchange, 400, err.text);
    }
    verb_request_clear(&request);
}

static void on_call(void *context, struct http_exchange *exchange)
{
    struct extender *extender = context;
    const struct route *route = find_route(http_path(exchange));
    const char *forbidden = caller_problem(extender, exchange);
    const char *unready = unreadiness(extender);

    if (forbidden) {
        reply_error(exchange, 403, forbidden);
    } else if (!route) {
        reply_error(exchange, 404, "the verbs are /filter, /prioritize, /preempt and /bind");
    } else if (!text_equal(http_method(exchange), "POST")) {
        http_add_header(exchange, "Allow", "POST");
        reply_error(exchange, 405, "the method must be POST");
    } else if (unready) {
        relay_or_put_off(extender, exchange, unready);
    } else {
        double began = loop_stopwatch();

        serve(extender, route, exchange);
        histogram_add(&extender->latencies[route - routes], &latency_scale,
                      loop_stopwatch() - began);
    }
}

static struct http_server_options server_options(struct extender *extender, const char *listen)
{
    return (struct http_server_options){
        .listen = listen,
        .max_body = EXTENDER_BODY_MAX,
        .max_connections = (unsigned)extender->options.binder.max_held + EXTENDER_SPARE_CONNECTIONS,
        .idle_timeout_ms = IDLE_TIMEOUT_MS,
        .handle = on_call,
        .context = extender,
    };
}

struct extender *extender_create(struct loop *loop, const struct extender_options *options,
                                 struct error *err)
{
    struct extender *extender = xcalloc(1, sizeof(*extender));

    extender->options = *options;

    const struct http_server_options server = server_options(extender, options->listen);

    extender->relay = relay_create(loop, put_off);
    extender->server = tls_files_serve(&extender->tls, &options->tls_paths, loop, &server, err);
    if (extender->server)
        return extender;
    extender_destroy(extender);
    return NULL;
}

bool extender_open_relay(struct extender *extender, struct kube_client *client,
                         const char *namespace, const char *address, struct error *err)
{
    const struct http_server_options server = server_options(extender, address);
    const struct tls_secret_options keys = {
        .namespace = namespace,
        .name = "muster-extender",
        .certificate = {EXTENDER_HOST, {EXTENDER_HOST}, .is_mutual = true, .lifetime_ms = YEAR_MS},
    };

    extender->relay_keys = tls_secret_create(client, &keys, err);
    if (extender->relay_keys)
        extender->relay_server = tls_secret_serve(extender->relay_keys, &server, err);
    return extender->relay_server != NULL;
}

const char *extender_problem(const struct extender *extender)
{
    return tls_secret_problem(extender->relay_keys);
}

void extender_stand_by(struct extender *extender, const struct lease *lease)
{
    extender->lease = lease;
}

void extender_attach(struct extender *extender, const struct cluster_link *link)
{
    extender->link = *link;
    extender->binder = binder_create(link, &extender->options.binder);
}

const struct histogram *extender_latency(const struct extender *extender, size_t index,
                                         const char **verb)
{
    if (index >= VERB_COUNT)
        return NULL;
    *verb = routes[index].path + 1;
    return &extender->latencies[index];
}

void extender_drain(struct extender *extender)
{
    extender->draining = true;
}

void extender_destroy(struct extender *extender)
{
    if (!extender)
        return;
    binder_destroy(extender->binder);
    relay_destroy(extender->relay);
    http_server_destroy(extender->server);
    tls_files_clear(&extender->tls);
    http_server_destroy(extender->relay_server);
    tls_secret_destroy(extender->relay_keys);
    free(extender);
}
