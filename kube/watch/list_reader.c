#include "kube/watch/list_reader.h"

#include <string.h>

#include "base/text.h"
#include "kube/watch/watch_lines.h"
#include "net/json_scan.h"

/* Returns whether anything follows. The text ends in a NUL. */
static bool skip_separators(struct json_span *rest)
{
    json_scan_move_to(rest, rest->start + strspn(rest->start, ",: \t\r\n"));
    return rest->len > 0;
}

/* A number at the very end may yet go on, so a value counts only if something follows it. */
static struct json_span take_value(struct json_span *rest)
{
    struct json_span value = json_scan_value(*rest);

    if (!value.start || value.len == rest->len)
        return (struct json_span){0};
    json_scan_move_to(rest, value.start + value.len);
    return value;
}

static void note_field(struct list_reader *reader, struct json_span key, struct json_span text)
{
    json_object *value = json_parse(text.start, text.len, NULL);

    /* Kubernetes 1.30 leaves `items` out of some empty lists. */
    if (json_scan_is_text(key, "kind"))
        reader->is_list |= text_ends_with(json_text_or_empty(value, ""), "List");
    if (json_scan_is_text(key, "metadata") && !reader->metadata)
        reader->metadata = json_hold(value);
    json_free(value);
}

/* These return false, and leave `rest` alone, if the piece has not come whole. */

static bool read_field(struct list_reader *reader, struct json_span *rest)
{
    struct json_span ahead = *rest;
    struct json_span key = take_value(&ahead);

    if (!key.start || !skip_separators(&ahead))
        return false;
    if (json_scan_is_text(key, "items") && *ahead.start == '[') {
        reader->place = LIST_AMONG_ITEMS;
        reader->is_list = true;
        json_scan_move_to(rest, ahead.start + 1);
        return true;
    }

    struct json_span value = take_value(&ahead);

    if (value.start) {
        note_field(reader, key, value);
        *rest = ahead;
    }
    return value.start != NULL;
}

static bool read_bracket(struct list_reader *reader, struct json_span *rest)
{
    static const struct {
        char bracket;
        enum list_place next;
    } exits[] = {
        [LIST_UNOPENED] = {'{', LIST_AMONG_KEYS},
        [LIST_AMONG_KEYS] = {'}', LIST_CLOSED},
        [LIST_AMONG_ITEMS] = {']', LIST_AMONG_KEYS},
    };

    if (reader->place == LIST_CLOSED || *rest->start != exits[reader->place].bracket)
        return false;
    reader->place = exits[reader->place].next;
    json_scan_move_to(rest, rest->start + 1);
    return true;
}

static bool read_item(struct json_span *rest, list_item_handler *handle, void *context)
{
    struct json_span item = take_value(rest);

    if (item.start)
        handle(context, item.start, item.len);
    return item.start != NULL;
}

bool list_reader_feed(struct list_reader *reader, const char *bytes, size_t len,
                      list_item_handler *handle, void *context)
{
    buffer_append(&reader->unread, bytes, len);

    struct json_span rest = {buffer_text(&reader->unread), reader->unread.len};

    for (bool moved = true; moved && skip_separators(&rest);) {
        if (read_bracket(reader, &rest))
            continue;
        if (reader->place == LIST_AMONG_KEYS)
            moved = read_field(reader, &rest);
        else if (reader->place == LIST_AMONG_ITEMS)
            moved = read_item(&rest, handle, context);
        else
            return false;
    }
    buffer_consume(&reader->unread, reader->unread.len - rest.len);
    return rest.len <= WATCH_LINE_MAX;
}

bool list_reader_is_whole(const struct list_reader *reader)
{
    return reader->place == LIST_CLOSED && reader->is_list;
}

void list_reader_clear(struct list_reader *reader)
{
    buffer_clear(&reader->unread);
    json_free(reader->metadata);
    *reader = (struct list_reader){0};
}
