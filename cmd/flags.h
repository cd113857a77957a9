/* flags.h - a subcommand's flags and its --help, from one table. */
#ifndef MUSTER_CMD_FLAGS_H
#define MUSTER_CMD_FLAGS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

#define EXIT_USAGE 2

/* The values of a flag that may be repeated. They are borrowed, and the owner clears the list. */
struct flag_values {
    const char **items;
    size_t len;
    size_t cap;
};

/* Set exactly one of the five targets. What it holds beforehand is the default, shown by --help
 * unless it is NULL or 0. */
struct flag {
    const char *name;  /* without the dashes; NULL ends the table */
    const char *value; /* what --help calls the value, such as "FILE"; NULL for a toggle */
    const char *help;
    char letter; /* the short form, or 0 */
    const char **text;
    struct flag_values *values;
    int64_t *number;
    int64_t *duration_ms;
    bool *toggle; /* also takes --name=false */
};

struct usage {
    const char *synopsis; /* "check [FLAGS] FILE" */
    const char *about;
    const char *examples; /* indented lines; may be NULL */
    const struct flag *flags;
    int min_args;
    int max_args; /* -1 for any number */
};

/* Sets the flags' targets, moves the other arguments to argv[1] onwards, and returns how many
 * those are. Exits with 0 after --help, and with EXIT_USAGE after explaining a mistake. */
int flags_parse(const struct usage *usage, int argc, char **argv);

/* The index of the first word that is neither a flag nor a flag's value, or `count`. It is for the
 * words before a command's name, where every flag but -A takes a value. */
int flags_first_argument(int count, char **words);

/* While this is set, flags_parse() hands it the usage in place of parsing, then exits with 0. It is
 * how shell completion learns a command's flags. */
extern void (*flags_inspector)(const struct usage *usage);

/* Prints "muster: " and the message on standard error, with control characters escaped. Returns
 * EXIT_FAILURE. */
int command_fail(const char *format, ...) PRINTF_LIKE(1, 2);

/* Likewise, after "muster: warning: ". */
void command_warn(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
