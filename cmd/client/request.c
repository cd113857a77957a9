/* request.c - one request, run to its end, and the way to the daemon. */
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "cmd/client/client.h"
#include "kube/client/reply.h"
#include "net/address.h"

#define OPTIONAL_TIMEOUT_MS (5 * SECOND_MS)
#define AUTHORITY_BYTES_MAX ((size_t)1 << 20)

struct exchange {
    struct client *client;
    const struct client_request *request;
    struct http_origin origin;
    struct buffer url; /* what `origin` borrows */
    struct buffer authority;
    const char *token;
    bool proxied;
    bool is_probe; /* only its status counts */
    bool is_check_due;
    bool done;
    int status;
    json_object *result;
};

static bool log_in(struct client *client)
{
    enum login_state state = LOGIN_READY;

    if (!client->login.credentials)
        return client_fail(client, EXIT_FAILURE, "%s", client->no_cluster.text);
    while (!client->token && (state = login_check(&client->login)) == LOGIN_PENDING)
        loop_turn(client->loop);
    return state == LOGIN_READY ||
           client_fail(client, EXIT_REFUSED, "%s", client->login.problem.text);
}

static bool route_to_cluster(struct exchange *exchange)
{
    struct client *client = exchange->client;

    if (!log_in(client))
        return false;
    exchange->origin = credentials_origin(client->login.credentials);
    exchange->token = client->token ? client->token : client->login.credentials->token;
    buffer_puts(&exchange->url, exchange->origin.url);
    return true;
}

static bool route_through_proxy(struct exchange *exchange, const char *scheme)
{
    const char *service = exchange->client->service;
    int namespace_len = (int)strcspn(service, "/");

    if (!route_to_cluster(exchange))
        return false;
    exchange->proxied = true;
    buffer_printf(&exchange->url, "/api/v1/namespaces/%.*s/services/%s%s/proxy", namespace_len,
                  service, scheme, service + namespace_len + 1);
    return true;
}

/* Whether nobody else on the network can read what is sent to `url`. */
static bool is_private(const char *url)
{
    if (!text_starts_with(url, "http://"))
        return text_starts_with(url, "https://");

    const char *start = url + strlen("http://");
    char *host = xstrndup(start, strcspn(start, "/?#"));
    bool loopback = !strchr(host, '@') && address_is_loopback(host);

    free(host);
    return loopback;
}

static bool route_directly(struct exchange *exchange, const char *url)
{
    struct client *client = exchange->client;
    struct error err;

    buffer_append(&exchange->url, url, strlen(url) - text_ends_with(url, "/"));
    exchange->token = client->token;
    if (!exchange->token && is_private(url) && log_in(client))
        exchange->token = client->login.credentials->token;
    if (client->authority_file &&
        !file_read(client->authority_file, AUTHORITY_BYTES_MAX, &exchange->authority, &err))
        return client_fail(client, EXIT_FAILURE, "--certificate-authority: %s", err.text);
    exchange->origin.ca = exchange->authority.data;
    return true;
}

static int exit_status_for(int http_status)
{
    if (http_status == 0 || (http_status >= 502 && http_status <= 504))
        return EXIT_UNREACHABLE;
    if (http_status == 401 || http_status == 403)
        return EXIT_REFUSED;
    return http_status == 404 ? EXIT_NOT_FOUND : EXIT_FAILURE;
}

static void explain_failure(const struct exchange *exchange, const struct kube_reply *reply)
{
    struct client *client = exchange->client;
    bool for_daemon = exchange->request->peer == PEER_DAEMON;
    bool from_daemon = json_at(reply->parsed, "status_code") != NULL;
    int status = exit_status_for(reply->status);

    if (exchange->proxied && !from_daemon)
        client_fail(client, status == EXIT_REFUSED ? status : EXIT_UNREACHABLE,
                    "cannot reach muster through the Service %s: %s; --server gives its address",
                    client->service, reply->message);
    else if (reply->status == 0 || (for_daemon && !from_daemon))
        client_fail(client, EXIT_UNREACHABLE, "cannot reach %s at %s: %s",
                    for_daemon ? "muster" : "the API server", exchange->url.data, reply->message);
    else if (reply->status == 401 && for_daemon && !exchange->token)
        client_fail(client, status,
                    "%s; pass --token, such as one from 'kubectl create token NAME'",
                    reply->message);
    else if (reply->status == 401 && !for_daemon)
        client_fail(client, status, "the API server does not accept your credentials");
    else
        client_fail(client, status, "%s", reply->message);
}

static void on_done(void *context, struct http_response *response)
{
    struct exchange *exchange = context;
    struct error text;
    struct kube_reply reply = kube_reply_from(response, &text);

    exchange->done = true;
    exchange->status = exchange->client->http_status = reply.status;
    if (!reply.ok) {
        explain_failure(exchange, &reply);
    } else if (exchange->request->data || exchange->is_probe) {
        exchange->result = json_object_new_object();
    } else if (!(exchange->result = json_parse(reply.text, reply.len, &text))) {
        client_fail(exchange->client, EXIT_FAILURE, "%s did not answer with JSON: %s",
                    exchange->url.data, text.text);
    }
    json_free(reply.parsed);
}

static void on_data(void *context, const char *bytes, size_t len)
{
    const struct client_request *request = ((struct exchange *)context)->request;

    request->data(request->context, bytes, len);
}

static int64_t timeout_of(const struct client *client, const struct client_request *request)
{
    if (request->data)
        return 0;
    if (request->optional && (client->timeout_ms == 0 || client->timeout_ms > OPTIONAL_TIMEOUT_MS))
        return OPTIONAL_TIMEOUT_MS;
    return client->timeout_ms;
}

/* The API server passes on what webhooks have to say, as: 299 - "text". */
static void on_warning(void *context, const char *header)
{
    const char *quoted = strchr(header, '"');
    json_object *text = quoted ? json_parse(quoted, strlen(quoted), NULL) : NULL;

    (void)context;
    command_warn("%s", json_text(text, "") ? json_text(text, "") : header);
    json_free(text);
}

static const char *method_of(const struct client_request *request)
{
    if (request->deletes)
        return "DELETE";
    if (request->patches)
        return "PATCH";
    return request->yaml || request->json ? "POST" : "GET";
}

static const char *type_header_of(const struct client_request *request)
{
    if (request->patches)
        return "Content-Type: application/merge-patch+json";
    if (request->json)
        return "Content-Type: application/json";
    return request->yaml ? "Content-Type: application/yaml" : "Content-Type:";
}

static void on_check_due(void *context)
{
    ((struct exchange *)context)->is_check_due = true;
}

/* `goes_on` is called between turns of the loop, so that its own requests can turn it. */
static void await_end(struct exchange *exchange, struct http_call *call)
{
    const struct client_request *request = exchange->request;
    struct timer check;

    timer_init(&check, exchange->client->loop, on_check_due, exchange);
    while (!exchange->done) {
        if (request->goes_on && !timer_is_running(&check))
            timer_after(&check, SECOND_MS);
        loop_turn(exchange->client->loop);
        if (request->goes_on && exchange->is_check_due && !request->goes_on(request->context) &&
            !exchange->done) {
            http_call_cancel(call);
            client_fail(exchange->client, EXIT_FAILURE, "the request was given up");
            break;
        }
        exchange->is_check_due = false;
    }
    timer_stop(&check);
}

static void run_exchange(struct exchange *exchange)
{
    const struct client_request *request = exchange->request;
    char *bearer = xasprintf("Authorization: Bearer %s", exchange->token ? exchange->token : "");
    char *own = xasprintf("X-Muster-Token: %s", exchange->token ? exchange->token : "");
    const char *headers[] = {
        "Accept: application/json, */*",
        type_header_of(request),
        exchange->token ? bearer : NULL,
        /* The proxy strips Authorization. */
        exchange->proxied && !exchange->is_probe ? own : NULL,
        NULL,
    };
    struct http_request http = {
        .origin = &exchange->origin,
        .method = method_of(request),
        .path = request->path,
        .headers = headers,
        .body = request->yaml ? buffer_text(request->yaml) : NULL,
        .body_len = request->yaml ? request->yaml->len : 0,
        .timeout_ms = timeout_of(exchange->client, request),
        .data = request->data ? on_data : NULL,
        .warning = request->json ? on_warning : NULL,
        .done = on_done,
        .context = exchange,
    };

    if (request->json)
        http.body = json_dump(request->json, &http.body_len);
    exchange->origin.url = exchange->url.data;
    await_end(exchange, http_client_start(exchange->client->http, &http));
    free(bearer);
    free(own);
}

/* The service proxy has to be told whether the daemon serves TLS. Unless --service says, it does if
 * it does not answer a plain probe, which carries no token for the daemon. */
static bool learn_scheme(struct client *client, bool optional)
{
    const struct client_request request = {PEER_CLUSTER, "/healthz", .optional = optional};
    struct exchange probe = {.client = client, .request = &request, .is_probe = true};
    bool is_named = strchr(client->service, ':') != strrchr(client->service, ':');

    if (!is_named && route_through_proxy(&probe, ""))
        run_exchange(&probe);
    json_free(probe.result);
    buffer_clear(&probe.url);
    if (is_named || probe.status != 0)
        client->service_scheme = is_named || probe.status == 200 ? "" : "https:";
    return client->service_scheme != NULL;
}

static bool choose_route(struct exchange *exchange)
{
    struct client *client = exchange->client;
    const char *server = client->server;

    if (exchange->request->peer == PEER_CLUSTER)
        return route_to_cluster(exchange);
    if (!server && client->login.credentials)
        server = client->login.credentials->daemon;
    if (server)
        return route_directly(exchange, server);
    return (client->service_scheme || learn_scheme(client, exchange->request->optional)) &&
           route_through_proxy(exchange, client->service_scheme);
}

json_object *client_send(struct client *client, const struct client_request *request)
{
    struct exchange exchange = {.client = client, .request = request};

    if (choose_route(&exchange))
        run_exchange(&exchange);
    buffer_clear(&exchange.url);
    buffer_clear(&exchange.authority);
    return exchange.result;
}

/* Moves to the page after `page`. Returns false at the end. */
static bool add_next_page(struct buffer *path, enum client_peer peer, json_object *page, size_t had)
{
    char offset[24];

    if (peer == PEER_CLUSTER) {
        path_add_query(path, "continue", json_text(page, "metadata.continue"));
        return !text_is_empty(json_text(page, "metadata.continue"));
    }
    snprintf(offset, sizeof(offset), "%zu", had);
    path_add_query(path, "offset", offset);
    return json_len(json_array(page, "items")) > 0 && (int64_t)had < json_int(page, "total", 0);
}

json_object *client_list(struct client *client, const struct client_request *request)
{
    struct client_request next = *request;
    struct buffer path = {0};
    json_object *items = json_object_new_array();
    bool more = true;

    buffer_puts(&path, request->path);
    path_add_query(&path, "limit", "1000");
    for (size_t first_len = path.len; items && more;) {
        next.path = path.data;

        json_object *page = client_send(client, &next);

        JSON_EACH (each, json_array(page, "items"))
            json_push(items, json_hold(each.value));
        buffer_truncate(&path, first_len);
        more = add_next_page(&path, request->peer, page, json_len(items));
        if (!page) {
            json_free(items);
            items = NULL;
        }
        json_free(page);
    }
    buffer_clear(&path);
    return items;
}
