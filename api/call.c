#include "api/call.h"

#include <inttypes.h>

#include "api/state.h"
#include "base/text.h"

#define SLICE_BYTES ((size_t)64 << 10)
#define SLICE_STEPS 1000
#define MESSAGE_MAX 2000

static void call_destroy(void *context)
{
    struct call *call = context;

    list_remove(&call->piece.link);
    list_remove(&call->link);
    kube_calls_cancel(&call->requests);
    review_cancel(call);
    snapshot_cancel(call);
    if (call->release)
        call->release(call->data);
    names_clear(&call->params);
    names_clear(&call->keys);
    json_free(call->user);
    buffer_clear(&call->out.text);
    free(call);
}

struct call *call_create(struct api *api, struct http_exchange *exchange)
{
    struct call *call = xcalloc(1, sizeof(*call));

    call->api = api;
    call->exchange = exchange;
    http_hold(exchange, call_destroy, call);
    http_add_header(exchange, "Cache-Control", "no-store");
    http_add_header(exchange, "Content-Security-Policy", "default-src 'none'; sandbox");
    return call;
}

static void run_next(void *context)
{
    struct call *call = context;

    call->next(call);
}

void call_continue(struct call *call, call_step *step)
{
    call->next = step;
    pacer_add(&call->api->pacer, &call->piece, run_next, call);
}

void call_reply_as(struct call *call, int status, const char *content_type)
{
    if (status == 401)
        http_add_header(call->exchange, "WWW-Authenticate", "Bearer");
    if (status == 429 || status == 503)
        http_add_header(call->exchange, "Retry-After", "1");
    http_reply(call->exchange, status, content_type, buffer_text(&call->out.text),
               call->out.text.len);
    call_destroy(call);
}

void call_reply(struct call *call)
{
    call_reply_as(call, 200, JSON_TYPE);
}

void write_error(struct writer *out, int status, const char *format, va_list args)
{
    char *message = xvasprintf(format, args);

    message[text_cut(message, MESSAGE_MAX)] = '\0';
    buffer_clear(&out->text);
    out->needs_comma = false;
    begin_map(out, NULL);
    put_int(out, "status_code", status);
    put_text(out, "message", message);
    put_text(out, "description", message);
    end_map(out);
    free(message);
}

bool call_fail(struct call *call, int status, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    write_error(&call->out, status, format, args);
    va_end(args);
    call_reply_as(call, status, JSON_TYPE);
    return false;
}

void call_fail_for(struct call *call, const struct kube_reply *reply)
{
    int status = reply->status;

    if (status == 400 || status == 404 || status == 409 || status == 413 || status == 422)
        call_fail(call, status, "%s", reply->message);
    else
        call_fail(call, 502, "the Kubernetes API server: %s", reply->message);
}

void call_open_stream(struct call *call, const char *content_type, loop_callback *drained)
{
    call->streaming = true;
    http_stream(call->exchange, 200, content_type,
                &(struct http_stream_handler){drained, call_destroy, call});
}

size_t call_flush(struct call *call)
{
    size_t unsent = http_stream_write(call->exchange, call->out.text.data, call->out.text.len);

    buffer_truncate(&call->out.text, 0);
    return unsent;
}

void call_end_stream(struct call *call, bool complete)
{
    http_stream_end(call->exchange, complete);
    call_destroy(call);
}

static bool fill_slice(struct call *call)
{
    for (int step = 0; step < SLICE_STEPS && call->out.text.len < SLICE_BYTES; step++) {
        if (!call->source(call))
            return false;
    }
    return true;
}

static void send_slice(struct call *call)
{
    bool more = fill_slice(call);
    size_t unsent = call_flush(call);

    if (!more)
        call_end_stream(call, true);
    else if (unsent == 0)
        call_continue(call, send_slice);
}

static void on_drained(void *call)
{
    call_continue(call, send_slice);
}

void call_stream(struct call *call, const char *content_type, call_source *source)
{
    call->source = source;
    if (!fill_slice(call)) {
        call_reply_as(call, 200, content_type);
        return;
    }
    call_open_stream(call, content_type, on_drained);
    call_flush(call);
}

static bool next_item(struct call *call)
{
    if (call->cursor == call->keys.len) {
        buffer_puts(&call->out.text, call->tail);
        return false;
    }
    call->write_item(call, call->keys.items[call->cursor++]);
    return true;
}

void call_stream_items(struct call *call, void (*write_item)(struct call *call, const char *key),
                       const char *tail)
{
    call->write_item = write_item;
    call->tail = tail;
    call_stream(call, JSON_TYPE, next_item);
}

const char *call_query(const struct call *call, const char *name)
{
    const char *value = http_query(call->exchange, name);

    return text_is_empty(value) ? NULL : value;
}

bool call_query_int(struct call *call, const char *name, int64_t least, int64_t most,
                    int64_t *value)
{
    const char *text = call_query(call, name);

    if (!text || (text_to_int(text, value) && *value >= least && *value <= most))
        return true;
    if (most == INT64_MAX)
        return call_fail(call, 400, "%s: \"%s\" is not a whole number of %" PRId64 " or more", name,
                         text, least);
    return call_fail(call, 400, "%s: \"%s\" is not a whole number from %" PRId64 " to %" PRId64,
                     name, text, least, most);
}

static bool choose(struct call *call, const char *name, const char *text,
                   const char *const *choices, int *index)
{
    struct buffer all = {0};

    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(text, choices[i]) == 0) {
            *index = i;
            return true;
        }
    }
    for (int i = 0; choices[i]; i++)
        buffer_printf(&all, "%s%s", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    call_fail(call, 400, "%s: \"%s\" is not %s", name, text, all.data);
    buffer_clear(&all);
    return false;
}

bool call_query_choice(struct call *call, const char *name, const char *const *choices, int *index)
{
    const char *text = call_query(call, name);

    return !text || choose(call, name, text, choices, index);
}

bool call_query_choices(struct call *call, const char *name, const char *const *choices,
                        unsigned *bits)
{
    const char *text = call_query(call, name);
    bool ok = true;

    if (text)
        *bits = 0;
    while (ok && text) {
        const char *end = strchrnul(text, ',');
        char *word = xstrndup(text, (size_t)(end - text));
        int index = 0;

        text = *end ? end + 1 : NULL;
        ok = choose(call, name, word, choices, &index);
        *bits |= 1U << index;
        free(word);
    }
    return ok;
}

bool call_query_flag(struct call *call, const char *name, bool *flag)
{
    static const char *const choices[] = {"false", "true", "0", "1", NULL};
    int index = *flag;

    if (!call_query_choice(call, name, choices, &index))
        return false;
    *flag = index % 2;
    return true;
}

bool call_query_page(struct call *call, const char *const *orders, struct page *page)
{
    const char *sort = orders ? call_query(call, "sort") : NULL;
    bool reversed = sort && *sort == '-';
    int64_t offset = 0;
    int64_t limit = PAGE_DEFAULT;

    if (!call_query_int(call, "offset", 0, INT64_MAX, &offset) ||
        !call_query_int(call, "limit", 0, PAGE_MAX, &limit))
        return false;
    *page = (struct page){(size_t)offset, (size_t)limit, 0, reversed ? -1 : 1};
    return !sort || choose(call, "sort", sort + reversed, orders, &page->sort);
}

size_t page_end(const struct page *page, size_t total)
{
    return MAX(MIN(page->offset + page->limit, total), page->offset);
}

void begin_page(struct writer *out, const struct page *page, size_t total)
{
    put_int(out, "total", (int64_t)total);
    put_int(out, "offset", (int64_t)page->offset);
    begin_list(out, "items");
}
