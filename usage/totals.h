/* totals.h - GPU time by day, queue, user, namespace and product. */
#ifndef MUSTER_USAGE_TOTALS_H
#define MUSTER_USAGE_TOTALS_H

#include "queue/past_use.h"

struct usage_row {
    struct use_key of; /* atoms */
    double gpu_ms;
    double lost_ms; /* the part of that which evictions wasted */
};

/* A zeroed struct is empty. */
struct usage_day {
    int64_t start;
    VEC(struct usage_row) rows;
    struct strmap places; /* of the rows, from 1; made when it is first needed */
    bool is_archived;     /* it is in a ConfigMap of its own */
};

/* Adds to the row of that key. */
void usage_day_add(struct usage_day *day, const struct use_key *key, double gpu_ms, double lost_ms);

/* The same for a key that the day is known to lack. */
void usage_day_append(struct usage_day *day, const struct use_key *key, double gpu_ms,
                      double lost_ms);

/* Frees what only adding needs. */
void usage_day_close(struct usage_day *day);
void usage_day_clear(struct usage_day *day);

/* Oldest first. A zeroed struct is empty. */
struct usage_days {
    struct usage_day *items;
    size_t len;
    size_t cap;
};

/* Finds or adds. Valid until the next call. */
struct usage_day *usage_days_get(struct usage_days *days, int64_t start);

/* Adds the rows of `day`, and leaves it empty. */
void usage_days_take(struct usage_days *days, struct usage_day *day);

void usage_days_clear(struct usage_days *days);

#endif
