#include "kube/watch/watch_lines.h"

#include <string.h>

/* A buffer up to this size serves the next line too, which saves growing it again. */
#define KEPT_BYTES ((size_t)256 * 1024)

bool watch_lines_feed(struct watch_lines *lines, const char *bytes, size_t len,
                      watch_line_handler *handle, void *context)
{
    const char *end = bytes + len;
    const char *newline;

    for (; (newline = memchr(bytes, '\n', (size_t)(end - bytes))); bytes = newline + 1) {
        const char *line = bytes;
        size_t line_len = (size_t)(newline - bytes);

        if (lines->partial.len > 0) {
            buffer_append(&lines->partial, line, line_len);
            line = lines->partial.data;
            line_len = lines->partial.len;
        }
        bool blank = line_len == 0 || (line_len == 1 && *line == '\r');
        bool ok = blank || (line_len <= WATCH_LINE_MAX && handle(context, line, line_len));

        if (lines->partial.cap > KEPT_BYTES)
            buffer_clear(&lines->partial);
        buffer_truncate(&lines->partial, 0);
        if (!ok)
            return false;
    }
    if (bytes < end)
        buffer_append(&lines->partial, bytes, (size_t)(end - bytes));
    return lines->partial.len <= WATCH_LINE_MAX;
}

void watch_lines_clear(struct watch_lines *lines)
{
    buffer_clear(&lines->partial);
}
