/* buffer.c - grows a buffer's memory, and keeps a NUL after its last byte. */
#include "base/buffer.h"

#include <assert.h>
#include <string.h>

void buffer_grow(struct buffer *buffer, size_t cap)
{
    buffer->cap = MAX(cap, MAX(buffer->cap * 2, 64));
    buffer->data = xreallocarray(buffer->data, buffer->cap, 1);
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t len)
{
    char *end = buffer_room(buffer, len);

    if (len)
        memcpy(end, bytes, len);
    buffer->len += len;
    buffer->data[buffer->len] = '\0';
}

void buffer_puts(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    DECLARE_FORMATTED(text, format);

    buffer_puts(buffer, text);
    free(text);
}

void buffer_puts_visible(struct buffer *buffer, const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c == '\n')
            buffer_puts(buffer, "\\n");
        else if (*c < 0x20 || *c == 0x7f)
            buffer_printf(buffer, "\\x%02x", *c);
        else if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0) /* C1 controls, in UTF-8 */
            buffer_printf(buffer, "\\x%02x", *++c);
        else
            buffer_append(buffer, c, 1);
    }
}

void buffer_truncate(struct buffer *buffer, size_t len)
{
    if (len < buffer->len) {
        buffer->len = len;
        buffer->data[len] = '\0';
    }
}

void buffer_consume(struct buffer *buffer, size_t len)
{
    assert(len <= buffer->len);
    if (len) {
        buffer->len -= len;
        memmove(buffer->data, buffer->data + len, buffer->len + 1);
    }
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
    char *text = buffer->data ? buffer->data : xcalloc(1, 1);

    *buffer = (struct buffer){0};
    return text;
}

void buffer_clear(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
