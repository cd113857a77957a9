/* log.c - the process's log level, and the form of a log line. */
#include "base/log.h"

#include <stdio.h>
#include <time.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"

static enum log_level threshold = LOG_LEVEL_INFO;

void log_set_level(enum log_level level)
{
    threshold = level;
}

static void append_time(struct buffer *line)
{
    struct timespec now;
    struct tm utc;
    char text[32];

    clock_gettime(CLOCK_REALTIME, &now);
    strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    buffer_printf(line, "%s.%03ldZ", text, now.tv_nsec / 1000000);
}

void log_write(enum log_level level, const char *format, ...)
{
    static const char *const names[] = {"DEBUG", "INFO", "WARN", "ERROR"};
    struct buffer line = {0};

    if (level < threshold)
        return;
    DECLARE_FORMATTED(message, format);

    append_time(&line);
    buffer_printf(&line, " %s ", names[level]);
    buffer_puts_visible(&line, message);
    buffer_puts(&line, "\n");
    fputs(line.data, stderr);
    buffer_clear(&line);
    free(message);
}

bool log_set_level_named(const char *name, struct error *err)
{
    static const char *const names[] = {
        [LOG_LEVEL_DEBUG] = "debug",
        [LOG_LEVEL_INFO] = "info",
        [LOG_LEVEL_WARN] = "warn",
        [LOG_LEVEL_ERROR] = "error",
    };

    for (size_t level = 0; level < ARRAY_LEN(names); level++) {
        if (text_equal(name, names[level])) {
            log_set_level((enum log_level)level);
            return true;
        }
    }
    return error_set(err, "\"%s\" is not debug, info, warn or error", name);
}
