#include "kube/recorder.h"

#include <inttypes.h>

#include "base/duration.h"
#include "base/log.h"
#include "base/strmap.h"
#include "base/text.h"
#include "kube/client/client.h"
#include "net/loop.h"
#include "net/timestamp.h"

#define MAX_WAITING 4096
#define MAX_SENDING 2
#define MAX_REMEMBERED 8192
#define REPEAT_WINDOW_MS (10 * MINUTE_MS)
#define LULL_MS 200
#define MAX_DELAY_MS (10 * SECOND_MS)
#define MAX_MESSAGE 1024
#define MAX_NAME_PREFIX 200

struct waiting_event {
    struct link link;
    char *api_version;
    char *kind;
    char *namespace;
    char *name;
    char *uid;
    char *reason;
    char *message;
    bool warning;
    int64_t time;
    int64_t serial;
};

/* The last event of an object. */
struct last_event {
    int64_t time;
    char *text;
};

struct recorder {
    struct kube_client *client;
    struct list waiting;
    size_t warnings; /* among those */
    struct timer lull;
    struct kube_calls calls;
    struct strmap last_by_uid; /* oldest first */
    int64_t serial;
    bool warned;
};

static void send_more(void *context);

struct recorder *recorder_create(struct kube_client *client)
{
    struct recorder *recorder = xcalloc(1, sizeof(*recorder));

    recorder->client = client;
    timer_init(&recorder->lull, kube_client_loop(client), send_more, recorder);
    return recorder;
}

static void drop_first(struct recorder *recorder)
{
    struct waiting_event *event = LIST_ITEM(recorder->waiting.first, struct waiting_event, link);

    list_remove(&event->link);
    recorder->warnings -= event->warning;
    free(event->api_version);
    free(event->kind);
    free(event->namespace);
    free(event->name);
    free(event->uid);
    free(event->reason);
    free(event->message);
    free(event);
}

static void free_last_event(void *value)
{
    struct last_event *last = value;

    if (last)
        free(last->text);
    free(last);
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    kube_calls_cancel(&recorder->calls);
    timer_stop(&recorder->lull);
    while (recorder->waiting.first)
        drop_first(recorder);
    strmap_clear(&recorder->last_by_uid, free_last_event);
    free(recorder);
}

static json_object *encode(const struct waiting_event *event)
{
    struct timestamp time = timestamp_format(event->time);
    json_object *body = JSON_OF("apiVersion", "v1", "kind", "Event", "reason", event->reason,
                                "message", event->message, "source.component", "muster");
    size_t prefix = MIN(strlen(event->name), MAX_NAME_PREFIX);

    while (prefix > 1 && strchr(".-", event->name[prefix - 1]))
        prefix--;
    json_set_textf(body, "metadata.name", "%.*s.%" PRIx64, (int)prefix, event->name, event->serial);
    json_set(body, "involvedObject",
             JSON_OF("apiVersion", event->api_version, "kind", event->kind, "namespace",
                     event->namespace, "name", event->name, "uid", event->uid));
    json_set_text(body, "type", event->warning ? "Warning" : "Normal");
    json_set_text(body, "reportingComponent", "muster");
    json_set_text(body, "firstTimestamp", time.text);
    json_set_text(body, "lastTimestamp", time.text);
    json_set_int(body, "count", 1);
    return body;
}

static void on_sent(void *context, struct kube_reply *reply)
{
    struct recorder *recorder = context;

    /* A namespace that is being deleted refuses events too, which is no news. */
    if (reply->status == 403 && !recorder->warned && !strstr(reply->message, "being terminated")) {
        recorder->warned = true;
        log_warn("cannot write events: %s", reply->message);
    }
    send_more(recorder);
}

/* A free connection is not enough: the API server's time for an event is taken from pods. */
static int64_t time_to_send(const struct recorder *recorder, const struct waiting_event *first)
{
    if (recorder->warnings > 0 || recorder->waiting.len > MAX_WAITING / 2)
        return 0;
    return MIN(kube_client_busy_at(recorder->client) + LULL_MS, first->time + MAX_DELAY_MS);
}

static void send_more(void *context)
{
    struct recorder *recorder = context;

    while (recorder->waiting.first && kube_calls_pending(&recorder->calls) < MAX_SENDING) {
        const struct waiting_event *event =
            LIST_ITEM(recorder->waiting.first, struct waiting_event, link);
        int64_t due = time_to_send(recorder, event);

        if (due > loop_now(kube_client_loop(recorder->client))) {
            timer_at(&recorder->lull, due);
            return;
        }
        struct kube_request request = {
            .method = KUBE_POST,
            .priority = KUBE_PRIORITY_EVENT,
            .body = encode(event),
            .done = on_sent,
            .context = recorder,
            .owner = &recorder->calls,
        };

        kube_send(recorder->client, &request, "/api/v1/namespaces/%s/events",
                  *event->namespace ? event->namespace : "default");
        drop_first(recorder);
    }
}

/* Remembers the event, unless it only repeats the object's last one. */
static bool is_news(struct recorder *recorder, const struct event *event, const char *message,
                    int64_t now)
{
    struct last_event next = {now, xasprintf("%s %s", event->reason, message)};
    const struct last_event *last = strmap_get(&recorder->last_by_uid, event->object.uid);

    if (last && now - last->time < REPEAT_WINDOW_MS && text_equal(last->text, next.text)) {
        free(next.text);
        return false;
    }
    free_last_event(strmap_remove(&recorder->last_by_uid, event->object.uid));
    strmap_put(&recorder->last_by_uid, event->object.uid, xmemdup(&next, sizeof(next)));
    STRMAP_EACH (each, &recorder->last_by_uid) {
        if (strmap_len(&recorder->last_by_uid) <= MAX_REMEMBERED &&
            now - ((const struct last_event *)each.value)->time < REPEAT_WINDOW_MS)
            break;
        free_last_event(strmap_remove(&recorder->last_by_uid, each.key));
    }
    return true;
}

void recorder_emit(struct recorder *recorder, const struct event *event, const char *format, ...)
{
    if (!recorder)
        return;

    int64_t now = loop_now(kube_client_loop(recorder->client));

    DECLARE_FORMATTED(message, format);
    message[text_cut(message, MAX_MESSAGE)] = '\0';
    if (!is_news(recorder, event, message, now)) {
        free(message);
        return;
    }
    /* Names end in a time in nanoseconds, as client-go's do, so that they sort in order. */
    recorder->serial = MAX(recorder->serial + 1, now * 1000000);

    struct waiting_event waiting = {
        .api_version = xstrdup(event->api_version),
        .kind = xstrdup(event->kind),
        .namespace = xstrdup(event->object.namespace),
        .name = xstrdup(event->object.name),
        .uid = xstrdup(event->object.uid),
        .reason = xstrdup(event->reason),
        .message = message,
        .warning = event->warning,
        .time = now,
        .serial = recorder->serial,
    };
    struct waiting_event *copy = xmemdup(&waiting, sizeof(waiting));

    list_append(&recorder->waiting, &copy->link);
    recorder->warnings += event->warning;
    if (recorder->waiting.len > MAX_WAITING)
        drop_first(recorder);
    send_more(recorder);
}
