/* error.c - formats a message into an error's fixed space. */
#include "base/error.h"

#include <string.h>

#include "base/text.h"

bool error_set(struct error *err, const char *format, ...)
{
    if (!err)
        return false;
    DECLARE_FORMATTED(text, format);

    size_t len = text_cut(text, sizeof(err->text) - 1);

    memcpy(err->text, text, len);
    err->text[len] = '\0';
    free(text);
    return false;
}

bool error_wrap(struct error *err, const char *format, ...)
{
    if (!err)
        return false;
    DECLARE_FORMATTED(context, format);

    error_set(err, "%s: %s", context, err->text);
    free(context);
    return false;
}
