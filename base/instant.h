/* instant.h - moments that people write and read, as milliseconds since 1970. */
#ifndef MUSTER_BASE_INSTANT_H
#define MUSTER_BASE_INSTANT_H

#include <stdbool.h>
#include <stdint.h>

struct buffer;
struct error;

/* Reads RFC 3339, also as YAML tools rewrite it: with a space for the T, or without seconds. What
 * could mean two things, such as a time without a zone, is an error that says how to write it. */
bool instant_parse(const char *text, int64_t *ms, struct error *err);

/* Appends "2027-01-31T08:00:00Z". */
void instant_format(struct buffer *out, int64_t ms);

#endif
