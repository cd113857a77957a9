/* http_client.h - concurrent HTTP/1.1 requests on the loop, over connections that are kept and
 * reused. Every request starts at once, so the caller limits how many there are. Callbacks run
 * outside libcurl and may start or cancel any request. */
#ifndef MUSTER_NET_HTTP_CLIENT_H
#define MUSTER_NET_HTTP_CLIENT_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

struct http_call;
struct http_client;
struct loop;

#define HTTP_MAX_RESPONSE ((size_t)1 << 30)

/* Where requests go. Certificates and keys are PEM text. Only `url` is required. */
struct http_origin {
    const char *url;         /* what each path is appended to */
    const char *ca;          /* the only authorities to trust; NULL for the system's */
    const char *certificate; /* the client's own */
    const char *key;
    const char *server_name; /* the name to verify, if not the URL's host */
    const char *proxy;       /* NULL follows the proxy variables, except for loopback */
    bool insecure;
};

struct http_response {
    int status;             /* 0 if the exchange failed, even partway */
    const char *error;      /* why it failed, or NULL */
    bool sent;              /* false if the server cannot have seen the request */
    int64_t retry_after_ms; /* 0 without that header */
    struct buffer body;     /* without what `data` has had */
};

struct http_request {
    const struct http_origin *origin;
    const char *method;
    const char *path;
    const char *const *headers; /* "Name: value", ended by NULL; may be NULL */
    const char *body;           /* must stay until the call ends; the rest is copied */
    size_t body_len;
    int64_t timeout_ms; /* 0 for none */

    /* If set, gets a 2xx body piece by piece. The first piece, which may be empty, comes as soon as
     * the headers have. */
    void (*data)(void *context, const char *bytes, size_t len);

    /* If set, gets each Warning header before `done`. It may not cancel the call. */
    void (*warning)(void *context, const char *header);

    /* The call is freed after this. */
    void (*done)(void *context, struct http_response *response);
    void *context;
};

struct http_client *http_client_create(struct loop *loop);

/* Cancels what is unfinished. Accepts NULL. Not for use from the client's own callbacks. */
void http_client_destroy(struct http_client *client);

/* Once the sockets have been served, leaves them alone for this long. Replies and watch events are
 * then taken in batches, which costs far less than waking for each. At first it is 0. */
void http_client_set_rest(struct http_client *client, int64_t rest_ms);

struct http_call *http_client_start(struct http_client *client, const struct http_request *request);

/* Frees the call without a callback. Accepts NULL, and is safe from `data` but not from `done`. */
void http_call_cancel(struct http_call *call);

void http_call_pause(struct http_call *call, bool paused);

/* `text` made safe as one path segment or query value. The caller frees it. */
char *http_escape(const char *text);

#endif
