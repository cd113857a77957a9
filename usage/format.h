/* format.h - stored use as JSON, as docs/usage.md describes it. What is written always fits in a
 * ConfigMap. */
#ifndef MUSTER_USAGE_FORMAT_H
#define MUSTER_USAGE_FORMAT_H

#include "net/json.h"
#include "usage/totals.h"

/* A day that is larger has its smallest rows folded. */
#define DAY_ROWS_MAX 5000
#define DAY_BYTES_MAX 350000

/* Stands for the names of folded rows. */
#define FOLDED_NAME "(others)"

/* The totals of the days that are still open, and the moment up to which all totals are complete.
 */
struct checkpoint {
    int64_t since; /* when counting began */
    int64_t counted_to;
    int64_t open_from;      /* each earlier day is in a ConfigMap of its own */
    struct usage_days days; /* these two are set only by reading */
    json_object *recent;
};

/* The caller frees the text. Of `days`, it has those from `open_from` on: at most two. */
char *checkpoint_write(const struct checkpoint *times, const struct usage_days *days,
                       const struct past_use *past);

/* Fills a zeroed struct, which needs clearing either way. */
bool checkpoint_read(struct checkpoint *checkpoint, const char *text, struct error *err);

/* Gives the core the fading averages. */
void checkpoint_recall(const struct checkpoint *checkpoint, struct past_use *past);

void checkpoint_clear(struct checkpoint *checkpoint);

/* Folds the day itself if it is too large. The caller frees the text. */
char *usage_day_write(struct usage_day *day);

/* Fills a day that has only its start. It is left empty on failure. */
bool usage_day_read(struct usage_day *day, const char *text, struct error *err);

#endif
