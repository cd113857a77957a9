/* table.h - columns as kubectl prints them, and the short forms of what goes in them. */
#ifndef MUSTER_CMD_CLIENT_TABLE_H
#define MUSTER_CMD_CLIENT_TABLE_H

#include <stdint.h>

#include "base/vec.h"
#include "net/json.h"

/* A zeroed struct is empty. */
struct table {
    VEC(const char *) headings;
    VEC(char *) cells;
};

/* Adds the next cell. Every row gives the same headings in the same order, and they are borrowed.
 * The text is escaped for the terminal, and empty text shows as a dash. */
void table_cell(struct table *table, const char *heading, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Prints the table, or nothing if it has no rows, and empties it. */
void table_print(struct table *table);

/* Use these within one expression, as format_span(ms).text. */
struct short_text {
    char text[48];
};

/* "45s", "3m20s", "5h" or "2d4h". */
struct short_text format_span(int64_t ms);

/* The span from an RFC 3339 time until `now`; "" for NULL. */
struct short_text format_age(const char *time, int64_t now);

/* The number at `key`: "1.5", or "512Mi" if the key is "memory"; "" if there is none. */
struct short_text format_amount(json_object *map, const char *key);

#endif
