/* http_client.c - drives libcurl from the loop, and hands each call's data to its owner. */
#include "net/http_client.h"

#include <ctype.h>
#include <curl/curl.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <uv.h>

#include "base/duration.h"
#include "base/log.h"
#include "net/address.h"
#include "net/loop.h"

#define CONNECT_TIMEOUT_MS 10000L
#define KEPT_CONNECTIONS 128L
#define KEEPALIVE_SECONDS 15L
#define READ_BUFFER_BYTES (64L * 1024)
#define SPARE_BYTES_MAX ((size_t)1024 * 1024)
#define SOCKETS_PER_ROUND 64
#define ROUNDS_PER_TURN 16

struct http_client {
    CURLM *multi;
    struct timer timer;
    struct task deliver;
    struct list calls;
    struct list with_news; /* calls with data or a result for their owner */
    struct buffer spare;   /* empty; it saves growing a buffer for each piece of a stream */

    /* Sockets come and go with each request, which costs less in an epoll set than in libuv. */
    int sockets;
    uv_poll_t activity; /* of that set; stopped during a rest */
    struct timer rest;
    int64_t rest_ms;
};

struct http_call {
    struct http_client *client;
    struct http_request request; /* only the callbacks stay valid */
    CURL *easy;
    struct curl_slist *headers;
    struct curl_slist *connect_to;
    struct buffer body;
    bool just_opened; /* the headers are in, and `data` has not been called since */
    bool finished;
    CURLcode result;
    char error[CURL_ERROR_SIZE];
    struct link link;
    struct link news;
};

static long status_of(const struct http_call *call)
{
    long status = 0;

    curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static bool has_data_to_stream(const struct http_call *call)
{
    return call->request.data && (call->just_opened || call->body.len > 0) &&
           status_of(call) / 100 == 2;
}

static void announce(struct http_call *call)
{
    list_append(&call->client->with_news, &call->news);
    task_schedule(&call->client->deliver);
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
    struct http_call *call = context;

    if (call->body.len + size * count > HTTP_MAX_RESPONSE)
        return 0;
    if (call->request.data && !call->body.data) {
        call->body = call->client->spare;
        call->client->spare = (struct buffer){0};
    }
    /* Growing from nothing would add 2% to the daemon's instructions with gangs of 1,000. */
    if (!call->body.data)
        buffer_room(&call->body, READ_BUFFER_BYTES);
    buffer_append(&call->body, bytes, size * count);
    if (has_data_to_stream(call))
        announce(call);
    return size * count;
}

static size_t on_header(char *line, size_t size, size_t count, void *context)
{
    struct http_call *call = context;

    if (count > 0 && (*line == '\r' || *line == '\n')) {
        call->just_opened = true;
        announce(call);
    }
    return size * count;
}

static void finish(struct http_call *call)
{
    struct http_request request = call->request;
    struct http_response response = {.body = call->body};
    char *error = NULL;
    curl_off_t retry_after = 0;
    long sent = 0;

    curl_easy_getinfo(call->easy, CURLINFO_REQUEST_SIZE, &sent);
    curl_easy_getinfo(call->easy, CURLINFO_RETRY_AFTER, &retry_after);
    if (call->result == CURLE_OK)
        response.status = (int)status_of(call);
    else if (call->result == CURLE_WRITE_ERROR)
        error = xstrdup("the reply is larger than 1 GiB");
    else
        error = xstrdup(call->error[0] ? call->error : curl_easy_strerror(call->result));
    response.error = error;
    response.sent = sent > 0;
    response.retry_after_ms = MIN(MAX(retry_after, 0), 3600) * SECOND_MS;

    struct curl_header *header = NULL;

    for (size_t i = 0; request.warning && curl_easy_header(call->easy, "Warning", i, CURLH_HEADER,
                                                           -1, &header) == CURLHE_OK;
         i++)
        request.warning(request.context, header->value);
    call->body = (struct buffer){0};
    http_call_cancel(call);
    request.done(request.context, &response);
    buffer_clear(&response.body);
    free(error);
}

/* Takes over `used`. With the other buffers that start large, this saves 2% of the daemon's
 * instructions with gangs of 1,000. */
static void keep_larger_spare(struct http_client *client, struct buffer used)
{
    if (used.cap <= client->spare.cap || used.cap > SPARE_BYTES_MAX) {
        buffer_clear(&used);
        return;
    }
    buffer_clear(&client->spare);
    buffer_truncate(&used, 0);
    client->spare = used;
}

static void deliver(void *context)
{
    struct http_client *client = context;
    struct http_call *call;

    while ((call = LIST_ITEM(client->with_news.first, struct http_call, news))) {
        if (has_data_to_stream(call)) {
            /* The call stays in the list: it may be finished too, or be cancelled from here. */
            struct buffer piece = call->body;

            call->body = (struct buffer){0};
            call->just_opened = false;
            call->request.data(call->request.context, buffer_text(&piece), piece.len);
            keep_larger_spare(client, piece);
        } else if (call->finished) {
            finish(call);
        } else {
            list_remove(&call->news);
        }
    }
}

static void act(struct http_client *client, curl_socket_t socket, int events)
{
    const CURLMsg *message;
    int count;

    curl_multi_socket_action(client->multi, socket, events, &count);
    while ((message = curl_multi_info_read(client->multi, &count))) {
        struct http_call *call;

        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, (char **)&call);
        call->finished = true;
        call->result = message->data.result;
        announce(call);
    }
}

/* At once, so that what the owners defer still runs in this turn. */
static void deliver_now(struct http_client *client)
{
    task_cancel(&client->deliver);
    deliver(client);
}

static void on_timer(void *context)
{
    act(context, CURL_SOCKET_TIMEOUT, 0);
    deliver_now(context);
}

static int set_timer(CURLM *multi, long delay_ms, void *context)
{
    struct http_client *client = context;

    (void)multi;
    /* The loop's clock rounds down, and libcurl does not ask again after an early call. */
    timer_after(&client->timer, delay_ms < 0 ? TIME_NEVER : delay_ms + (delay_ms > 0));
    return 0;
}

/* Returns whether any socket was ready. */
static bool act_on_ready_sockets(struct http_client *client)
{
    struct epoll_event ready[SOCKETS_PER_ROUND];
    int count = epoll_wait(client->sockets, ready, SOCKETS_PER_ROUND, 0);

    for (int i = 0; i < count; i++) {
        /* After an error, reading or writing is what tells libcurl the cause. */
        bool broken = ready[i].events & (EPOLLERR | EPOLLHUP);

        act(client, ready[i].data.fd,
            (broken || ready[i].events & EPOLLIN ? CURL_CSELECT_IN : 0) |
                (broken || ready[i].events & EPOLLOUT ? CURL_CSELECT_OUT : 0));
    }
    deliver_now(client);
    return count > 0;
}

static void on_activity(uv_poll_t *poll, int status, int events);

static void serve_sockets(void *context)
{
    struct http_client *client = context;
    int rounds = 0;

    while (rounds < ROUNDS_PER_TURN && act_on_ready_sockets(client))
        rounds++;

    /* A rest helps neither when nothing has come, nor when more is there to read. */
    bool rests = client->rest_ms > 0 && rounds > 0 && rounds < ROUNDS_PER_TURN;
    bool listens = uv_is_active((uv_handle_t *)&client->activity);

    if (rests)
        timer_after(&client->rest, client->rest_ms);
    if (rests && listens)
        uv_poll_stop(&client->activity);
    else if (!rests && !listens)
        uv_poll_start(&client->activity, UV_READABLE, on_activity);
}

static void on_activity(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    serve_sockets(poll->data);
}

static int watch_socket(CURL *easy, curl_socket_t socket, int what, void *context, void *known)
{
    struct http_client *client = context;
    struct epoll_event wanted = {
        .events = (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0),
        .data.fd = socket,
    };

    (void)easy;
    (void)known;
    if (what == CURL_POLL_REMOVE)
        epoll_ctl(client->sockets, EPOLL_CTL_DEL, socket, NULL);
    else if (epoll_ctl(client->sockets, EPOLL_CTL_ADD, socket, &wanted) != 0)
        epoll_ctl(client->sockets, EPOLL_CTL_MOD, socket, &wanted);
    return 0;
}

struct http_client *http_client_create(struct loop *loop)
{
    struct http_client *client = xcalloc(1, sizeof(*client));

    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(client->multi = curl_multi_init()))
        log_fatal("cannot start libcurl");
    client->sockets = loop_new_epoll();
    loop_init_poll(loop, &client->activity, client->sockets);
    client->activity.data = client;
    uv_poll_start(&client->activity, UV_READABLE, on_activity);
    timer_init(&client->rest, loop, serve_sockets, client);
    timer_init(&client->timer, loop, on_timer, client);
    task_init(&client->deliver, loop, deliver, client);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, KEPT_CONNECTIONS);
    return client;
}

static void on_closed(uv_handle_t *activity)
{
    free(activity->data);
}

void http_client_destroy(struct http_client *client)
{
    if (!client)
        return;
    LIST_EACH (call, &client->calls, struct http_call, link)
        http_call_cancel(call);
    curl_multi_cleanup(client->multi);
    curl_global_cleanup();
    buffer_clear(&client->spare);
    timer_stop(&client->timer);
    timer_stop(&client->rest);
    task_cancel(&client->deliver);
    uv_close((uv_handle_t *)&client->activity, on_closed);
    close(client->sockets);
}

void http_client_set_rest(struct http_client *client, int64_t rest_ms)
{
    client->rest_ms = rest_ms;
}

static void set_pem(CURL *easy, CURLoption option, const char *pem)
{
    struct curl_blob blob = {(void *)pem, pem ? strlen(pem) : 0, CURL_BLOB_COPY};

    if (pem)
        curl_easy_setopt(easy, option, &blob);
}

static void set_tls(CURL *easy, const struct http_origin *origin)
{
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, origin->insecure ? 0L : 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, origin->insecure ? 0L : 2L);
    if (origin->ca || origin->insecure) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    set_pem(easy, CURLOPT_CAINFO_BLOB, origin->ca);
    set_pem(easy, CURLOPT_SSLCERT_BLOB, origin->certificate);
    set_pem(easy, CURLOPT_SSLKEY_BLOB, origin->key);
}

/* libcurl verifies the URL's host, so the server's name goes there and the real host aside. */
static char *rename_host(struct http_call *call, CURLU *url, const char *host, const char *name)
{
    char *route = xasprintf("::%s:", host);
    char *renamed = NULL;

    call->connect_to = curl_slist_append(NULL, route);
    curl_easy_setopt(call->easy, CURLOPT_CONNECT_TO, call->connect_to);
    free(route);
    curl_url_set(url, CURLUPART_HOST, name, 0);
    curl_url_get(url, CURLUPART_URL, &renamed, 0);
    return renamed;
}

static void set_target(struct http_call *call, const struct http_origin *origin, const char *path)
{
    char *text = xasprintf("%s%s", origin->url, path);
    CURLU *url = curl_url();
    char *host = NULL;
    char *renamed = NULL;

    curl_url_set(url, CURLUPART_URL, text, CURLU_PATH_AS_IS);
    curl_url_get(url, CURLUPART_HOST, &host, 0);
    if (host && origin->server_name)
        renamed = rename_host(call, url, host, origin->server_name);
    curl_easy_setopt(call->easy, CURLOPT_URL, renamed ? renamed : text);
    if (origin->proxy || (host && address_is_loopback(host)))
        curl_easy_setopt(call->easy, CURLOPT_PROXY, origin->proxy ? origin->proxy : "");
    curl_free(renamed);
    curl_free(host);
    curl_url_cleanup(url);
    free(text);
}

static void set_message(struct http_call *call, const struct http_request *request)
{
    call->headers = curl_slist_append(NULL, "Expect:");
    for (const char *const *header = request->headers; header && *header; header++)
        call->headers = curl_slist_append(call->headers, *header);
    curl_easy_setopt(call->easy, CURLOPT_HTTPHEADER, call->headers);
    curl_easy_setopt(call->easy, CURLOPT_USERAGENT, "muster/" MUSTER_VERSION);
    curl_easy_setopt(call->easy, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->body) {
        curl_easy_setopt(call->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_len);
        curl_easy_setopt(call->easy, CURLOPT_POSTFIELDS, request->body);
    }
}

static void set_transport(CURL *easy, int64_t timeout_ms)
{
    /* Older libcurl can report an aborted HTTP/2 body as complete. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
#if LIBCURL_VERSION_NUM >= 0x075500
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, READ_BUFFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, KEEPALIVE_SECONDS / 3);
}

struct http_call *http_client_start(struct http_client *client, const struct http_request *request)
{
    struct http_call *call = xcalloc(1, sizeof(*call));

    call->client = client;
    call->request = *request;
    call->easy = curl_easy_init();
    if (!call->easy)
        out_of_memory();
    curl_easy_setopt(call->easy, CURLOPT_PRIVATE, call);
    curl_easy_setopt(call->easy, CURLOPT_ERRORBUFFER, call->error);
    curl_easy_setopt(call->easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(call->easy, CURLOPT_WRITEDATA, call);
    if (request->data) {
        curl_easy_setopt(call->easy, CURLOPT_HEADERFUNCTION, on_header);
        curl_easy_setopt(call->easy, CURLOPT_HEADERDATA, call);
    }
    set_transport(call->easy, request->timeout_ms);
    set_tls(call->easy, request->origin);
    set_target(call, request->origin, request->path);
    set_message(call, request);
    list_append(&client->calls, &call->link);
    curl_multi_add_handle(client->multi, call->easy);
    return call;
}

void http_call_cancel(struct http_call *call)
{
    if (!call)
        return;
    curl_multi_remove_handle(call->client->multi, call->easy);
    curl_easy_cleanup(call->easy);
    curl_slist_free_all(call->headers);
    curl_slist_free_all(call->connect_to);
    list_remove(&call->link);
    list_remove(&call->news);
    buffer_clear(&call->body);
    free(call);
}

void http_call_pause(struct http_call *call, bool paused)
{
    if (!call->finished)
        curl_easy_pause(call->easy, paused ? CURLPAUSE_RECV : CURLPAUSE_CONT);
}

char *http_escape(const char *text)
{
    /* A segment of only dots would move up the path. */
    const char *plain = text[strspn(text, ".")] ? "-._~" : "";
    struct buffer out = {0};

    for (; *text; text++) {
        if (isalnum((unsigned char)*text) || strchr(plain, *text))
            buffer_append(&out, text, 1);
        else
            buffer_printf(&out, "%%%02X", (unsigned char)*text);
    }
    return buffer_take(&out);
}
