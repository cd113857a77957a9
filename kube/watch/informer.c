#include "kube/watch/informer.h"

#include <inttypes.h>

#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/client/client.h"
#include "kube/client/parse.h"
#include "kube/watch/inventory.h"
#include "kube/watch/list_reader.h"
#include "kube/watch/watch_lines.h"
#include "net/backoff.h"
#include "net/http_client.h"
#include "net/loop.h"

#define PAGE_SIZE "500"
#define LIST_TIMEOUT_MS (2 * MINUTE_MS)
#define WATCH_SECONDS 300 /* up to twice this, at random */
#define WATCH_GRACE_MS (30 * SECOND_MS)
#define ABSENT_POLL_MS (5 * SECOND_MS)
#define FIRST_RETRY_MS 400
#define LONGEST_RETRY_MS (10 * SECOND_MS)

enum list_step {
    FIRST_PAGE,
    WHOLE_LIST, /* in one reply, from the server's cache */
    LATER_PAGE,
};

struct informer {
    struct kube_client *client;
    struct informer_spec spec; /* without its strings */
    char *path;
    char *query; /* the path and selectors, ending in ? or & */
    struct inventory inventory;
    bool synced;
    bool served;
    bool replay_wanted;

    struct kube_stream *stream; /* of a list or of the watch */

    struct list_reader list;
    enum list_step step;
    bool needs_pages;    /* the server has failed to give this list whole */
    int64_t relisted_at; /* when a list other than the first last ended, or INT64_MIN */

    char *version; /* where the watch resumes; NULL if a list is needed first */
    struct watch_lines lines;
    int64_t watch_started;
    bool watch_opened;
    bool watch_progressed;

    struct timer retry;
    int failures;
    char *problem;
};

static void start(void *context);

static void replace(char **slot, const char *text)
{
    char *copy = text_is_empty(text) ? NULL : xstrdup(text);

    free(*slot);
    *slot = copy;
}

static void stop(struct informer *informer)
{
    kube_stream_close(informer->stream);
    informer->stream = NULL;
    list_reader_clear(&informer->list);
    watch_lines_clear(&informer->lines);
    timer_stop(&informer->retry);
}

static void retry_later(struct informer *informer, int64_t at_least_ms)
{
    int64_t delay = backoff_delay(informer->failures++, FIRST_RETRY_MS, LONGEST_RETRY_MS);

    stop(informer);
    timer_after(&informer->retry, MAX(delay, at_least_ms));
}

static void report(struct informer *informer, const char *problem)
{
    if (!informer->problem && !kube_client_problem(informer->client))
        log_warn("cannot follow %s: %s; retrying", informer->path, problem);
    replace(&informer->problem, problem);
}

static void list_again(struct informer *informer)
{
    replace(&informer->version, NULL);
    retry_later(informer, 0);
}

static void end_listing(struct informer *informer)
{
    inventory_end_list(&informer->inventory);
    replace(&informer->problem, NULL);
    if (informer->synced) {
        informer->relisted_at = loop_now(kube_client_loop(informer->client));
        return;
    }
    informer->synced = true;
    if (informer->spec.synced)
        informer->spec.synced(informer->spec.context);
}

static void become_absent(struct informer *informer)
{
    if (informer->served)
        log_info("%s is no longer served", informer->path);
    stop(informer);
    replace(&informer->version, NULL);
    informer->served = false;
    inventory_begin_list(&informer->inventory, false);
    timer_after(&informer->retry, ABSENT_POLL_MS);
    end_listing(informer);
}

static void on_failure(struct informer *informer, const struct kube_reply *reply)
{
    if (reply->status == 404 && informer->spec.optional) {
        become_absent(informer);
    } else if (reply->status == 410) {
        list_again(informer);
    } else {
        report(informer, reply->message);
        retry_later(informer, reply->retry_after_ms);
    }
}

static bool on_line(void *context, const char *line, size_t len)
{
    struct informer *informer = context;
    struct error err = {"it has no type or no object"};
    json_object *event = informer->spec.parse(line, len, &err);
    json_object *object = json_map(event, "object");
    const char *type = json_text(event, "type");
    bool ok = type && object && !text_equal(type, "ERROR");

    if (ok) {
        replace(&informer->version, json_text(object, "metadata.resourceVersion"));
        informer->watch_progressed = true;
        if (!text_equal(type, "BOOKMARK"))
            inventory_take(&informer->inventory, object, text_equal(type, "DELETED"));
    } else if (!type || !object) {
        error_wrap(&err, "a watch event is invalid");
        report(informer, err.text);
    } else if (json_int(object, "code", 0) != 410) {
        report(informer, json_text_or_empty(object, "message"));
    }
    json_free(event);
    return ok;
}

static void on_watch_data(void *context, const char *bytes, size_t len)
{
    struct informer *informer = context;

    informer->watch_opened = true;
    replace(&informer->problem, NULL);
    if (!watch_lines_feed(&informer->lines, bytes, len, on_line, informer))
        list_again(informer);
}

static void on_watch_ended(void *context, struct kube_reply *reply)
{
    struct informer *informer = context;
    int64_t lasted = loop_now(kube_client_loop(informer->client)) - informer->watch_started;

    informer->stream = NULL;
    if (informer->watch_progressed || (informer->watch_opened && lasted >= SECOND_MS)) {
        informer->failures = 0;
        start(informer);
    } else if (informer->watch_opened ||
               (reply->status == 0 && !kube_client_problem(informer->client))) {
        retry_later(informer, 0);
    } else {
        /* 504: the server has not got this far, as after etcd was restored from a backup. */
        if (reply->status == 504)
            replace(&informer->version, NULL);
        on_failure(informer, reply);
    }
}

static void start_watch(struct informer *informer)
{
    static const struct kube_stream_handler handler = {on_watch_data, on_watch_ended};
    int64_t seconds = WATCH_SECONDS + random_below(WATCH_SECONDS);
    char *version = http_escape(informer->version);
    char *path = xasprintf("%swatch=1&allowWatchBookmarks=true&timeoutSeconds=%" PRId64
                           "&resourceVersion=%s",
                           informer->query, seconds, version);

    informer->watch_started = loop_now(kube_client_loop(informer->client));
    informer->watch_opened = informer->watch_progressed = false;
    informer->stream = kube_stream_open(informer->client, path,
                                        seconds * SECOND_MS + WATCH_GRACE_MS, &handler, informer);
    free(path);
    free(version);
}

static void on_item(void *context, const char *text, size_t len)
{
    struct informer *informer = context;
    struct error err;
    json_object *object = informer->spec.parse(text, len, &err);

    if (object)
        inventory_take(&informer->inventory, object, false);
    else
        log_warn("an item of %s is left out: %s", informer->path, err.text);
    json_free(object);
}

static void refuse_list(struct informer *informer)
{
    report(informer, "the reply is not a list");
    list_again(informer);
}

static void on_list_data(void *context, const char *bytes, size_t len)
{
    struct informer *informer = context;

    if (informer->synced && !informer->served)
        log_info("%s is now served", informer->path);
    informer->served = true;
    if (!list_reader_feed(&informer->list, bytes, len, on_item, informer))
        refuse_list(informer);
}

static void on_list_ended(void *context, struct kube_reply *reply);

/* `value` is what the step goes on from: a version for WHOLE_LIST, a token for LATER_PAGE. */
static void request_list(struct informer *informer, enum list_step step, const char *value)
{
    static const struct kube_stream_handler handler = {on_list_data, on_list_ended};
    static const char *const parameters[] = {
        [FIRST_PAGE] = "limit=" PAGE_SIZE,
        [WHOLE_LIST] = "resourceVersionMatch=NotOlderThan&resourceVersion=",
        [LATER_PAGE] = "limit=" PAGE_SIZE "&continue=",
    };
    char *escaped = http_escape(value);
    char *path = xasprintf("%s%s%s", informer->query, parameters[step], escaped);

    list_reader_clear(&informer->list);
    informer->step = step;
    if (step == WHOLE_LIST)
        inventory_begin_list(&informer->inventory, false);
    informer->stream =
        kube_stream_open(informer->client, path, LIST_TIMEOUT_MS, &handler, informer);
    free(path);
    free(escaped);
}

static void on_list_failed(struct informer *informer, const struct kube_reply *reply)
{
    informer->needs_pages |= informer->step == WHOLE_LIST;
    if (informer->step == WHOLE_LIST || (reply->status == 0 && informer->failures == 0))
        retry_later(informer, reply->retry_after_ms);
    else
        on_failure(informer, reply);
}

/* The server mostly reads later pages from etcd, at several times the cost of its cache. So a long
 * list is asked for whole, and the first page serves to say how fresh that must be. */
static void on_list_ended(void *context, struct kube_reply *reply)
{
    struct informer *informer = context;
    const char *version = json_text(informer->list.metadata, "resourceVersion");
    const char *token = json_text(informer->list.metadata, "continue");

    informer->stream = NULL;
    if (!reply->ok) {
        on_list_failed(informer, reply);
    } else if (text_is_empty(version) || !list_reader_is_whole(&informer->list)) {
        refuse_list(informer);
    } else if (text_is_empty(token)) {
        replace(&informer->version, version);
        list_reader_clear(&informer->list);
        informer->needs_pages = false;
        start_watch(informer);
        end_listing(informer);
    } else if (informer->step == FIRST_PAGE && !informer->needs_pages) {
        request_list(informer, WHOLE_LIST, version);
    } else {
        request_list(informer, LATER_PAGE, token);
    }
}

static void start(void *context)
{
    struct informer *informer = context;

    stop(informer);
    if (informer->version && !informer->replay_wanted) {
        start_watch(informer);
        return;
    }
    replace(&informer->version, NULL);
    inventory_begin_list(&informer->inventory, informer->replay_wanted);
    informer->replay_wanted = false;
    request_list(informer, FIRST_PAGE, "");
}

static void add_selector(struct buffer *query, const char *name, const char *selector)
{
    if (text_is_empty(selector))
        return;

    char *escaped = http_escape(selector);

    buffer_printf(query, "%s=%s&", name, escaped);
    free(escaped);
}

struct informer *informer_create(struct kube_client *client, const struct informer_spec *spec)
{
    struct informer *informer = xcalloc(1, sizeof(*informer));
    struct buffer query = {0};

    buffer_printf(&query, "%s?", spec->path);
    add_selector(&query, "labelSelector", spec->label_selector);
    add_selector(&query, "fieldSelector", spec->field_selector);
    informer->client = client;
    informer->relisted_at = INT64_MIN;
    informer->spec = *spec;
    informer->spec.parse = spec->parse ? spec->parse : kube_parse_object;
    informer->inventory.spec = &informer->spec;
    informer->path = xstrdup(spec->path);
    informer->query = buffer_take(&query);
    timer_init(&informer->retry, kube_client_loop(client), start, informer);
    start(informer);
    return informer;
}

void informer_destroy(struct informer *informer)
{
    if (!informer)
        return;
    stop(informer);
    inventory_clear(&informer->inventory);
    free(informer->path);
    free(informer->query);
    free(informer->version);
    free(informer->problem);
    free(informer);
}

bool informer_is_synced(const struct informer *informer)
{
    return informer->synced;
}

bool informer_is_served(const struct informer *informer)
{
    return informer->served;
}

bool informer_relisted_since(const struct informer *informer, int64_t time)
{
    return informer->relisted_at >= time;
}

const char *informer_problem(const struct informer *informer)
{
    return informer->problem;
}

const char *informer_uid(const struct informer *informer, const char *namespace, const char *name)
{
    return inventory_uid(&informer->inventory, namespace, name);
}

void informer_replay(struct informer *informer)
{
    informer->replay_wanted = true;
    timer_after(&informer->retry, 0);
}
