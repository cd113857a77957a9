#include "tests/unit/restart/wire.h"

#include <string.h>
#include <time.h>
#include <uv.h>

#include "base/buffer.h"
#include "base/duration.h"
#include "base/list.h"
#include "base/text.h"
#include "base/vec.h"
#include "net/http_client.h"
#include "tests/unit/restart/store.h"
#include <stdio.h>

/* Most of a history is idle. Once it has been for a while, timers may be a little late. */
#define QUIET_MS (30 * SECOND_MS)
#define DOZE_MS (5 * SECOND_MS)

#define RECENT_MAX 64

struct wire wire;

struct http_call {
    struct http_request request;
    char *path;
    bool is_watch;
    bool is_open;
    struct buffer events; /* not yet delivered */
    struct link link;
};

/* By version, for a watch that starts a moment after its list. */
static struct event {
    char plural[32];
    struct buffer line;
} recent[RECENT_MAX];

static struct list calls;
static int64_t sleep_ms;
static int64_t busy_at;

static bool watches(const struct http_call *call, const char *plural)
{
    return call->is_watch && text_equal(store_target(call->path).plural, plural);
}

void wire_publish(const char *plural, const char *type, json_object *object)
{
    struct event *event = &recent[store_version() % RECENT_MAX];

    snprintf(event->plural, sizeof(event->plural), "%s", plural);
    buffer_truncate(&event->line, 0);
    buffer_printf(&event->line, "{\"type\":\"%s\",\"object\":%s}\n", type, json_dump(object, NULL));
    LIST_EACH (call, &calls, struct http_call, link) {
        if (watches(call, plural))
            buffer_puts(&call->events, event->line.data);
    }
}

static void catch_up(struct http_call *call, int64_t version)
{
    assert_in_range(store_version() - version, 0, RECENT_MAX);
    while (version++ < store_version()) {
        if (watches(call, recent[version % RECENT_MAX].plural))
            buffer_puts(&call->events, recent[version % RECENT_MAX].line.data);
    }
}

bool wire_allows_write(void)
{
    if (wire.writes_left == 0)
        return false;
    wire.writes_left--;
    return true;
}

static void call_free(struct http_call *call)
{
    list_remove(&call->link);
    buffer_clear(&call->events);
    free(call->path);
    free(call);
}

static void answer(struct http_call *call)
{
    const struct http_request *request = &call->request;
    json_object *body =
        request->body_len ? json_parse(request->body, request->body_len, NULL) : NULL;
    struct http_response response = {.sent = true};
    json_object *reply = store_serve(request->method, call->path, body, &response.status);
    const char *text = json_dump(reply, NULL);

    list_remove(&call->link);
    if (request->data)
        request->data(request->context, text, strlen(text));
    else
        buffer_puts(&response.body, text);
    /* The last write is made, and its reply is lost. */
    if (wire.writes_left != 0)
        request->done(request->context, &response);
    else
        list_append(&calls, &call->link);
    if (!call->link.list)
        call_free(call);
    buffer_clear(&response.body);
    json_free(reply);
    json_free(body);
}

static bool has_events(const struct http_call *call)
{
    return call->is_watch && (call->events.len || !call->is_open);
}

static void deliver_events(struct http_call *call)
{
    struct buffer events = call->events;

    call->events = (struct buffer){0};
    call->is_open = true;
    call->request.data(call->request.context, buffer_text(&events), events.len);
    buffer_clear(&events);
}

/* What has happened at one moment is seen in one turn, as it is in the lists after a restart. */
static void deliver_all_events(void)
{
    LIST_EACH (call, &calls, struct http_call, link) {
        if (has_events(call))
            deliver_events(call);
    }
}

/* A callback may start or cancel any call, so only one is served at a time. */
static struct http_call *next_due(void)
{
    VEC(struct http_call *) due = {0};

    LIST_EACH (call, &calls, struct http_call, link) {
        if (!call->is_watch || has_events(call))
            VEC_PUSH(&due, call);
    }

    struct http_call *call =
        due.len ? due.items[wire.races ? random_below(wire.races, due.len) : 0] : NULL;

    VEC_CLEAR(&due);
    return call;
}

static bool changes_the_cluster(const struct http_call *call)
{
    return !text_equal(call->request.method, "GET") && !strstr(call->path, "dryRun") &&
           !strstr(call->path, "/events");
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_uv_timer_start(uv_timer_t *timer, uv_timer_cb callback, uint64_t timeout,
                          uint64_t repeat);
int __wrap_uv_run(uv_loop_t *loop, uv_run_mode mode);
int __real_uv_run(uv_loop_t *loop, uv_run_mode mode);
int __wrap_uv_random(uv_loop_t *loop, uv_random_t *request, void *bytes, size_t len, unsigned flags,
                     uv_random_cb callback);
struct http_call *__wrap_http_client_start(struct http_client *client,
                                           const struct http_request *request);
void __wrap_http_call_cancel(struct http_call *call);
void __wrap_http_call_pause(struct http_call *call, bool paused);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    (void)clock;
    *time = (struct timespec){wire.now / 1000, wire.now % 1000 * 1000000};
    return 0;
}

int __wrap_uv_timer_start(uv_timer_t *timer, uv_timer_cb callback, uint64_t timeout,
                          uint64_t repeat)
{
    (void)timer, (void)callback, (void)repeat;
    sleep_ms = (int64_t)timeout;
    return 0;
}

int __wrap_uv_run(uv_loop_t *loop, uv_run_mode mode)
{
    if (mode != UV_RUN_ONCE)
        return __real_uv_run(loop, mode);

    struct http_call *call = wire.writes_left ? next_due() : NULL;

    /* Past use is written every minute, which ends no quiet. */
    if (call && !strstr(call->path, "/configmaps"))
        busy_at = wire.now + 1;
    if (call)
        wire.now++;
    else if (sleep_ms)
        wire.now = MIN(wire.now + MAX(sleep_ms, wire.now > busy_at + QUIET_MS ? DOZE_MS : 0),
                       MAX(wire.horizon, wire.now));
    if (call && call->is_watch)
        deliver_all_events();
    else if (call && (!changes_the_cluster(call) || wire_allows_write()))
        answer(call);
    return 0;
}

/* Back-offs then have no jitter, and a seed replays exactly. */
int __wrap_uv_random(uv_loop_t *loop, uv_random_t *request, void *bytes, size_t len, unsigned flags,
                     uv_random_cb callback)
{
    (void)loop, (void)request, (void)flags, (void)callback;
    memset(bytes, 0, len);
    return 0;
}

struct http_call *__wrap_http_client_start(struct http_client *client,
                                           const struct http_request *request)
{
    struct http_call *call = xcalloc(1, sizeof(*call));
    const char *version = strstr(request->path, "&resourceVersion=");

    (void)client;
    *call = (struct http_call){*request, xstrdup(request->path),
                               .is_watch = strstr(request->path, "watch=1")};
    list_append(&calls, &call->link);
    if (call->is_watch)
        catch_up(call, strtoll(strchr(version, '=') + 1, NULL, 10));
    return call;
}

void __wrap_http_call_cancel(struct http_call *call)
{
    if (call)
        call_free(call);
}

void __wrap_http_call_pause(struct http_call *call, bool paused)
{
    (void)call, (void)paused;
}
// NOLINTEND(bugprone-reserved-identifier)
