#include "api/redaction.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "kinds/table.h"

#define LABEL_BYTES "abcdefghijklmnopqrstuvwxyz0123456789-"

/* The length of such a name at the start of `text`, or 0. */
static size_t foreign_name_at(const char *text, const struct kind *kind, const char *home)
{
    if (!text_starts_with(text, kind->name) || text[strlen(kind->name)] != ' ')
        return 0;

    const char *namespace = text + strlen(kind->name) + 1;
    size_t len = strspn(namespace, LABEL_BYTES);

    if (len == 0 || namespace[len] != '/' ||
        (len == strlen(home) && strncmp(namespace, home, len) == 0))
        return 0;

    const char *end = namespace + len + 1;

    /* A group's name is a label's value. A last dot is the sentence's. */
    while (isalnum((unsigned char)*end) || *end == '-' || *end == '_' || *end == '.')
        end++;
    return (size_t)(end - text) - (end[-1] == '.');
}

void redact_other_jobs(struct buffer *text, const char *home)
{
    struct buffer out = {0};

    for (const char *next = buffer_text(text); *next;) {
        size_t len = 0;

        KINDS_EACH (kind)
            len = MAX(len, foreign_name_at(next, kind, home));
        if (len)
            buffer_puts(&out, "a job of another namespace");
        else
            buffer_append(&out, next, 1);
        next += MAX(len, 1);
    }
    buffer_clear(text);
    *text = out;
}
