#include "base/clock_span.h"

#include <stdlib.h>
#include <string.h>

#include "base/duration.h"

#define DIGITS_MAX 5

/* Reads digits that are followed by `end`, and moves past both. */
static bool take_part(const char **text, char end, int64_t *value)
{
    size_t len = strspn(*text, "0123456789");

    if (len == 0 || len > DIGITS_MAX || (*text)[len] != end)
        return false;
    *value = strtol(*text, NULL, 10);
    *text += len + 1;
    return true;
}

bool clock_span_parse(const char *text, int64_t *ms)
{
    int64_t days = 0;
    int64_t hours = 0;
    int64_t minutes = 0;
    int64_t seconds = 0;

    take_part(&text, '-', &days);
    if (!take_part(&text, ':', &hours) || !take_part(&text, ':', &minutes) ||
        !take_part(&text, '\0', &seconds) || minutes >= 60 || seconds >= 60)
        return false;
    *ms = (days * 24 + hours) * HOUR_MS + minutes * MINUTE_MS + seconds * SECOND_MS;
    return true;
}
