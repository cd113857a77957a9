#include "base/calendar.h"

#include <string.h>
#include <time.h>

#define WEEK_MS (7 * DAY_MS)

/* 1970 began on a Thursday. */
#define FIRST_WEEKDAY_MS (3 * DAY_MS)

const char *const period_names[] = {"month", "week", "day", NULL};

static struct tm fields_of(int64_t time)
{
    const time_t seconds = time / SECOND_MS;
    struct tm fields = {0};

    gmtime_r(&seconds, &fields);
    return fields;
}

int64_t period_start(enum period period, int64_t time)
{
    int64_t day = time - time % DAY_MS;

    if (period == PERIOD_MONTH)
        return day - (fields_of(time).tm_mday - 1) * DAY_MS;
    return period == PERIOD_WEEK ? day - (day + FIRST_WEEKDAY_MS) % WEEK_MS : day;
}

int64_t period_end(enum period period, int64_t time)
{
    static const int64_t longest[] = {31 * DAY_MS, WEEK_MS, DAY_MS};

    return period_start(period, period_start(period, time) + longest[period]);
}

struct date date_format(int64_t time)
{
    const struct tm fields = fields_of(time);
    struct date date = {""};

    (void)strftime(date.text, sizeof(date.text), "%Y-%m-%d", &fields);
    return date;
}

int64_t date_parse(const char *text)
{
    struct tm fields = {0};

    if (!text || !strptime(text, "%Y-%m-%d", &fields))
        return -1;

    int64_t time = timegm(&fields) * SECOND_MS;

    return time >= 0 && strcmp(date_format(time).text, text) == 0 ? time : -1;
}
