#include "cmd/client/terminal.h"

#include <stdio.h>
#include <string.h>

#include "base/utf8.h"

#define CHARACTER_MAX 4
#define COLOUR_CODE_MAX 64

static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* Appends the first character, and returns how many bytes that took. */
static size_t escape_one(struct buffer *out, const char *bytes)
{
    uint32_t code;
    size_t size = utf8_decode(bytes, &code);

    if (size == 0)
        buffer_printf(out, "\\x%02x", (unsigned char)bytes[0]);
    else if (code == '\n')
        buffer_puts(out, "\\n");
    else if (is_control(code))
        buffer_printf(out, code > 0xff ? "\\u%04x" : "\\x%02x", code);
    else
        buffer_append(out, bytes, size);
    return MAX(size, 1);
}

void terminal_escape(struct buffer *out, const char *text)
{
    while (*text)
        text += escape_one(out, text);
}

void terminal_line(const char *format, ...)
{
    struct buffer line = {0};

    DECLARE_FORMATTED(text, format);

    terminal_escape(&line, text);
    puts(buffer_text(&line));
    buffer_clear(&line);
    free(text);
}

void terminal_json(json_object *value)
{
    int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    size_t len;
    const char *text = json_object_to_json_string_length(value, style, &len);

    for (size_t at = 0; at < len;) {
        uint32_t code;
        size_t size = utf8_decode(text + at, &code);

        if (size == 0 || (is_control(code) && code != '\n'))
            printf("\\u%04x", size ? code : 0xfffd);
        else
            fwrite(text + at, 1, size, stdout);
        at += MAX(size, 1);
    }
    putchar('\n');
}

/* How much of `text`, which starts with an escape, fits ESC [ digits, short of the closing m. */
static size_t colour_prefix(const char *text)
{
    return text[1] == '[' ? 2 + MIN(strspn(text + 2, "0123456789;"), COLOUR_CODE_MAX) : 1;
}

static bool is_unfinished(const char *text, size_t len)
{
    uint32_t code;

    if (text[0] == '\x1b')
        return colour_prefix(text) == len;
    return (unsigned char)text[0] >= 0xc0 && len < CHARACTER_MAX && !utf8_decode(text, &code);
}

void terminal_escape_log(struct buffer *out, struct buffer *held, const char *bytes, size_t len)
{
    size_t at = 0;

    buffer_append(held, bytes, len);
    while (at < held->len && (len == 0 || !is_unfinished(held->data + at, held->len - at))) {
        const char *next = held->data + at;

        if (*next == '\x1b' && next[1] == '[' && next[colour_prefix(next)] == 'm') {
            at += colour_prefix(next) + 1;
        } else if (*next == '\n' || *next == '\r' || *next == '\t') {
            buffer_append(out, next, 1);
            at++;
        } else {
            at += escape_one(out, next);
        }
    }
    buffer_consume(held, at);
}
