/* utf8.c - picks the encoding by the byte-order mark, which iconv does only within UTF-16. */
#include "base/utf8.h"

#include <iconv.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/text.h"

/* Leaves malformed text as it is, for its reader to refuse. */
static void convert_utf16(struct buffer *text)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");

    if ((intptr_t)converter == -1)
        return;

    size_t in_left = text->len;
    size_t out_left = text->len / 2 * 3;
    char *converted = xmalloc(out_left);
    char *in = text->data;
    char *out = converted;

    if (iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1) {
        buffer_truncate(text, 0);
        buffer_append(text, converted, (size_t)(out - converted));
    }
    free(converted);
    iconv_close(converter);
}

void utf8_from_marked(struct buffer *text)
{
    const char *start = buffer_text(text);

    if (text_starts_with(start, "\xef\xbb\xbf"))
        buffer_consume(text, 3);
    else if (text_starts_with(start, "\xff\xfe") || text_starts_with(start, "\xfe\xff"))
        convert_utf16(text);
}
