/* json_scan.c - finds where a JSON value ends, by its brackets and quotes. */
#include "net/json_scan.h"

#include <string.h>

#define BLOCK 64

static const struct json_span not_found;

static const char *skip_space(const char *at, const char *end)
{
    while (at < end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    return at;
}

/* Whether each quote has exactly one backslash before it. Two bytes before the block are read. It
 * has no branches, so that the compiler can test many bytes at once. */
static bool quotes_are_escaped(const char *block)
{
    unsigned char may_end = 0;

    for (int i = 0; i < BLOCK; i++)
        may_end |= (block[i] == '"') & ((block[i - 1] != '\\') | (block[i - 2] == '\\'));
    return !may_end;
}

/* These three return what follows the thing skipped, or NULL if it does not end. */

static const char *skip_string(const char *at, const char *end)
{
    for (at++; (at = memchr(at, '"', (size_t)(end - at))); at++) {
        const char *escapes = at;

        /* The opening quote ends this at the latest. */
        while (escapes[-1] == '\\')
            escapes--;
        if ((at - escapes) % 2 == 0)
            return at + 1;

        /* JSON within a string, such as TF_CONFIG, has thousands more. Passing them one by one
         * adds 2% to the daemon's instructions with gangs of 1,000. */
        while (end - at > BLOCK && quotes_are_escaped(at + 1))
            at += BLOCK;
    }
    return NULL;
}

static const char *skip_brackets(const char *at, const char *end)
{
    size_t depth = 0;

    while (at && at < end) {
        if (*at == '"') {
            at = skip_string(at, end);
            continue;
        }
        if (*at == '{' || *at == '[')
            depth++;
        else if ((*at == '}' || *at == ']') && --depth == 0)
            return at + 1;
        at++;
    }
    return NULL;
}

static const char *skip_word(const char *at, const char *end)
{
    const char *start = at;

    while (at < end && !strchr(",:]} \n\r\t", *at))
        at++;
    return at > start ? at : NULL;
}

struct json_span json_scan_value(struct json_span text)
{
    if (!text.start)
        return not_found;

    const char *end = text.start + text.len;
    const char *start = skip_space(text.start, end);
    const char *stop;

    if (start == end)
        return not_found;
    if (*start == '"')
        stop = skip_string(start, end);
    else if (*start == '{' || *start == '[')
        stop = skip_brackets(start, end);
    else
        stop = skip_word(start, end);
    return stop ? (struct json_span){start, (size_t)(stop - start)} : not_found;
}

void json_scan_move_to(struct json_span *rest, const char *at)
{
    rest->len -= (size_t)(at - rest->start);
    rest->start = at;
}

struct json_span json_scan_take_value(struct json_span *rest)
{
    struct json_span value = json_scan_value(*rest);

    if (value.start)
        json_scan_move_to(rest, value.start + value.len);
    return value;
}

bool json_scan_take_mark(struct json_span *rest, char mark)
{
    if (!rest->start)
        return false;

    const char *end = rest->start + rest->len;
    const char *at = skip_space(rest->start, end);

    if (at == end || *at != mark)
        return false;
    json_scan_move_to(rest, at + 1);
    return true;
}

bool json_scan_is_text(struct json_span value, const char *text)
{
    size_t len = strlen(text);

    return value.len == len + 2 && *value.start == '"' && memcmp(value.start + 1, text, len) == 0;
}

static struct json_span value_after(struct json_span *rest, char mark)
{
    return json_scan_take_mark(rest, mark) ? json_scan_take_value(rest) : not_found;
}

struct json_span json_scan_key(struct json_span text, const char *key)
{
    for (struct json_span name = value_after(&text, '{'); name.start;
         name = value_after(&text, ',')) {
        struct json_span value = value_after(&text, ':');

        if (json_scan_is_text(name, key))
            return value;
    }
    return not_found;
}
