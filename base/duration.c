/* duration.c - reads and writes durations in whole numbers, so that no fraction is lost. */
#include "base/duration.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"

#define NS_PER_MS INT64_C(1000000)
#define MAX_NS ((__int128)290 * 365 * 24 * HOUR_MS * NS_PER_MS)
#define MAX_DIGITS 20

/* "ms" stands before "m", as the first match wins. */
static const struct unit {
    const char *name;
    int64_t ns;
} units[] = {
    {"ns", 1},          {"us", 1000},       {"µs", 1000},         {"ms", NS_PER_MS},
    {"s", 1000000000L}, {"m", 60000000000}, {"h", 3600000000000},
};

/* Adds one number with its unit to `ns`. Returns what follows, or NULL. */
static const char *read_part(const char *text, __int128 *ns)
{
    __int128 value = 0;
    __int128 divisor = 1;
    bool fraction = false;
    int digits = 0;

    for (; isdigit((unsigned char)*text) || (*text == '.' && !fraction); text++) {
        if (*text == '.') {
            fraction = true;
            continue;
        }
        if (++digits > MAX_DIGITS)
            return NULL;
        value = value * 10 + (*text - '0');
        divisor *= fraction ? 10 : 1;
    }
    for (size_t i = 0; digits && i < ARRAY_LEN(units); i++) {
        if (text_starts_with(text, units[i].name)) {
            *ns += value * units[i].ns / divisor;
            return text + strlen(units[i].name);
        }
    }
    return NULL;
}

bool duration_parse(const char *text, int64_t *ms, struct error *err)
{
    const char *rest = strcmp(text, "0") == 0 ? "0s" : text;
    __int128 ns = 0;

    do {
        rest = read_part(rest, &ns);
        if (!rest)
            return error_set(err, "\"%s\" is not a duration such as 30s, 5m or 1h30m", text);
        if (ns > MAX_NS)
            return error_set(err, "the duration \"%s\" is longer than 290 years", text);
    } while (*rest);
    *ms = (int64_t)((ns + NS_PER_MS - 1) / NS_PER_MS);
    return true;
}

void duration_format(struct buffer *out, int64_t ms)
{
    static const struct {
        const char *name;
        int64_t ms;
    } parts[] = {{"h", HOUR_MS}, {"m", MINUTE_MS}, {"s", SECOND_MS}, {"ms", 1}};

    if (ms <= 0)
        buffer_puts(out, "0s");
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        if (ms >= parts[i].ms) {
            buffer_printf(out, "%" PRId64 "%s", ms / parts[i].ms, parts[i].name);
            ms %= parts[i].ms;
        }
    }
}
