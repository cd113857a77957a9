/* http_exchange.h - what http_server.c and http_exchange.c share. Private to them. */
#ifndef MUSTER_NET_HTTP_EXCHANGE_H
#define MUSTER_NET_HTTP_EXCHANGE_H

#include <microhttpd.h>
#include <uv.h>

#include "base/buffer.h"
#include "net/http_server.h"

struct http_server {
    struct http_server_options options; /* without its strings */
    struct MHD_Daemon *daemon;
    struct tls_identity *identity;
    uv_poll_t activity;
    /* libmicrohttpd ignores the socket of a suspended connection, so this epoll set watches it. */
    int hangups;
    uv_poll_t hangup_activity;
    int open_handles;
    struct timer timer;
    struct task run;
    struct list suspended;
};

struct reply_header {
    char *name;
    char *value;
};

struct http_exchange {
    struct http_server *server;
    struct MHD_Connection *connection;
    const char *method;
    const char *path;
    struct buffer body;
    size_t received;
    bool handled;
    bool abandoned;
    struct link suspension;

    VEC(struct reply_header) headers;
    int status;
    struct MHD_Response *response; /* made, and not yet queued */

    struct http_stream_handler owner; /* zeroed once the owner has let go */
    struct buffer outgoing;
    size_t outgoing_sent;
    bool ended;
    bool complete;
};

void http_exchange_suspend(struct http_exchange *exchange);

/* Tells the owner, if there still is one, and has the connection closed. */
void http_exchange_abandon(struct http_exchange *exchange);

void http_exchange_destroy(struct http_exchange *exchange);

#endif
