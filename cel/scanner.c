/* scanner.c - reads CEL's tokens, and refuses the literals that muster has no values for. */
#include "cel/scanner.h"

#include <ctype.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/utf8.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define WORD DIGITS "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static const char *skip_blanks(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\n\f\r");
        if (!text_starts_with(at, "//"))
            return at;
        at += strcspn(at, "\n");
    }
}

static bool take(struct cel_scanner *s, enum token_kind kind, size_t len)
{
    s->kind = kind;
    buffer_append(&s->text, s->at, len);
    s->at += len;
    return true;
}

static bool scan_number(struct cel_scanner *s, struct error *why)
{
    bool hex = text_starts_with(s->at, "0x") && isxdigit((unsigned char)s->at[2]);
    size_t len = hex ? 2 + strspn(s->at + 2, HEX_DIGITS) : strspn(s->at, DIGITS);
    const char *end = s->at + len;

    if (*end == 'u' || *end == 'U')
        return error_set(why, "muster does not support unsigned integers");
    if (*end == 'e' || *end == 'E' || (*end == '.' && isdigit((unsigned char)end[1])))
        return error_set(why, "muster does not support floating-point numbers");
    s->number = strtoull(s->at, NULL, hex ? 16 : 10);
    return take(s, TOKEN_INT, len);
}

static void append_character(struct buffer *text, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int rest = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    buffer_append(text, &(uint8_t){leads[rest] | code >> 6 * rest}, 1);
    while (rest-- > 0)
        buffer_append(text, &(uint8_t){0x80 | (code >> 6 * rest & 0x3f)}, 1);
}

/* Reads what follows a backslash and returns its length, or 0 if that is no escape. */
static size_t read_escape(const char *at, uint32_t *code)
{
    static const char letters[] = "abfnrtv\\?\"'`", meanings[] = "\a\b\f\n\r\t\v\\?\"'`";
    bool octal = *at >= '0' && *at <= '3';
    size_t count = octal ? 3 : *at == 'u' ? 4 : *at == 'U' ? 8 : 2;
    char digits[9] = "";

    if (*at && strchr(letters, *at)) {
        *code = (uint32_t)meanings[strchr(letters, *at) - letters];
        return 1;
    }
    if (!*at || (!octal && !strchr("xXuU", *at)) ||
        strspn(at + !octal, octal ? "01234567" : HEX_DIGITS) < count)
        return 0;
    memcpy(digits, at + !octal, count);
    *code = (uint32_t)strtoul(digits, NULL, octal ? 8 : 16);
    return *code <= 0x10ffff && (*code < 0xd800 || *code > 0xdfff) ? count + !octal : 0;
}

static bool scan_string(struct cel_scanner *s, bool raw, struct error *why)
{
    const char *quotes = s->at;
    size_t quote_len = quotes[1] == *quotes && quotes[2] == *quotes ? 3 : 1;

    for (s->at += quote_len; strncmp(s->at, quotes, quote_len) != 0;) {
        bool escaped = *s->at == '\\' && !raw;
        uint32_t code = 0;
        size_t len = escaped ? read_escape(s->at + 1, &code) : utf8_decode(s->at, &code);

        if (!*s->at || (*s->at == '\n' && quote_len == 1))
            return error_set(why, "a string has no closing quote");
        if (len == 0)
            return error_set(why, "a string has an invalid %s", escaped ? "escape" : "character");
        if (code == 0 || *s->at == '\r')
            return error_set(why, "muster does not support a NUL or a carriage return in a string");
        append_character(&s->text, code);
        s->at += len + escaped;
    }
    s->at += quote_len;
    s->kind = TOKEN_STRING;
    return true;
}

static bool scan_word(struct cel_scanner *s, struct error *why)
{
    size_t len = strspn(s->at, WORD);
    bool quoted = s->at[len] == '"' || s->at[len] == '\'';

    if (quoted && len == 1 && strchr("rR", *s->at)) {
        s->at++;
        return scan_string(s, true, why);
    }
    if (quoted && strspn(s->at, "bBrR") == len)
        return error_set(why, "muster does not support bytes");
    return take(s, len == 2 && text_starts_with(s->at, "in") ? TOKEN_SYMBOL : TOKEN_NAME, len);
}

bool cel_scan(struct cel_scanner *s, struct error *why)
{
    const char *at = s->at = skip_blanks(s->at);

    buffer_truncate(&s->text, 0);
    if (!*at)
        return take(s, TOKEN_END, 0);
    if (*at == '"' || *at == '\'')
        return scan_string(s, false, why);
    if (isdigit((unsigned char)at[*at == '.']))
        return scan_number(s, why);
    if (strchr(WORD, *at))
        return scan_word(s, why);
    if ((strchr("=!<>", *at) && at[1] == '=') || (strchr("&|", *at) && at[1] == *at))
        return take(s, TOKEN_SYMBOL, 2);
    if (strchr("()[].,?:!<>+-*/%", *at))
        return take(s, TOKEN_SYMBOL, 1);
    if (*at == '{')
        return error_set(why, "muster does not support map and message literals");
    return error_set(why, "the character 0x%02x is unexpected", (unsigned char)*at);
}
