/* suggest.c - measures how far apart two words are, and decides how near is a misspelling. */
#include "base/suggest.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/alloc.h"

/* Longer words are compared by their start. */
#define WORD_MAX 128

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t a_len = strnlen(a, WORD_MAX);
    size_t b_len = strnlen(b, WORD_MAX);
    size_t rows[3][WORD_MAX + 1];

    for (size_t j = 0; j <= b_len; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_len; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        const size_t *two_above = rows[(i + 1) % 3];

        row[0] = i;
        for (size_t j = 1; j <= b_len; j++) {
            row[j] = MIN(above[j], row[j - 1]) + 1;
            row[j] = MIN(row[j], above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_len % 3][b_len];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    size_t distance = edit_distance(suggestion->word, candidate);

    /* A word cut short, or with more around it, is nearer than its count of edits says. */
    if (strlen(suggestion->word) >= 3 && strlen(candidate) >= 3 &&
        (strcasestr(candidate, suggestion->word) || strcasestr(suggestion->word, candidate)))
        distance = MIN(distance, 2);
    if (!suggestion->best || distance < suggestion->distance) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

bool suggestion_is_close(const struct suggestion *suggestion)
{
    return suggestion->best && suggestion->distance <= MAX(2, strlen(suggestion->word) / 4);
}

/* Counts the letters that they share, in any order. Each edit spoils at most one. */
bool words_may_be_near(const char *a, const char *b)
{
    unsigned char counts[UCHAR_MAX + 1] = {0};
    size_t a_len = strnlen(a, WORD_MAX);
    size_t b_len = strnlen(b, WORD_MAX);
    size_t shared = 0;

    if (MAX(a_len, b_len) == WORD_MAX)
        return true;
    for (size_t i = 0; i < a_len; i++)
        counts[tolower((unsigned char)a[i])]++;
    for (size_t i = 0; i < b_len; i++) {
        unsigned char *count = &counts[tolower((unsigned char)b[i])];

        shared += *count > 0;
        *count -= *count > 0;
    }
    return shared == MIN(a_len, b_len) || shared + 2 >= MAX(a_len, b_len);
}
