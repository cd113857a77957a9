/* list_reader.h - takes a list apart as it downloads, so that none has to fit in memory. A zeroed
 * struct is ready. */
#ifndef MUSTER_KUBE_WATCH_LIST_READER_H
#define MUSTER_KUBE_WATCH_LIST_READER_H

#include "base/buffer.h"
#include "net/json.h"

enum list_place {
    LIST_UNOPENED,
    LIST_AMONG_KEYS,
    LIST_AMONG_ITEMS,
    LIST_CLOSED,
};

struct list_reader {
    struct buffer unread;
    enum list_place place;
    json_object *metadata; /* NULL until it has been read */
    bool is_list;
};

typedef void list_item_handler(void *context, const char *item, size_t len);

/* Hands over the text of each item that these bytes complete. Returns false if the bytes cannot be
 * a list, or hold an item longer than WATCH_LINE_MAX. */
bool list_reader_feed(struct list_reader *reader, const char *bytes, size_t len,
                      list_item_handler *handle, void *context);

/* Whether what has been fed was a list, from its start to its end. */
bool list_reader_is_whole(const struct list_reader *reader);

/* Makes it ready for another list. */
void list_reader_clear(struct list_reader *reader);

#endif
