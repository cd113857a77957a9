/* suggest.h - finds the word that a misspelt one was meant to be. */
#ifndef MUSTER_BASE_SUGGEST_H
#define MUSTER_BASE_SUGGEST_H

#include <stdbool.h>
#include <stddef.h>

/* Set `word`, zero the rest, and offer each candidate. The strings are borrowed. */
struct suggestion {
    const char *word;
    const char *best; /* the nearest so far, however far that is; NULL before the first */
    size_t distance;  /* edits from `word` to `best`, ignoring case; a swap counts as one */
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);

/* Whether `best` is near enough to be what was meant. */
bool suggestion_is_close(const struct suggestion *suggestion);

/* False only if the words are sure to be more than two edits apart, with neither inside the other.
 * It costs a small part of an offer. */
bool words_may_be_near(const char *a, const char *b);

#endif
