/* http_exchange.c - one request and its reply. */
#include "net/http_exchange.h"

#include <sys/epoll.h>

#define STREAM_BLOCK_BYTES ((size_t)32 * 1024)

static int socket_of(const struct http_exchange *exchange)
{
    return MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
        ->connect_fd;
}

void http_exchange_suspend(struct http_exchange *exchange)
{
    struct epoll_event hangup = {.events = EPOLLRDHUP, .data.ptr = exchange};

    list_append(&exchange->server->suspended, &exchange->suspension);
    MHD_suspend_connection(exchange->connection);
    epoll_ctl(exchange->server->hangups, EPOLL_CTL_ADD, socket_of(exchange), &hangup);
}

static void resume(struct http_exchange *exchange)
{
    if (!exchange->suspension.list)
        return;
    list_remove(&exchange->suspension);
    epoll_ctl(exchange->server->hangups, EPOLL_CTL_DEL, socket_of(exchange), NULL);
    MHD_resume_connection(exchange->connection);
    task_schedule(&exchange->server->run);
}

void http_exchange_abandon(struct http_exchange *exchange)
{
    struct http_stream_handler owner = exchange->owner;

    exchange->owner = (struct http_stream_handler){0};
    exchange->abandoned = true;
    resume(exchange);
    if (owner.gone)
        owner.gone(owner.context);
}

void http_exchange_destroy(struct http_exchange *exchange)
{
    http_exchange_abandon(exchange);
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    VEC_EACH (header, &exchange->headers) {
        free(header->name);
        free(header->value);
    }
    VEC_CLEAR(&exchange->headers);
    buffer_clear(&exchange->body);
    buffer_clear(&exchange->outgoing);
    free(exchange);
}

const char *http_method(const struct http_exchange *exchange)
{
    return exchange->method;
}

const char *http_path(const struct http_exchange *exchange)
{
    return exchange->path;
}

const char *http_header(const struct http_exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *http_query(const struct http_exchange *exchange, const char *name)
{
    const char *value = NULL;

    if (MHD_lookup_connection_value_n(exchange->connection, MHD_GET_ARGUMENT_KIND, name,
                                      strlen(name), &value, NULL) != MHD_YES)
        return NULL;
    return value ? value : "";
}

const char *http_body(const struct http_exchange *exchange, size_t *len)
{
    *len = exchange->body.len;
    return buffer_text(&exchange->body);
}

char *http_client_name(const struct http_exchange *exchange)
{
    if (!exchange->server->identity)
        return NULL;
    return tls_client_name(
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)
            ->tls_session);
}

void http_add_header(struct http_exchange *exchange, const char *name, const char *value)
{
    if (!strpbrk(value, "\r\n"))
        VEC_PUSH(&exchange->headers, (struct reply_header){xstrdup(name), xstrdup(value)});
}

static void respond(struct http_exchange *exchange, int status, const char *content_type,
                    struct MHD_Response *response)
{
    if (!response)
        out_of_memory();
    MHD_add_response_header(response, "Content-Type", content_type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    VEC_EACH (header, &exchange->headers)
        MHD_add_response_header(response, header->name, header->value);
    exchange->status = status;
    exchange->response = response;
    resume(exchange);
}

void http_reply(struct http_exchange *exchange, int status, const char *content_type,
                const char *body, size_t len)
{
    exchange->owner = (struct http_stream_handler){0};
    respond(exchange, status, content_type,
            MHD_create_response_from_buffer(len, (void *)body, MHD_RESPMEM_MUST_COPY));
}

void http_reply_text(struct http_exchange *exchange, int status, const char *text)
{
    http_reply(exchange, status, "text/plain; charset=utf-8", text, strlen(text));
}

void http_reply_json(struct http_exchange *exchange, int status, json_object *taken)
{
    size_t len;
    const char *text = json_dump(taken, &len);

    http_reply(exchange, status, "application/json", text, len);
    json_free(taken);
}

void http_reply_error(struct http_exchange *exchange, int status, const char *format, ...)
{
    json_object *reply = json_object_new_object();

    DECLARE_FORMATTED(message, format);
    json_set_int(reply, "status_code", status);
    json_set_text(reply, "message", message);
    free(message);
    http_reply_json(exchange, status, reply);
}

void http_hold(struct http_exchange *exchange, loop_callback *gone, void *context)
{
    exchange->owner = (struct http_stream_handler){.gone = gone, .context = context};
}

static ssize_t read_stream(void *context, uint64_t position, char *out, size_t room)
{
    struct http_exchange *exchange = context;
    struct buffer *outgoing = &exchange->outgoing;

    (void)position;
    if (exchange->abandoned)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (outgoing->len == 0 && exchange->owner.drained)
        exchange->owner.drained(exchange->owner.context);
    if (outgoing->len == 0 && exchange->ended)
        return exchange->complete ? MHD_CONTENT_READER_END_OF_STREAM
                                  : MHD_CONTENT_READER_END_WITH_ERROR;
    if (outgoing->len == 0) {
        http_exchange_suspend(exchange);
        return 0;
    }
    size_t len = MIN(room, outgoing->len - exchange->outgoing_sent);

    memcpy(out, outgoing->data + exchange->outgoing_sent, len);
    exchange->outgoing_sent += len;
    /* Moving the rest only once half is sent keeps a large write linear. */
    if (exchange->outgoing_sent * 2 >= outgoing->len) {
        buffer_consume(outgoing, exchange->outgoing_sent);
        exchange->outgoing_sent = 0;
    }
    return (ssize_t)len;
}

void http_stream(struct http_exchange *exchange, int status, const char *content_type,
                 const struct http_stream_handler *handler)
{
    exchange->owner = *handler;
    respond(exchange, status, content_type,
            MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, read_stream,
                                              exchange, NULL));
}

size_t http_stream_write(struct http_exchange *exchange, const char *bytes, size_t len)
{
    if (len > 0) {
        buffer_append(&exchange->outgoing, bytes, len);
        resume(exchange);
    }
    return exchange->outgoing.len - exchange->outgoing_sent;
}

void http_stream_end(struct http_exchange *exchange, bool complete)
{
    exchange->owner = (struct http_stream_handler){0};
    exchange->ended = true;
    exchange->complete = complete;
    resume(exchange);
}
