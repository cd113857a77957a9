/* timestamp.c - converts between milliseconds and RFC 3339 text, by the C library's calendar. */
#include "net/timestamp.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/duration.h"

struct timestamp timestamp_format(int64_t ms)
{
    struct timestamp stamp = {0};
    time_t seconds = ms / SECOND_MS;
    struct tm parts;

    if (gmtime_r(&seconds, &parts))
        strftime(stamp.text, sizeof(stamp.text), "%Y-%m-%dT%H:%M:%SZ", &parts);
    return stamp;
}

struct timestamp timestamp_format_micro(int64_t ms)
{
    struct timestamp stamp = timestamp_format(ms);
    size_t zone = strcspn(stamp.text, "Z");

    snprintf(stamp.text + zone, sizeof(stamp.text) - zone, ".%03d000Z", (int)(ms % SECOND_MS));
    return stamp;
}

int64_t timestamp_parse(const char *text, int64_t absent)
{
    struct tm parts = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    int64_t fraction = 0;

    if (!rest)
        return absent;
    if (*rest == '.') {
        rest++;
        for (int64_t unit = 100; isdigit((unsigned char)*rest); rest++, unit /= 10)
            fraction += (*rest - '0') * unit;
    }
    rest = strptime(rest, "%z", &parts);
    if (!rest || *rest)
        return absent;

    int64_t offset = parts.tm_gmtoff; /* timegm() resets it */

    return (timegm(&parts) - offset) * SECOND_MS + fraction;
}
