/* terminal.h - prints what other people wrote so that it stays text: nothing in it can move the
 * cursor to another line, set a title or reorder what is shown. */
#ifndef MUSTER_CMD_CLIENT_TERMINAL_H
#define MUSTER_CMD_CLIENT_TERMINAL_H

#include "base/buffer.h"
#include "net/json.h"

/* Appends one line's worth: control characters, bidirectional overrides and bytes that are not
 * UTF-8 become \x1b or \u202e. */
void terminal_escape(struct buffer *out, const char *text);

/* Prints the escaped text and a line break. */
void terminal_line(const char *format, ...) PRINTF_LIKE(1, 2);

/* Likewise on standard error, for news that is not the command's output. */
void terminal_note(const char *format, ...) PRINTF_LIKE(1, 2);

/* Indented, with those characters as JSON escapes. */
void terminal_json(json_object *value);

/* As a YAML document, in the order of its keys. It may hold maps, lists, text and numbers. */
void terminal_yaml(json_object *map);

/* Flushes standard output. The loop ignores SIGPIPE, so this ends a command that would otherwise
 * go on for ever after its reader has left. */
void terminal_flush(void);

/* Escapes a log that arrives in pieces, into `out`. Line breaks, carriage returns and tabs stay,
 * and colour codes are dropped. What may be the start of a character or a code waits in `held`
 * until the next piece; a `len` of 0 ends the log. */
void terminal_escape_log(struct buffer *out, struct buffer *held, const char *bytes, size_t len);

/* The same, to standard output. */
void terminal_print_log(struct buffer *held, const char *bytes, size_t len);

#endif
