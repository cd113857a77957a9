/* relay.c - the calls that a standby has passed to the leader, until each is answered. */
#include "extender/relay.h"

#include "base/log.h"
#include "net/http_client.h"

struct relay {
    struct http_client *client;
    relay_fallback *fallback;
    struct list calls;
    bool failing;
};

struct relayed_call {
    struct relay *relay;
    struct http_exchange *exchange;
    struct http_call *transfer;
    struct link link;
};

static void forget_call(void *context)
{
    struct relayed_call *call = context;

    http_call_cancel(call->transfer);
    list_remove(&call->link);
    free(call);
}

struct relay *relay_create(struct loop *loop, relay_fallback *fallback)
{
    struct relay relay = {.client = http_client_create(loop), .fallback = fallback};

    return xmemdup(&relay, sizeof(relay));
}

void relay_destroy(struct relay *relay)
{
    LIST_EACH (call, &relay->calls, struct relayed_call, link) {
        relay->fallback(call->exchange, "muster is stopping");
        forget_call(call);
    }
    http_client_destroy(relay->client);
    free(relay);
}

static void on_response(void *context, struct http_response *response)
{
    struct relayed_call *call = context;
    struct relay *relay = call->relay;

    if (response->error && !relay->failing)
        log_warn("cannot pass extender calls to the leader: %s", response->error);
    relay->failing = response->error != NULL;
    if (response->error)
        relay->fallback(call->exchange, "this replica of muster cannot reach the leader");
    else
        http_reply(call->exchange, response->status, "application/json",
                   buffer_text(&response->body), response->body.len);
    call->transfer = NULL;
    forget_call(call);
}

void relay_pass(struct relay *relay, struct http_exchange *exchange, const char *leader,
                const struct tls_options *tls, int64_t timeout_ms)
{
    static const char *const headers[] = {"Content-Type: application/json", RELAYED_HEADER ": true",
                                          NULL};
    struct relayed_call *call = xcalloc(1, sizeof(*call));
    char *url = xasprintf("%s://%s", tls->certificate ? "https" : "http", leader);
    char *name = tls->certificate ? tls_certificate_host(tls->certificate) : NULL;
    struct http_origin origin = {
        .url = url,
        .ca = tls->client_ca,
        .certificate = tls->certificate,
        .key = tls->key,
        .server_name = name,
        .proxy = "",
    };
    struct http_request request = {
        .origin = &origin,
        .method = "POST",
        .path = http_path(exchange),
        .headers = headers,
        .timeout_ms = timeout_ms,
        .done = on_response,
        .context = call,
    };

    request.body = http_body(exchange, &request.body_len);
    call->relay = relay;
    call->exchange = exchange;
    call->transfer = http_client_start(relay->client, &request);
    list_append(&relay->calls, &call->link);
    http_hold(exchange, forget_call, call);
    free(name);
    free(url);
}
