/* csv.h - a CSV file with a header, read row by row.
 *
 * It takes a BOM, UTF-16, any line ends, blank lines, titles above the header, quotes, blanks
 * around fields, and semicolons or tabs for commas. Every error starts with the path, and with the
 * line if there is one. */
#ifndef MUSTER_SIM_CSV_H
#define MUSTER_SIM_CSV_H

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

#define CSV_BYTES_MAX (256 << 20)
#define CSV_COLUMNS_MAX 1024

struct csv;
struct error;

/* Reads the file, or standard input for "-", and its header. That is the first line with two of
 * `names`, which end with NULL, or failing that the first line. NULL on failure. */
struct csv *csv_open(const char *path, const char *const *names, struct error *err);

/* Accepts NULL. */
void csv_close(struct csv *csv);

/* The column with this lower-case name, in any case and with blanks for underscores, or -1. */
int csv_column(const struct csv *csv, const char *name);

/* NULL past the last column. */
const char *csv_column_name(const struct csv *csv, int column);

/* Like csv_column(), but its absence is an error that lists the columns there are. */
bool csv_require(const struct csv *csv, const char *name, int *column, struct error *err);

/* No more rows are left than this. */
size_t csv_rows_at_most(const struct csv *csv);

enum csv_step {
    CSV_ROW,
    CSV_END,
    CSV_ERROR,
};

/* Moves to the next row, which must have as many fields as the header. A closing row of totals is
 * an error. */
enum csv_step csv_next(struct csv *csv, struct error *err);

/* Whether the row begins with a word such as "Total". */
bool csv_says_total(const struct csv *csv);

/* Sets the error that the current row holds totals, and returns false. */
bool csv_fail_totals(const struct csv *csv, struct error *err);

/* The row's field; "" for the column -1. Borrowed until csv_close(). */
const char *csv_text(const struct csv *csv, int column);

/* The field with a decimal comma made a point. A mark that may as well group thousands is left as a
 * comma, so that the text reads as no number. The caller frees it. */
char *csv_decimal(const struct csv *csv, int column);

/* Reads a whole number, which may be written as "8.0" or "8E+00", within the bounds. */
bool csv_integer(const struct csv *csv, int column, int64_t least, int64_t most, int64_t *value,
                 struct error *err);

/* Sets an error about the current row, and returns false. */
bool csv_fail(const struct csv *csv, struct error *err, const char *format, ...) PRINTF_LIKE(3, 4);

#endif
