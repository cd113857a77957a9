/* calendar.h - days, weeks and months in UTC. Times are milliseconds since 1970, and not negative.
 */
#ifndef MUSTER_BASE_CALENDAR_H
#define MUSTER_BASE_CALENDAR_H

#include "base/duration.h"

#define DAY_MS (24 * HOUR_MS)

enum period {
    PERIOD_MONTH,
    PERIOD_WEEK, /* from Monday */
    PERIOD_DAY,
};

#define PERIOD_COUNT (PERIOD_DAY + 1)

/* "month", "week" and "day", and then NULL. */
extern const char *const period_names[];

/* Of the period that `time` is in. Its end is the start of the next. */
int64_t period_start(enum period period, int64_t time);
int64_t period_end(enum period period, int64_t time);

struct date {
    char text[16];
};

/* "2025-01-31". Use it within one expression, as date_format(now).text. */
struct date date_format(int64_t time);

/* The start of the day that is written so; or -1, as for NULL or a day that the month lacks. */
int64_t date_parse(const char *text);

#endif
