/* duration.h - spans of time in milliseconds, written as Go and Kubernetes write them. */
#ifndef MUSTER_BASE_DURATION_H
#define MUSTER_BASE_DURATION_H

#include <stdbool.h>
#include <stdint.h>

struct buffer;
struct error;

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define YEAR_MS (HOUR_MS * 24 * 365)
#define TIME_NEVER INT64_MAX

/* Reads "0", "90s", "1.5h" or "1h30m", rounding up. Refuses a sign, and more than 290 years. */
bool duration_parse(const char *text, int64_t *ms, struct error *err);

/* Appends the shortest exact form, such as "1h30m" or "250ms". */
void duration_format(struct buffer *out, int64_t ms);

#endif
