/* utf8.c - picks the encoding by the byte-order mark, which iconv does only within UTF-16. */
#include "base/utf8.h"

#include <iconv.h>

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

size_t utf8_decode(const char *text, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint32_t first = (unsigned char)*text;
    size_t len = (size_t)__builtin_clz(~(first << 24));

    *code = first & (0x7fU >> len);
    if (len == 0)
        return first != 0;
    if (len == 1 || len > 4)
        return 0;
    for (size_t i = 1; i < len; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3f);
    }
    return *code >= least[len] && *code <= 0x10ffff && (*code < 0xd800 || *code > 0xdfff) ? len : 0;
}
