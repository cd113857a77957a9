/* utf8.h - text as editors and spreadsheets save it, in UTF-8. */
#ifndef MUSTER_BASE_UTF8_H
#define MUSTER_BASE_UTF8_H

#include <stddef.h>
#include <stdint.h>

struct buffer;

/* Drops a byte-order mark, and converts the text if that mark says UTF-16. */
void utf8_from_marked(struct buffer *text);

/* Reads the first character and returns its length: 0 at the end, or if the bytes are not one. The
 * C library's decoder would depend on the locale. */
size_t utf8_decode(const char *text, uint32_t *code);

#endif
