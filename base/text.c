/* text.c - string helpers that the C library lacks, or that must accept NULL. */
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool text_equal(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

bool text_is_empty(const char *text)
{
    return !text || !*text;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t len = strlen(text);
    size_t tail = strlen(suffix);

    return len >= tail && strcmp(text + len - tail, suffix) == 0;
}

void text_lower(char *text)
{
    for (; *text; text++)
        *text = (char)tolower((unsigned char)*text);
}

size_t text_cut(const char *text, size_t limit)
{
    size_t len = strnlen(text, limit);

    while (len > 0 && ((unsigned char)text[len] & 0xC0) == 0x80)
        len--;
    return len;
}

bool text_to_int(const char *text, int64_t *value)
{
    char *end = NULL;

    if (text_is_empty(text) || isspace((unsigned char)*text))
        return false;
    errno = 0;
    long long number = strtoll(text, &end, 10);

    if (errno || *end)
        return false;
    *value = number;
    return true;
}

const char *text_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
