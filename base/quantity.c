/* quantity.c - reads a quantity digit by digit, since a double would round it. */
#include "base/quantity.h"

#include <ctype.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

#define MAX_TEXT 128
#define MAX_EXPONENT 1000 /* far beyond where every value is capped or rounds to one step */

/* A whole number in decimal, least significant digit first, times ten to `exponent`. */
struct decimal {
    uint8_t digits[MAX_TEXT + 24]; /* Ei adds 19 */
    int len;
    int exponent;
};

static const struct suffix {
    const char *name;
    int exponent;
    int times_1024;
} suffixes[] = {
    {"", 0, 0},   {"n", -9, 0}, {"u", -6, 0}, {"m", -3, 0}, {"k", 3, 0},  {"M", 6, 0},
    {"G", 9, 0},  {"T", 12, 0}, {"P", 15, 0}, {"E", 18, 0}, {"Ki", 0, 1}, {"Mi", 0, 2},
    {"Gi", 0, 3}, {"Ti", 0, 4}, {"Pi", 0, 5}, {"Ei", 0, 6},
};

static const char *read_digits(const char *text, struct decimal *number)
{
    const char *end = text;
    bool fraction = false;

    for (; isdigit((unsigned char)*end) || (*end == '.' && !fraction); end++) {
        if (*end == '.')
            fraction = true;
        else if (fraction)
            number->exponent--;
    }
    for (const char *c = end; c > text; c--) {
        if (c[-1] != '.')
            number->digits[number->len++] = (uint8_t)(c[-1] - '0');
    }
    return end;
}

static void multiply_by_1024(struct decimal *number)
{
    int carry = 0;

    for (int i = 0; i < number->len; i++) {
        carry += number->digits[i] * 1024;
        number->digits[i] = (uint8_t)(carry % 10);
        carry /= 10;
    }
    for (; carry; carry /= 10)
        number->digits[number->len++] = (uint8_t)(carry % 10);
}

static bool apply_suffix(const char *text, struct decimal *number)
{
    int64_t exponent = 0;

    for (size_t i = 0; i < ARRAY_LEN(suffixes); i++) {
        if (strcmp(text, suffixes[i].name) != 0)
            continue;
        number->exponent += suffixes[i].exponent;
        for (int n = 0; n < suffixes[i].times_1024; n++)
            multiply_by_1024(number);
        return true;
    }
    if ((*text != 'e' && *text != 'E') || !text_to_int(text + 1, &exponent))
        return false;
    number->exponent += (int)MAX(-MAX_EXPONENT, MIN(exponent, MAX_EXPONENT));
    return true;
}

static quantity round_up_to_thousandths(const struct decimal *number)
{
    int shift = number->exponent + 3;
    quantity value = 0;
    bool remainder = false;

    for (int i = number->len - 1; i >= 0; i--) {
        if (i + shift >= 0)
            value = MIN(value * 10 + number->digits[i], QUANTITY_MAX);
        else if (number->digits[i])
            remainder = true;
    }
    for (; shift > 0; shift--)
        value = MIN(value * 10, QUANTITY_MAX);
    return MIN(value + remainder, QUANTITY_MAX);
}

bool quantity_parse(const char *text, quantity *value, struct error *err)
{
    struct decimal number = {0};

    if (strlen(text) > MAX_TEXT)
        return error_set(err, "a quantity may have at most %d characters", MAX_TEXT);

    const char *suffix = read_digits(text + (*text == '-' || *text == '+'), &number);

    if (number.len == 0 || !apply_suffix(suffix, &number))
        return error_set(err, "\"%s\" is not a quantity such as 4, 500m, 1.5k or 16Gi", text);
    *value = round_up_to_thousandths(&number) * (*text == '-' ? -1 : 1);
    return true;
}
