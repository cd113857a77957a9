/* writer.h - writes JSON as text, a value at a time, so that a reply can leave in pieces. A NULL
 * `key` writes an item of a list, or the whole. A zeroed struct is ready. */
#ifndef MUSTER_API_WRITER_H
#define MUSTER_API_WRITER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

struct resources;

struct writer {
    struct buffer text;
    bool needs_comma;
};

/* Both begin functions return where the value starts, for end_or_omit(). */
size_t begin_map(struct writer *out, const char *key);
void end_map(struct writer *out);
size_t begin_list(struct writer *out, const char *key);
void end_list(struct writer *out);

/* Ends the map or list that began at `start`, with end_map or end_list. If it is empty, takes it
 * back instead, key and all. The text must not have been sent in between. */
void end_or_omit(struct writer *out, size_t start, void (*end_it)(struct writer *out));

/* Writes nothing for NULL. Bytes that are not UTF-8 become U+FFFD. */
void put_text(struct writer *out, const char *key, const char *text);
void put_textf(struct writer *out, const char *key, const char *format, ...) PRINTF_LIKE(3, 4);
void put_texts(struct writer *out, const char *key, const char *const *texts, size_t count);

void put_int(struct writer *out, const char *key, int64_t number);
void put_number(struct writer *out, const char *key, double number);
void put_flag(struct writer *out, const char *key, bool flag);

/* These write nothing for 0. A time is in milliseconds, and is written as RFC 3339. */
void put_nonzero(struct writer *out, const char *key, int64_t number);
void put_time(struct writer *out, const char *key, int64_t time);

/* An amount in people's units: cores, bytes, physical GPUs. */
double amount_in_units(uint32_t id, int64_t amount);
void put_gpus(struct writer *out, const char *key, int64_t amount);

/* Entries of 0 are written only for a limit. */
void put_resources(struct writer *out, const char *key, const struct resources *set);
void put_limits(struct writer *out, const char *key, const struct resources *set);

#endif
