/* recorder.c - keeps warnings and other events in a line each, so that no flood of the others can
 * push out a warning. */
#include "kube/recorder.h"

#include <inttypes.h>

#include "base/duration.h"
#include "base/log.h"
#include "base/strmap.h"
#include "base/text.h"
#include "kube/client/client.h"
#include "net/backoff.h"
#include "net/loop.h"
#include "net/timestamp.h"

#define MAX_SENDING 2
#define MAX_REMEMBERED 8192
#define REPEAT_WINDOW_MS (10 * MINUTE_MS)
#define LULL_MS 200
#define MAX_DELAY_MS (10 * SECOND_MS)
#define MAX_MESSAGE 1024
#define MAX_NAME_PREFIX 200
#define RETRY_FIRST_MS SECOND_MS
#define RETRY_MOST_MS (30 * SECOND_MS)

/* By default the API server keeps an event no longer than this. */
#define RETRY_FOR_MS HOUR_MS

struct waiting_event {
    struct link link;
    struct recorder *recorder;
    const char *merge_key; /* in `mergeable`, or NULL */
    char *api_version;
    char *kind;
    char *namespace;
    char *name;
    char *uid;
    char *reason;
    char *message;
    bool warning;
    int64_t first_time;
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
    struct list warnings;
    struct list others;
    struct list sending;
    struct strmap mergeable; /* the latest of each merge key, unless it has ever been sent */
    struct timer next_send;
    struct kube_calls calls;
    struct strmap last_by_uid; /* oldest first */
    int64_t serial;
    int64_t paused_until;
    int failures; /* in a row */
    bool told_of_refusal;
    bool told_of_drops; /* since the line of others was last empty */
    event_watcher *watcher;
    void *watcher_context;
};

static void send_more(void *context);

struct recorder *recorder_create(struct kube_client *client)
{
    struct recorder *recorder = xcalloc(1, sizeof(*recorder));

    recorder->client = client;
    timer_init(&recorder->next_send, kube_client_loop(client), send_more, recorder);
    return recorder;
}

static int64_t recorder_now(const struct recorder *recorder)
{
    return loop_now(kube_client_loop(recorder->client));
}

static struct waiting_event *first_of(const struct list *line)
{
    return LIST_ITEM(line->first, struct waiting_event, link);
}

static struct list *line_of(struct recorder *recorder, bool warning)
{
    return warning ? &recorder->warnings : &recorder->others;
}

static bool is_burst(const struct recorder *recorder)
{
    return recorder->warnings.len + recorder->others.len >= RECORDER_BURST;
}

static void stop_merging(struct waiting_event *event)
{
    strmap_remove(&event->recorder->mergeable, event->merge_key);
    event->merge_key = NULL;
}

static void event_destroy(struct waiting_event *event)
{
    stop_merging(event);
    list_remove(&event->link);
    free(event->api_version);
    free(event->kind);
    free(event->namespace);
    free(event->name);
    free(event->uid);
    free(event->reason);
    free(event->message);
    free(event);
}

static void give_up(struct waiting_event *event, const char *why)
{
    if (event->warning)
        log_warn("%s %s%s%s: %s: %s (not written as an event: %s)", event->kind, event->namespace,
                 *event->namespace ? "/" : "", event->name, event->reason, event->message, why);
    event_destroy(event);
}

static void give_up_all(struct list *line)
{
    LIST_EACH (event, line, struct waiting_event, link)
        give_up(event, "muster is stopping");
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
    timer_stop(&recorder->next_send);
    give_up_all(&recorder->sending);
    give_up_all(&recorder->warnings);
    give_up_all(&recorder->others);
    strmap_clear(&recorder->last_by_uid, free_last_event);
    free(recorder);
}

static json_object *encode(const struct waiting_event *event)
{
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
    json_set_text(body, "firstTimestamp", timestamp_format(event->first_time).text);
    json_set_text(body, "lastTimestamp", timestamp_format(event->time).text);
    json_set_int(body, "count", 1);
    return body;
}

/* Puts the event at the back of its line. */
static void line_up(struct recorder *recorder, struct waiting_event *event)
{
    struct list *line = line_of(recorder, event->warning);

    list_append(line, &event->link);
    if (line->len <= RECORDER_WAITING_MAX)
        return;
    if (!event->warning && !recorder->told_of_drops) {
        recorder->told_of_drops = true;
        log_warn("more than %d events wait to be written, so the oldest are dropped",
                 RECORDER_WAITING_MAX);
    }
    give_up(first_of(line), "too many wait");
}

/* It keeps its name, so a write that had happened after all is not made twice. */
static void try_again(struct recorder *recorder, struct waiting_event *event)
{
    recorder->paused_until =
        recorder_now(recorder) + backoff_delay(recorder->failures++, RETRY_FIRST_MS, RETRY_MOST_MS);
    line_up(recorder, event);
}

static void note_failure(struct recorder *recorder, struct waiting_event *event,
                         const struct kube_reply *reply)
{
    /* A replica that may not write would otherwise tell old news once it leads. */
    bool may_pass = kube_reply_is_transient(reply) && !text_equal(reply->reason, "WriteRefused");

    if (reply->status == 403 && !recorder->told_of_refusal) {
        recorder->told_of_refusal = true;
        log_warn("cannot write events: %s", reply->message);
    }
    if (may_pass && recorder_now(recorder) < event->time + RETRY_FOR_MS)
        try_again(recorder, event);
    else
        give_up(event, reply->message);
}

static void on_sent(void *context, struct kube_reply *reply)
{
    struct waiting_event *event = context;
    struct recorder *recorder = event->recorder;
    bool is_written = reply->ok || text_equal(reply->reason, "AlreadyExists");

    if (is_written) {
        recorder->failures = 0;
        recorder->paused_until = 0;
    }
    /* A namespace that is being deleted refuses events too, which is no news. */
    if (is_written || (reply->status == 403 && strstr(reply->message, "being terminated")))
        event_destroy(event);
    else
        note_failure(recorder, event, reply);
    send_more(recorder);
}

/* NULL if none waits. */
static struct waiting_event *next_to_send(const struct recorder *recorder)
{
    struct waiting_event *warning = first_of(&recorder->warnings);
    struct waiting_event *other = first_of(&recorder->others);

    if (!warning || !other)
        return warning ? warning : other;
    return is_burst(recorder) || warning->serial < other->serial ? warning : other;
}

/* A free connection is not enough: the API server's time for an event is taken from pods. */
static int64_t time_to_send(const struct recorder *recorder, const struct waiting_event *event)
{
    if (recorder->warnings.len > 0 || recorder->others.len > RECORDER_WAITING_MAX / 2)
        return 0;
    return MIN(kube_client_busy_at(recorder->client) + LULL_MS, event->first_time + MAX_DELAY_MS);
}

static void send_event(struct recorder *recorder, struct waiting_event *event)
{
    struct kube_request request = {
        .method = KUBE_POST,
        .priority = KUBE_PRIORITY_EVENT,
        .body = encode(event),
        .done = on_sent,
        .context = event,
        .owner = &recorder->calls,
    };

    stop_merging(event);
    list_append(&recorder->sending, &event->link);
    recorder->told_of_drops &= recorder->others.len > 0;
    kube_send(recorder->client, &request, "/api/v1/namespaces/%s/events",
              *event->namespace ? event->namespace : "default");
}

static void send_more(void *context)
{
    struct recorder *recorder = context;
    struct waiting_event *event = NULL;

    while (recorder->sending.len < MAX_SENDING && (event = next_to_send(recorder))) {
        int64_t due = MAX(time_to_send(recorder, event), recorder->paused_until);

        if (due > recorder_now(recorder)) {
            timer_at(&recorder->next_send, due);
            return;
        }
        send_event(recorder, event);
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

/* Warnings merge only with those of the same reason, so that a search by reason finds each. */
static char *merge_key_of(const struct event *event)
{
    return xasprintf("%s/%s/%s %d%s", event->object.namespace, event->object.name,
                     event->object.uid, event->warning, event->warning ? event->reason : "");
}

/* The merged event has the latest reason, and its message names the others. Returns false, and
 * changes nothing, if that would be too long. */
static bool merge(struct waiting_event *earlier, const char *reason, const char *message,
                  int64_t now)
{
    char *both = text_equal(earlier->reason, reason)
                     ? xasprintf("%s; %s", earlier->message, message)
                     : xasprintf("%s (%s); %s", earlier->message, earlier->reason, message);

    if (strlen(both) > MAX_MESSAGE) {
        free(both);
        return false;
    }
    free(earlier->message);
    free(earlier->reason);
    earlier->message = both;
    earlier->reason = xstrdup(reason);
    earlier->time = now;
    return true;
}

static struct waiting_event *event_create(struct recorder *recorder, const struct event *event,
                                          const char *message, int64_t now)
{
    /* Names end in a time in nanoseconds, as client-go's do, so that they sort in order. */
    recorder->serial = MAX(recorder->serial + 1, now * 1000000);

    struct waiting_event waiting = {
        .recorder = recorder,
        .api_version = xstrdup(event->api_version),
        .kind = xstrdup(event->kind),
        .namespace = xstrdup(event->object.namespace),
        .name = xstrdup(event->object.name),
        .uid = xstrdup(event->object.uid),
        .reason = xstrdup(event->reason),
        .message = xstrdup(message),
        .warning = event->warning,
        .first_time = now,
        .time = now,
        .serial = recorder->serial,
    };

    return xmemdup(&waiting, sizeof(waiting));
}

static void add_event(struct recorder *recorder, const struct event *event, const char *message,
                      int64_t now)
{
    char *key = merge_key_of(event);
    struct waiting_event *earlier = strmap_get(&recorder->mergeable, key);

    if (!earlier || !is_burst(recorder) || !merge(earlier, event->reason, message, now)) {
        struct waiting_event *added = event_create(recorder, event, message, now);

        if (earlier)
            stop_merging(earlier);
        added->merge_key = strmap_put(&recorder->mergeable, key, added);
        line_up(recorder, added);
    }
    free(key);
}

void recorder_watch(struct recorder *recorder, event_watcher *watcher, void *context)
{
    recorder->watcher = watcher;
    recorder->watcher_context = context;
}

void recorder_emit(struct recorder *recorder, const struct event *event, const char *format, ...)
{
    if (!recorder)
        return;

    int64_t now = recorder_now(recorder);

    DECLARE_FORMATTED(message, format);
    message[text_cut(message, MAX_MESSAGE)] = '\0';
    if (is_news(recorder, event, message, now)) {
        if (recorder->watcher)
            recorder->watcher(recorder->watcher_context, event, message);
        add_event(recorder, event, message, now);
        send_more(recorder);
    }
    free(message);
}
