/* pattern.c - matches with PCRE2, after checking that a pattern keeps to the syntax that PCRE2 and
 * RE2 both accept and read alike. They differ on Unicode's case folding, so both the pattern and
 * the text must be ASCII. */
#include "cel/pattern.h"

#include <ctype.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define MAX_REPEAT 1000 /* RE2's limit, also on the product of nested counts */
#define MAX_SUBJECT 1024
#define MATCH_LIMIT 20000
#define DEPTH_LIMIT 2000
#define HEAP_LIMIT_KIB 1024
#define STEPS_PER_MATCH 100

struct cel_pattern {
    pcre2_code *code;
    pcre2_match_context *limits;
};

/* PCRE2's \s includes the vertical tab, and RE2's does not. */
static bool is_plain(const char *text)
{
    for (; *text; text++) {
        if ((unsigned char)*text > 0x7f || *text == '\v')
            return false;
    }
    return true;
}

/* Each skip_ function starts after the character that opens its construct. It returns the end of
 * the construct, or NULL if the two libraries might disagree about it. */
static const char *skip_escape(const char *at)
{
    if (*at == 'x')
        return at[1] >= '0' && at[1] <= '7' && isxdigit((unsigned char)at[2]) ? at + 3 : NULL;
    return *at && (!isalnum((unsigned char)*at) || strchr("dDsSwWfnrt", *at)) ? at + 1 : NULL;
}

static const char *skip_class(const char *at)
{
    at += *at == '^';
    at += *at == ']';
    while (at && *at && *at != ']') {
        if (at[0] == '[' && at[1] == ':') {
            at += 2 + strspn(at + 2, "abcdefghijklmnopqrstuvwxyz");
            at = at[0] == ':' && at[1] == ']' ? at + 2 : NULL;
        } else {
            at = *at == '\\' ? skip_escape(at + 1) : at + 1;
        }
    }
    return at && *at ? at + 1 : NULL;
}

static const char *skip_group_start(const char *at, int *depth)
{
    if (*at != '?') {
        ++*depth;
        return at;
    }

    const char *end = at + 1 + strspn(at + 1, "imsU");

    if (*end == '-' && strspn(end + 1, "imsU") > 0)
        end += 1 + strspn(end + 1, "imsU");
    *depth += *end == ':';
    return *end == ':' || (*end == ')' && end > at + 1) ? end + 1 : NULL;
}

static const char *skip_number(const char *at, long *largest)
{
    size_t len = strspn(at, "0123456789");

    if (len == 0 || len > 4 || (len > 1 && *at == '0'))
        return NULL;
    *largest = MAX(*largest, strtol(at, NULL, 10));
    return at + len;
}

static const char *skip_counts(const char *at, long *largest)
{
    at = skip_number(at, largest);
    if (at && *at == ',')
        at = at[1] == '}' ? at + 1 : skip_number(at + 1, largest);
    return at && *at == '}' ? at + 1 : NULL;
}

static bool is_common_syntax(const char *at)
{
    long group_product = 1, largest_count = 1;
    bool repeatable = false, after_group = false;
    int depth = 0;

    while (at && *at && depth >= 0 && group_product * largest_count <= MAX_REPEAT) {
        char c = *at++;
        bool is_atom = !strchr("*+?{(|^$", c);
        long count = 1;

        if (strchr("*+?{", c)) {
            if (!repeatable || (c == '{' && !(at = skip_counts(at, &count))))
                return false;
            at += *at == '?';
            group_product *= after_group ? count : 1;
            largest_count = MAX(largest_count, after_group ? 1 : count);
        } else if (c == '\\' && *at && strchr("AbBz", *at)) {
            is_atom = false;
            at++;
        } else if (c == '\\') {
            at = skip_escape(at);
        } else if (c == '[') {
            at = skip_class(at);
        } else if (c == '(') {
            at = skip_group_start(at, &depth);
        }
        repeatable = is_atom;
        after_group = c == ')';
        depth -= after_group;
    }
    return at && !*at && depth == 0 && group_product * largest_count <= MAX_REPEAT;
}

static pcre2_code *compile(const char *text)
{
    /* PCRE2 counts its limits afresh at each starting position. With the search written into an
     * anchored pattern, they hold for the whole match. */
    char *search = xasprintf("(*LF)(?s:.*?)(?:%s)", text);
    uint32_t options = PCRE2_ANCHORED | PCRE2_DOLLAR_ENDONLY | PCRE2_ALT_CIRCUMFLEX |
                       PCRE2_NO_AUTO_CAPTURE | PCRE2_NO_AUTO_POSSESS | PCRE2_NO_START_OPTIMIZE;
    PCRE2_SIZE offset;
    int cause;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)search, PCRE2_ZERO_TERMINATED, options, &cause, &offset, NULL);

    free(search);
    return code;
}

struct cel_pattern *cel_pattern_create(const char *text)
{
    pcre2_code *code = is_plain(text) && is_common_syntax(text) ? compile(text) : NULL;

    if (!code)
        return NULL;

    struct cel_pattern pattern = {code, pcre2_match_context_create(NULL)};

    if (!pattern.limits)
        out_of_memory();
    pcre2_set_match_limit(pattern.limits, MATCH_LIMIT);
    pcre2_set_depth_limit(pattern.limits, DEPTH_LIMIT);
    pcre2_set_heap_limit(pattern.limits, HEAP_LIMIT_KIB);
    return xmemdup(&pattern, sizeof(pattern));
}

void cel_pattern_destroy(struct cel_pattern *pattern)
{
    if (!pattern)
        return;
    pcre2_code_free(pattern->code);
    pcre2_match_context_free(pattern->limits);
    free(pattern);
}

struct value cel_pattern_match(struct cel_run *run, const struct cel_pattern *pattern,
                               const char *text)
{
    size_t len = cel_measure(run, text);

    if (!cel_spend(run, STEPS_PER_MATCH))
        return cel_abandon(run, NULL);
    if (len > MAX_SUBJECT || !is_plain(text))
        return cel_unknown("muster matches only short ASCII text, not", text);

    pcre2_match_data *data = pcre2_match_data_create(1, NULL);

    if (!data)
        out_of_memory();

    int result = pcre2_match(pattern->code, (PCRE2_SPTR)text, len, 0, 0, data, pattern->limits);

    pcre2_match_data_free(data);
    if (result < 0 && result != PCRE2_ERROR_NOMATCH)
        return cel_unknown("matches() takes too long on", text);
    return cel_bool(result >= 0);
}
