/* log.h - one line per message on standard error, with control characters escaped. The core does
 * not log. */
#ifndef MUSTER_BASE_LOG_H
#define MUSTER_BASE_LOG_H

#include <stdbool.h>

#include "base/alloc.h"

struct error;

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARN,
    LOG_LEVEL_ERROR,
};

/* Messages below `level` are dropped. The default is LOG_LEVEL_INFO. */
void log_set_level(enum log_level level);
bool log_set_level_named(const char *name, struct error *err);

void log_write(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warn(...) log_write(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)

/* For a failure of the machine that no caller could work around. */
#define log_fatal(...) (log_error(__VA_ARGS__), _Exit(EXIT_FAILURE))

#endif
