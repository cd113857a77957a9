/* clock_span.h - spans of time as Slurm and spreadsheets write them. */
#ifndef MUSTER_BASE_CLOCK_SPAN_H
#define MUSTER_BASE_CLOCK_SPAN_H

#include <stdbool.h>
#include <stdint.h>

/* Reads "4:30:00", or with days "2-12:00:00". Refuses "4:30", which is hours to some and minutes to
 * others. */
bool clock_span_parse(const char *text, int64_t *ms);

#endif
