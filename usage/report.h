/* report.h - adds up stored use by one of its names, over a range of days. */
#ifndef MUSTER_USAGE_REPORT_H
#define MUSTER_USAGE_REPORT_H

#include "usage/totals.h"

enum usage_by {
    USAGE_BY_QUEUE,
    USAGE_BY_USER,
    USAGE_BY_NAMESPACE,
    USAGE_BY_PRODUCT,
};

/* Ends with NULL. */
extern const char *const usage_by_names[];

struct usage_question {
    enum usage_by by;
    int64_t since; /* both are the starts of days */
    int64_t until;
    const char *namespace; /* only its use, unless NULL */
    const char *queue;     /* likewise, with the queues below it; in lower case */
    size_t daily;          /* so many of the largest items also get their use on each day */
};

struct usage_item {
    const char *name;
    double gpu_ms;
    double lost_ms;
    double *days; /* from `since` on; may be NULL */
};

/* It borrows its names from the totals. */
struct usage_report {
    VEC(struct usage_item *) items; /* largest first, then by name */
    struct usage_item all;
    size_t day_count;
};

/* Fills a zeroed report. */
void usage_report_make(struct usage_report *report, const struct usage_days *days,
                       const struct usage_question *question);
void usage_report_clear(struct usage_report *report);

/* Appends a name as a CSV field that a spreadsheet takes for text, and never for a formula, a
 * number or a date. */
void csv_put_name(struct buffer *out, const char *name);

#endif
