#include "kube/client/client.h"

#include "base/duration.h"
#include "base/log.h"
#include "kube/client/login.h"
#include "kube/client/reply.h"
#include "net/backoff.h"
#include "net/http_client.h"

#define MAX_CONNECTIONS 32
#define MAX_TRIES 10
#define DEFAULT_TIMEOUT_MS (30 * SECOND_MS)
#define FIRST_RETRY_MS 200
#define LONGEST_RETRY_MS (5 * SECOND_MS)
#define LONGEST_RETRY_AFTER_MS MINUTE_MS
#define REPLY_TIME_PER_SLACK 12
#define MOST_SLACK_MS 10

/* One per priority, lowest first. */
static const struct lane_rule {
    size_t assured; /* connections that it gets even when the others have taken all */
    size_t most;
} lane_rules[] = {
    {.assured = 0, .most = 2},
    {.assured = 2, .most = 8},
    {.assured = 2, .most = MAX_CONNECTIONS},
    {.assured = MAX_CONNECTIONS, .most = MAX_CONNECTIONS},
    {.assured = SIZE_MAX, .most = SIZE_MAX},
};

#define LANE_COUNT ARRAY_LEN(lane_rules)

struct lane {
    struct list waiting;
    struct list active;
};

struct kube_client {
    struct loop *loop;
    struct http_client *http;
    struct login login;
    struct lane lanes[LANE_COUNT];
    struct list streams;
    struct list resting; /* calls that wait to be tried again */
    struct task dispatch;
    kube_write_guard *guard;
    void *guard_context;
    struct kube_client_stats stats;
    int64_t busy_at;
    int64_t slack_ms;
    char *problem;
};

struct call {
    struct kube_client *client;
    struct kube_request request;
    const struct kube_stream_handler *stream; /* NULL unless this is a stream */
    char *path;
    char *body;
    struct http_call *transfer;
    int tries;
    int64_t sent_at;
    bool logged_in_again;
    bool paused;
    struct timer retry;
    struct link in_client;
    struct link in_owner;
};

struct kube_stream {
    struct call call;
};

static const struct {
    const char *verb;
    const char *content_type;
} methods[] = {
    [KUBE_GET] = {"GET", "Content-Type:"},
    [KUBE_POST] = {"POST", "Content-Type: application/json"},
    [KUBE_PUT] = {"PUT", "Content-Type: application/json"},
    [KUBE_DELETE] = {"DELETE", "Content-Type: application/json"},
    [KUBE_MERGE_PATCH] = {"PATCH", "Content-Type: application/merge-patch+json"},
    [KUBE_STRATEGIC_PATCH] = {"PATCH", "Content-Type: application/strategic-merge-patch+json"},
    [KUBE_JSON_PATCH] = {"PATCH", "Content-Type: application/json-patch+json"},
};

static struct lane *lane_of(const struct call *call)
{
    return &call->client->lanes[call->request.priority - KUBE_PRIORITY_EVENT];
}

/* Ends the owner's part in the call. */
static void disown(struct call *call)
{
    void (*release)(void *data) = call->request.release;

    list_remove(&call->in_owner);
    call->request.done = NULL;
    call->request.release = NULL;
    if (release)
        release(call->request.context);
}

static void call_destroy(struct call *call)
{
    disown(call);
    http_call_cancel(call->transfer);
    list_remove(&call->in_client);
    timer_stop(&call->retry);
    call->client->stats.unfinished -= !call->stream;
    free(call->path);
    free(call->body);
    free(call);
}

static void complete(struct call *call, struct kube_reply *reply)
{
    list_remove(&call->in_owner);
    list_remove(&call->in_client);
    if (call->request.done)
        call->request.done(call->request.context, reply);
    json_free(reply->parsed);
    call_destroy(call);
}

static void fail_unsent(struct call *call, const char *reason, const char *message)
{
    complete(call, &(struct kube_reply){.reason = reason, .message = message, .text = ""});
}

/* Logs only the start and the end of an outage. */
static void set_problem(struct kube_client *client, const char *problem)
{
    const char *server = kube_client_server(client);

    if (problem && !client->problem)
        log_error("cannot reach the API server at %s: %s; retrying", server, problem);
    else if (!problem && client->problem)
        log_info("reached the API server at %s", server);
    free(client->problem);
    client->problem = xstrdup(problem);
}

static void note_response(struct call *call, const struct http_response *response)
{
    struct kube_client *client = call->client;
    /* A broken stream alone says nothing: the server cuts watches all the time. */
    bool cut = call->stream && response->error && response->sent;

    client->stats.errors += (response->error && !cut) || response->status >= 500;
    client->stats.throttled += response->status == 429;
    if (!cut && response->status != 401)
        set_problem(client, response->error);
}

static void note_activity(const struct call *call)
{
    enum kube_priority priority = call->request.priority;

    if (call->request.method != KUBE_GET &&
        (priority == KUBE_PRIORITY_NORMAL || priority == KUBE_PRIORITY_BIND))
        call->client->busy_at = loop_now(call->client->loop);
}

static void note_slack(const struct call *call)
{
    struct kube_client *client = call->client;
    int64_t took = loop_now(client->loop) - call->sent_at;

    if (call->stream)
        return;
    client->slack_ms = client->stats.unfinished > MAX_CONNECTIONS
                           ? MIN(took / REPLY_TIME_PER_SLACK, MOST_SLACK_MS)
                           : 0;
    http_client_set_rest(client->http, client->slack_ms);
}

static void enqueue(void *context)
{
    struct call *call = context;
    struct list *waiting = &lane_of(call)->waiting;

    list_insert(waiting, call->tries > 0 ? NULL : waiting->last, &call->in_client);
    task_schedule(&call->client->dispatch);
}

/* How long to wait before another try, or TIME_NEVER. */
static int64_t retry_delay(struct call *call, const struct http_response *response)
{
    const struct kube_request *request = &call->request;
    bool repeatable = request->repeatable || request->method == KUBE_GET || request->dry_run;

    if (response->status == 401) {
        bool renewable = login_refused(&call->client->login, call->sent_at);

        if (renewable && !call->logged_in_again) {
            call->logged_in_again = true;
            return 0;
        }
        set_problem(call->client, "it does not accept the credentials (401 Unauthorized)");
    }
    if (call->request.once || call->tries >= MAX_TRIES)
        return TIME_NEVER;
    if ((response->status == 429 || response->status >= 500) && response->retry_after_ms > 0)
        return MIN(response->retry_after_ms, LONGEST_RETRY_AFTER_MS);
    if (response->status == 429 || (response->error && (repeatable || !response->sent)) ||
        (response->status >= 500 && request->repeatable))
        return backoff_delay(call->tries - 1, FIRST_RETRY_MS, LONGEST_RETRY_MS);
    return TIME_NEVER;
}

static void on_response(void *context, struct http_response *response)
{
    struct call *call = context;
    struct error message;

    call->transfer = NULL;
    task_schedule(&call->client->dispatch);
    note_response(call, response);
    note_activity(call);
    note_slack(call);

    int64_t delay = retry_delay(call, response);

    if (delay != TIME_NEVER) {
        list_append(&call->client->resting, &call->in_client);
        timer_after(&call->retry, delay);
        return;
    }
    struct kube_reply reply = kube_reply_from(response, &message);

    complete(call, &reply);
}

static void on_data(void *context, const char *bytes, size_t len)
{
    struct call *call = context;

    set_problem(call->client, NULL);
    call->stream->data(call->request.context, bytes, len);
}

static void transmit(struct call *call)
{
    struct kube_client *client = call->client;
    const struct credentials *credentials = client->login.credentials;
    char *authorization =
        credentials->token ? xasprintf("Authorization: Bearer %s", credentials->token) : NULL;
    const char *headers[] = {"Accept: application/json, */*",
                             methods[call->request.method].content_type, authorization, NULL};
    struct http_origin origin = credentials_origin(credentials);
    struct http_request request = {
        .origin = &origin,
        .method = methods[call->request.method].verb,
        .path = call->path,
        .headers = headers,
        .body = call->body,
        .body_len = call->body ? strlen(call->body) : 0,
        .timeout_ms = call->request.timeout_ms,
        .data = call->stream ? on_data : NULL,
        .done = on_response,
        .context = call,
    };

    list_append(call->stream ? &client->streams : &lane_of(call)->active, &call->in_client);
    note_activity(call);
    call->tries++;
    call->sent_at = loop_now(client->loop);
    call->transfer = http_client_start(client->http, &request);
    if (call->paused)
        http_call_pause(call->transfer, true);
    client->stats.reads += call->request.method == KUBE_GET;
    client->stats.writes += call->request.method != KUBE_GET;
    free(authorization);
}

static const char *write_refusal(const struct call *call)
{
    const struct kube_client *client = call->client;
    bool guarded = client->guard && call->request.method != KUBE_GET && !call->request.dry_run &&
                   !call->request.unguarded && call->request.priority != KUBE_PRIORITY_LEASE;

    return guarded ? client->guard(client->guard_context) : NULL;
}

static struct call *next_call(const struct kube_client *client)
{
    size_t busy = 0;

    /* Bindings have connections of their own, so that they do not hold up the next gang's pods. */
    for (size_t i = 0; i < KUBE_PRIORITY_BIND - KUBE_PRIORITY_EVENT; i++)
        busy += client->lanes[i].active.len;
    for (size_t i = LANE_COUNT; i-- > 0;) {
        const struct lane *lane = &client->lanes[i];
        size_t allowed = busy < MAX_CONNECTIONS ? lane_rules[i].most : lane_rules[i].assured;

        if (lane->waiting.first && lane->active.len < allowed)
            return LIST_ITEM(lane->waiting.first, struct call, in_client);
    }
    return NULL;
}

static void dispatch(void *context)
{
    struct kube_client *client = context;
    struct call *call;

    /* Bounded, since a callback may answer a refusal by sending the request again. */
    for (int left = 4 * MAX_CONNECTIONS; (call = next_call(client)); left--) {
        enum login_state state = login_check(&client->login);
        const char *refusal = write_refusal(call);

        if (state == LOGIN_PENDING)
            return;
        if (left == 0) {
            task_schedule(&client->dispatch);
            return;
        }
        if (state == LOGIN_FAILED) {
            set_problem(client, client->login.problem.text);
            fail_unsent(call, "", client->login.problem.text);
        } else if (refusal) {
            fail_unsent(call, "WriteRefused", refusal);
        } else {
            transmit(call);
        }
    }
}

struct kube_client *kube_client_create(struct loop *loop, struct credentials *credentials)
{
    struct kube_client *client = xcalloc(1, sizeof(*client));

    client->loop = loop;
    client->http = http_client_create(loop);
    task_init(&client->dispatch, loop, dispatch, client);
    login_init(&client->login, credentials, &client->dispatch);
    return client;
}

static void destroy_calls(struct list *calls)
{
    while (calls->first)
        call_destroy(LIST_ITEM(calls->first, struct call, in_client));
}

struct kube_client *kube_client_with_token(const struct kube_client *client, const char *token)
{
    const struct credentials *own = client->login.credentials;
    const struct credentials other = {.server = xstrdup(own->server),
                                      .namespace = xstrdup(own->namespace),
                                      .ca = xstrdup(own->ca),
                                      .server_name = xstrdup(own->server_name),
                                      .proxy = xstrdup(own->proxy),
                                      .insecure = own->insecure,
                                      .token = xstrdup(token)};

    return kube_client_create(client->loop, xmemdup(&other, sizeof(other)));
}

void kube_client_destroy(struct kube_client *client)
{
    if (!client)
        return;
    for (size_t i = 0; i < LANE_COUNT; i++) {
        destroy_calls(&client->lanes[i].waiting);
        destroy_calls(&client->lanes[i].active);
    }
    destroy_calls(&client->resting);
    destroy_calls(&client->streams);
    http_client_destroy(client->http);
    login_clear(&client->login);
    task_cancel(&client->dispatch);
    free(client->problem);
    free(client);
}

struct loop *kube_client_loop(const struct kube_client *client)
{
    return client->loop;
}

const char *kube_client_server(const struct kube_client *client)
{
    return client->login.credentials->server;
}

const char *kube_client_write_refusal(const struct kube_client *client)
{
    return client->guard ? client->guard(client->guard_context) : NULL;
}

const char *kube_client_problem(const struct kube_client *client)
{
    return client->problem;
}

void kube_client_guard_writes(struct kube_client *client, kube_write_guard *guard, void *context)
{
    client->guard = guard;
    client->guard_context = context;
}

int64_t kube_client_busy_at(const struct kube_client *client)
{
    return client->busy_at;
}

int64_t kube_client_slack_ms(const struct kube_client *client)
{
    return client->slack_ms;
}

struct kube_client_stats kube_client_stats(const struct kube_client *client)
{
    return client->stats;
}

/* Takes over `path`. */
static void call_start(struct call *call, struct kube_client *client,
                       const struct kube_request *request, char *path)
{
    call->client = client;
    call->request = *request;
    call->path = path;
    timer_init(&call->retry, client->loop, enqueue, call);
    enqueue(call);
}

void kube_send(struct kube_client *client, const struct kube_request *request, const char *path,
               ...)
{
    struct call *call = xcalloc(1, sizeof(*call));

    DECLARE_FORMATTED(target, path);
    call_start(call, client, request, target);
    if (request->dry_run) {
        call->path = xasprintf("%s%cdryRun=All", target, strchr(target, '?') ? '&' : '?');
        free(target);
    }
    if (request->body)
        call->body = xstrdup(json_dump(request->body, NULL));
    json_free(request->body);
    if (request->timeout_ms == 0)
        call->request.timeout_ms = DEFAULT_TIMEOUT_MS;
    if (request->owner)
        list_append(&request->owner->list, &call->in_owner);
    client->stats.unfinished++;
}

void kube_calls_cancel(struct kube_calls *calls)
{
    struct call *call;

    while ((call = LIST_ITEM(calls->list.first, struct call, in_owner))) {
        if (call->transfer) {
            /* Breaking off would cost the connection, and undo nothing. */
            call->request.once = true;
            call->logged_in_again = true;
            disown(call);
        } else {
            call_destroy(call);
        }
    }
}

size_t kube_calls_pending(const struct kube_calls *calls)
{
    return calls->list.len;
}

struct kube_stream *kube_stream_open(struct kube_client *client, const char *path,
                                     int64_t timeout_ms, const struct kube_stream_handler *handler,
                                     void *context)
{
    struct kube_stream *stream = xcalloc(1, sizeof(*stream));
    struct kube_request request = {
        .priority = KUBE_PRIORITY_LEASE,
        .once = true,
        .timeout_ms = timeout_ms,
        .done = handler->ended,
        .context = context,
    };

    stream->call.stream = handler;
    call_start(&stream->call, client, &request, xstrdup(path));
    return stream;
}

void kube_stream_pause(struct kube_stream *stream, bool paused)
{
    stream->call.paused = paused;
    if (stream->call.transfer)
        http_call_pause(stream->call.transfer, paused);
}

void kube_stream_close(struct kube_stream *stream)
{
    if (stream)
        call_destroy(&stream->call);
}

static void do_nothing(void *context)
{
    (void)context;
}

void kube_client_await(struct kube_client *client, int64_t most_ms)
{
    struct timer limit;

    timer_init(&limit, client->loop, do_nothing, NULL);
    timer_after(&limit, most_ms);
    while (timer_is_running(&limit) && kube_client_stats(client).unfinished > 0 &&
           !kube_client_problem(client))
        loop_turn(client->loop);
    timer_stop(&limit);
}
