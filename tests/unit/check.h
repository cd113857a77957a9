/* check.h - cmocka, and what every unit test adds to it. Tests run in the repository's root. */
#ifndef MUSTER_TESTS_CHECK_H
#define MUSTER_TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/alloc.h"

/* Runs `test` once per row of the array `rows`, with the row as its state, and returns how many
 * failed. A row is a struct that starts with `const char *name`. */
#define RUN_TABLE(test, rows) check_table(#test, test, rows, ARRAY_LEN(rows), sizeof((rows)[0]))
int check_table(const char *group, CMUnitTestFunction test, const void *rows, size_t count,
                size_t row_size);

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);

/* The path of a file or folder of public data, under MUSTER_DATA. Skips the test if it is not
 * there, so call this before allocating. Valid until the next call. */
const char *check_data(const char *name);

/* The whole number in an environment variable, or `fallback` if that is not set. */
uint64_t check_setting(const char *name, int64_t fallback);

/* The path of a temporary file with this text. The next call, or the program's end, removes it. */
const char *check_file(const char *text);

#endif
