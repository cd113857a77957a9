/* file.h - whole files. */
#ifndef MUSTER_BASE_FILE_H
#define MUSTER_BASE_FILE_H

#include <stdbool.h>
#include <stddef.h>

struct buffer;
struct error;

/* Appends the file, or standard input for "-", to `out`. Fails past `limit` bytes. An error starts
 * with the path and leaves `out` as it was. */
bool file_read(const char *path, size_t limit, struct buffer *out, struct error *err);

/* Replaces the file with `text`. An error starts with the path. */
bool file_write(const char *path, const char *text, struct error *err);

#endif
