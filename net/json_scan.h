/* json_scan.h - finds the parts of a JSON text without building values, so that a large text can
 * be parsed a piece at a time, or in part. It checks only brackets and quotes: json_parse() judges
 * the pieces. Keys are compared as written, without decoding escapes. */
#ifndef MUSTER_NET_JSON_SCAN_H
#define MUSTER_NET_JSON_SCAN_H

#include <stdbool.h>
#include <stddef.h>

struct json_span {
    const char *start; /* NULL for a part that was not found */
    size_t len;
};

/* The value that `text` starts with, after any space. */
struct json_span json_scan_value(struct json_span text);

/* Likewise, and `rest` moves past it. */
struct json_span json_scan_take_value(struct json_span *rest);

/* Makes `rest` start at `at`, which is within it or at its end. */
void json_scan_move_to(struct json_span *rest, const char *at);

/* If `rest` starts with the bracket, comma or colon `mark`, after any space, it moves past that. */
bool json_scan_take_mark(struct json_span *rest, char mark);

/* Whether `value` is `text` in quotes. */
bool json_scan_is_text(struct json_span value, const char *text);

/* The value of `key` in the map `text`. Reads no further than that value. */
struct json_span json_scan_key(struct json_span text, const char *key);

#endif
