/* versions.c - reads and orders semantic versions. */
#include "cel/versions.h"

#define DIGITS "0123456789"
#define IDENTIFIER DIGITS "-abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define MAX_DIGITS 18

static bool has_long_number(const char *text)
{
    size_t digits = 0;

    for (; *text && digits <= MAX_DIGITS; text++)
        digits = *text >= '0' && *text <= '9' ? digits + 1 : 0;
    return digits > MAX_DIGITS;
}

/* These two return where they stopped, or NULL if the text is malformed. */
static const char *read_numbers(const char *at, bool lenient, struct version *version)
{
    for (size_t i = 0;; i++) {
        size_t len = strspn(at, DIGITS);

        if (len == 0 || (!lenient && len > 1 && *at == '0'))
            return NULL;
        version->numbers[i] = strtoll(at, NULL, 10);
        at += len;
        if (i + 1 == ARRAY_LEN(version->numbers) || (lenient && !*at))
            return at;
        if (*at++ != '.')
            return NULL;
    }
}

/* Starts at the - or + before the first identifier. */
static const char *skip_identifiers(const char *at)
{
    bool is_prerelease = *at == '-';

    do {
        size_t len = strspn(++at, IDENTIFIER);

        if (len == 0 || (is_prerelease && len > 1 && *at == '0' && strspn(at, DIGITS) == len))
            return NULL;
        at += len;
    } while (*at == '.');
    return at;
}

struct value cel_read_version(const char *text, bool lenient)
{
    struct value value = {.type = VALUE_VERSION, .version = {.prerelease = NULL}};
    const char *at = read_numbers(text + (lenient && *text == 'v'), lenient, &value.version);

    if (at && *at == '-') {
        value.version.prerelease = at + 1;
        at = skip_identifiers(at);
    }
    if (at && *at == '+')
        at = skip_identifiers(at);

    bool valid = at && !*at;

    /* Kubernetes repairs a few more texts than `lenient` does. */
    if (has_long_number(text) || (lenient && !valid))
        return cel_unknown("muster cannot read the version", text);
    return valid ? value : cel_error("there is no semantic version in", text);
}

static int order_identifiers(const char *a, size_t a_len, const char *b, size_t b_len)
{
    bool a_is_number = strspn(a, DIGITS) == a_len;
    bool b_is_number = strspn(b, DIGITS) == b_len;
    int order = memcmp(a, b, MIN(a_len, b_len));

    if (a_is_number != b_is_number)
        return a_is_number ? -1 : 1;
    if (order == 0 || (a_is_number && a_len != b_len))
        return COMPARE(a_len, b_len);
    return COMPARE(order, 0);
}

static int order_prereleases(const char *a, const char *b)
{
    for (;;) {
        size_t a_len = strcspn(a, ".+"), b_len = strcspn(b, ".+");
        int order = order_identifiers(a, a_len, b, b_len);

        if (order != 0)
            return order;
        if (a[a_len] != '.' || b[b_len] != '.')
            return (a[a_len] == '.') - (b[b_len] == '.');
        a += a_len + 1;
        b += b_len + 1;
    }
}

int cel_order_versions(struct cel_run *run, const struct version *a, const struct version *b)
{
    for (size_t i = 0; i < ARRAY_LEN(a->numbers); i++) {
        if (a->numbers[i] != b->numbers[i])
            return COMPARE(a->numbers[i], b->numbers[i]);
    }
    if (!a->prerelease || !b->prerelease)
        return !a->prerelease - !b->prerelease;
    cel_spend(run, strlen(a->prerelease) + strlen(b->prerelease));
    return order_prereleases(a->prerelease, b->prerelease);
}
