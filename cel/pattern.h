/* pattern.h - the regular expressions of matches(), with the meaning that RE2 gives them. */
#ifndef MUSTER_CEL_PATTERN_H
#define MUSTER_CEL_PATTERN_H

#include "cel/value.h"

struct cel_pattern;

/* NULL for a pattern that is invalid or beyond muster. */
struct cel_pattern *cel_pattern_create(const char *text);

/* Accepts NULL. */
void cel_pattern_destroy(struct cel_pattern *pattern);

/* Whether some part of `text` matches. Unknown if it is not ASCII, or the search is too long. */
struct value cel_pattern_match(struct cel_run *run, const struct cel_pattern *pattern,
                               const char *text);

#endif
