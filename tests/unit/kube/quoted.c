#include "tests/unit/kube/quoted.h"

#include <string.h>

#include "base/error.h"
#include "tests/unit/check.h"

char *quoted_text(const char *text)
{
    char *copy = xstrdup(text);

    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

json_object *quoted_json(const char *format, ...)
{
    struct error err;

    DECLARE_FORMATTED(written, format);

    char *text = quoted_text(written);
    json_object *value = json_parse(text, strlen(text), &err);

    if (!value)
        fail_msg("%s: %s", err.text, text);
    free(text);
    free(written);
    return value;
}
