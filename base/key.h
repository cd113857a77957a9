/* key.h - builds strings for maps out of several values. The same sequence of calls gives the same
 * string exactly when the values are the same. Keys are not for people to read. */
#ifndef MUSTER_BASE_KEY_H
#define MUSTER_BASE_KEY_H

#include "base/buffer.h"
#include "base/resources.h"

/* For key_add_number(). */
void key_add_digits(struct buffer *key, int64_t number);

/* Most numbers are small, and get one byte that is no digit. A call for each would add 3% to the
 * core's instructions. */
static inline void key_add_number(struct buffer *key, int64_t number)
{
    if ((uint64_t)number >= ' ') {
        key_add_digits(key, number);
        return;
    }
    memcpy(buffer_room(key, 1), (char[]){(char)(number + 1), '\0'}, 2);
    key->len++;
}

void key_add_pointer(struct buffer *key, const void *pointer);

/* NULL differs from "". */
void key_add_text(struct buffer *key, const char *text);

/* Entries of 0 count as absent. */
void key_add_resources(struct buffer *key, const struct resources *set);

#endif
