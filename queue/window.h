/* window.h - a time, once or repeating, for which some nodes are kept for some queues, or for none.
 */
#ifndef MUSTER_QUEUE_WINDOW_H
#define MUSTER_QUEUE_WINDOW_H

#include <stdint.h>

#include "cluster/labels.h"
#include "queue/acl.h"

/* A set of windows is the bits of one number. */
#define WINDOWS_MAX 64

struct window {
    char *name;
    int64_t start; /* of its first occurrence, like the next */
    int64_t end;
    int64_t every; /* longer than it lasts; 0 if it happens once */
    struct selector nodes;
    struct names queues; /* paths in lower case, each with the queues below it */
};

struct occurrence {
    int64_t start;
    int64_t end;
};

/* The one that is open at `time`, else the next. Both its times are TIME_NEVER if there is none. */
struct occurrence window_next(const struct window *window, int64_t time);

/* Whether its nodes are kept for the queue with this path. */
bool window_admits(const struct window *window, const char *path);

/* Appends "maintenance", or "root.a, root.b". */
void window_describe_use(struct buffer *out, const struct window *window);

/* `to` is zeroed. */
void window_copy(struct window *to, const struct window *from);
void window_clear(struct window *window);

#endif
