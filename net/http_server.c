/* http_server.c - drives libmicrohttpd from the loop, and gathers each request. */
#include "net/http_exchange.h"

#include <sys/epoll.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/error.h"
#include "base/text.h"
#include "net/address.h"

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"
#define RUNS_TO_FLUSH 4
#define ROOM_ON_TRUST (INT64_C(64) * 1024) /* for a body that has yet to come */

static void run(void *context)
{
    struct http_server *server = context;
    MHD_UNSIGNED_LONG_LONG wait;

    MHD_run(server->daemon);
    if (MHD_get_timeout(server->daemon, &wait) == MHD_YES)
        timer_after(&server->timer, (int64_t)MIN(wait, (MHD_UNSIGNED_LONG_LONG)HOUR_MS));
    else
        timer_stop(&server->timer);
}

static void on_activity(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    run(poll->data);
}

static void on_hangup(uv_poll_t *poll, int status, int events)
{
    struct http_server *server = poll->data;
    struct epoll_event hangup;

    (void)status;
    (void)events;
    /* One at a time, since an owner's callback may answer other exchanges. */
    while (epoll_wait(server->hangups, &hangup, 1, 0) == 1)
        http_exchange_abandon(hangup.data.ptr);
}

static enum MHD_Result send_or_wait(struct http_exchange *exchange)
{
    struct MHD_Response *response = exchange->response;

    if (exchange->abandoned)
        return MHD_NO;
    if (!response) {
        http_exchange_suspend(exchange);
        return MHD_YES;
    }
    enum MHD_Result result =
        MHD_queue_response(exchange->connection, (unsigned)exchange->status, response);

    exchange->response = NULL;
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse_size(struct http_exchange *exchange)
{
    exchange->handled = true;
    http_reply_error(exchange, 413, "the request body is larger than the limit of %zu bytes",
                     exchange->server->options.max_body);
    return send_or_wait(exchange);
}

static enum MHD_Result begin(struct http_exchange *exchange)
{
    const char *header = http_header(exchange, "Content-Length");
    int64_t len;

    if (!header || !text_to_int(header, &len) || len <= 0)
        return MHD_YES;
    if (len > (int64_t)exchange->server->options.max_body)
        return refuse_size(exchange);
    *buffer_room(&exchange->body, (size_t)MIN(len, ROOM_ON_TRUST)) = '\0';
    return MHD_YES;
}

/* No reply can be sent in mid-upload, so a chunked body past the limit is read and dropped, up to
 * as much again. */
static enum MHD_Result receive(struct http_exchange *exchange, const char *bytes, size_t *len)
{
    size_t limit = exchange->server->options.max_body;

    exchange->received += *len;
    if (exchange->received <= limit)
        buffer_append(&exchange->body, bytes, *len);
    *len = 0;
    return exchange->received / 2 <= limit ? MHD_YES : MHD_NO;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *upload, size_t *upload_len, void **slot)
{
    struct http_server *server = context;
    struct http_exchange *exchange = *slot;

    (void)version;
    if (!exchange) {
        *slot = exchange = xcalloc(1, sizeof(*exchange));
        exchange->server = server;
        exchange->connection = connection;
        exchange->method = method;
        exchange->path = path;
        return begin(exchange);
    }
    if (*upload_len > 0)
        return receive(exchange, upload, upload_len);
    if (exchange->received > server->options.max_body)
        return refuse_size(exchange);
    if (!exchange->handled) {
        exchange->handled = true;
        server->options.handle(server->options.context, exchange);
    }
    return send_or_wait(exchange);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **slot,
                         enum MHD_RequestTerminationCode code)
{
    (void)context;
    (void)connection;
    (void)code;
    if (*slot)
        http_exchange_destroy(*slot);
    *slot = NULL;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
                          enum MHD_ConnectionNotificationCode code)
{
    struct http_server *server = context;

    if (code == MHD_CONNECTION_NOTIFY_CLOSED)
        tls_identity_release(*slot);
    else if (server->identity)
        *slot = tls_identity_apply(
            server->identity,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);
}

static struct MHD_Daemon *start_daemon(struct http_server *server, int socket)
{
    const struct http_server_options *options = &server->options;
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME;
    unsigned idle_seconds = (unsigned)((options->idle_timeout_ms + SECOND_MS - 1) / SECOND_MS);
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)options->tls.certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)options->tls.key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };

    if (server->identity)
        flags |= MHD_USE_TLS;
    else
        tls[0].option = MHD_OPTION_END;
    /* clang-format off */
    return MHD_start_daemon(flags, 0, NULL, NULL, on_request, server,
                            MHD_OPTION_LISTEN_SOCKET, socket,
                            MHD_OPTION_CONNECTION_LIMIT, options->max_connections,
                            MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds,
                            MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
                            MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
                            MHD_OPTION_ARRAY, tls,
                            MHD_OPTION_END);
    /* clang-format on */
}

static void watch(struct http_server *server, uv_poll_t *poll, int fd, uv_poll_cb callback)
{
    loop_init_poll(server->run.loop, poll, fd);
    poll->data = server;
    uv_poll_start(poll, UV_READABLE, callback);
    server->open_handles++;
}

static bool start(struct http_server *server, struct error *err)
{
    const struct http_server_options *options = &server->options;

    if (options->tls.certificate && !http_server_renew(server, &options->tls, err))
        return false;

    int socket = address_listen(options->listen, err);

    if (socket < 0)
        return false;
    server->daemon = start_daemon(server, socket);
    if (!server->daemon)
        return error_set(err, "cannot start an HTTP server on %s", options->listen);
    server->hangups = loop_new_epoll();
    watch(server, &server->hangup_activity, server->hangups, on_hangup);
    watch(server, &server->activity,
          MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, on_activity);
    task_schedule(&server->run);
    return true;
}

struct http_server *http_server_create(struct loop *loop, const struct http_server_options *options,
                                       struct error *err)
{
    struct http_server *server = xcalloc(1, sizeof(*server));

    server->options = *options;
    timer_init(&server->timer, loop, run, server);
    task_init(&server->run, loop, run, server);
    if (start(server, err))
        return server;
    tls_identity_release(server->identity);
    free(server);
    return NULL;
}

static void on_closed(uv_handle_t *handle)
{
    struct http_server *server = handle->data;

    if (--server->open_handles == 0)
        free(server);
}

static void refuse_while_stopping(void *context, struct http_exchange *exchange)
{
    (void)context;
    http_add_header(exchange, "Connection", "close");
    http_reply_error(exchange, 503, "the server is stopping");
}

void http_server_destroy(struct http_server *server)
{
    if (!server)
        return;
    server->options.handle = refuse_while_stopping;
    for (int i = 0; i < RUNS_TO_FLUSH; i++)
        MHD_run(server->daemon);
    while (server->suspended.first)
        http_exchange_abandon(LIST_ITEM(server->suspended.first, struct http_exchange, suspension));
    uv_close((uv_handle_t *)&server->activity, on_closed);
    uv_close((uv_handle_t *)&server->hangup_activity, on_closed);
    MHD_stop_daemon(server->daemon);
    close(server->hangups);
    tls_identity_release(server->identity);
    timer_stop(&server->timer);
    task_cancel(&server->run);
}

int http_server_port(const struct http_server *server)
{
    return MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
}

bool http_server_renew(struct http_server *server, const struct tls_options *tls, struct error *err)
{
    struct tls_identity *identity = tls_identity_create(tls, err);

    if (!identity)
        return false;
    tls_identity_release(server->identity);
    server->identity = identity;
    return true;
}
