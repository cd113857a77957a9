/* watch_lines.h - puts the lines of a watch back together. A zeroed struct is ready. */
#ifndef MUSTER_KUBE_WATCH_WATCH_LINES_H
#define MUSTER_KUBE_WATCH_WATCH_LINES_H

#include <stdbool.h>

#include "base/buffer.h"

#define WATCH_LINE_MAX ((size_t)32 << 20)

struct watch_lines {
    struct buffer partial;
};

/* Returns false to hear no more. */
typedef bool watch_line_handler(void *context, const char *line, size_t len);

/* Hands over each line that these bytes complete, except blank ones. Returns false if the handler
 * did, or if a line is longer than WATCH_LINE_MAX. */
bool watch_lines_feed(struct watch_lines *lines, const char *bytes, size_t len,
                      watch_line_handler *handle, void *context);

/* Forgets an unfinished line. */
void watch_lines_clear(struct watch_lines *lines);

#endif
