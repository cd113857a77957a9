/* instant.c - uses the C library's calendar, and never its clock or time zone. */
#include "base/instant.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/buffer.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/text.h"

#define EXAMPLE "2027-01-31T08:00:00Z"

/* strptime() would take a year of two digits, and so read 01-02-03 as a date. */
static const char *read_date(const char *text, struct tm *parts)
{
    return strspn(text, "0123456789") == 4 ? strptime(text, "%Y-%m-%d", parts) : NULL;
}

/* strptime() would take 22:5, which may be 22:05 or what is left of 22:50. */
static bool has_short_field(const char *text)
{
    for (const char *colon = strchr(text, ':'); colon; colon = strchr(colon + 1, ':')) {
        if (strspn(colon + 1, "0123456789") == 1)
            return true;
    }
    return false;
}

static bool is_half_of_day(const char *text)
{
    text += strspn(text, " ");
    return strncasecmp(text, "AM", 2) == 0 || strncasecmp(text, "PM", 2) == 0;
}

static const char *read_time_of_day(const char *text, struct tm *parts, int64_t *fraction)
{
    const char *rest = *text && strchr("Tt ", *text) ? strptime(text + 1, "%H:%M", parts) : NULL;

    if (!rest || *rest != ':')
        return rest;
    rest = strptime(rest, ":%S", parts);
    if (!rest || *rest != '.')
        return rest;
    rest++;
    for (int64_t unit = 100; isdigit((unsigned char)*rest); rest++, unit /= 10)
        *fraction += (*rest - '0') * unit;
    return rest;
}

/* Names other than UTC are refused, since CST and IST each stand for several zones. */
static bool read_zone(const char *text, int64_t *offset)
{
    struct tm parts = {0};

    text += strspn(text, " ");
    if (strcasecmp(text, "Z") == 0 || strcasecmp(text, "UTC") == 0)
        return true;

    const char *rest = strptime(text, "%z", &parts);

    *offset = parts.tm_gmtoff;
    return rest && !*rest && labs(parts.tm_gmtoff) < 24L * 3600;
}

bool instant_parse(const char *text, int64_t *ms, struct error *err)
{
    struct tm parts = {0};
    int64_t fraction = 0;
    int64_t offset = 0;
    int shown = (int)text_cut(text, 100);
    const char *after_date = read_date(text, &parts);
    const char *zone = after_date ? read_time_of_day(after_date, &parts, &fraction) : NULL;

    if (after_date && !*after_date)
        return error_set(err, "\"%s\" needs a time of day and a zone, as in %sT00:00:00Z", text,
                         text);
    if (!zone)
        return error_set(err, "\"%.*s\" is not a time with the year first, such as " EXAMPLE, shown,
                         text);
    if (has_short_field(text) || is_half_of_day(zone))
        return error_set(
            err, "\"%.*s\" needs a 24-hour clock with two digits for each part, as in " EXAMPLE,
            shown, text);
    if (!read_zone(zone, &offset))
        return error_set(err,
                         "\"%.*s\" could be in any time zone; end it with Z for UTC, or with an "
                         "offset such as +01:00",
                         shown, text);

    int day = parts.tm_mday;
    int64_t seconds = timegm(&parts) - offset;

    if (parts.tm_mday != day)
        return error_set(err, "\"%.*s\" is a day that does not exist", shown, text);
    if (seconds < 0)
        return error_set(err, "\"%.*s\" is before 1970", shown, text);
    *ms = seconds * SECOND_MS + fraction;
    return true;
}

void instant_format(struct buffer *out, int64_t ms)
{
    time_t seconds = ms / SECOND_MS;
    char text[40] = "";
    struct tm parts;

    if (gmtime_r(&seconds, &parts) && strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", &parts))
        buffer_puts(out, text);
}
