/* field.c - typed fields of a job, with errors that name the field and its value. */
#include "workload/field.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"

#define SHOWN_VALUE_MAX 80

static bool refuse(const struct fields *fields, const char *key, const char *wanted)
{
    const char *value = json_dump(json_key(fields->parent, key), NULL);

    return error_set(fields->err, "%s.%s: must be %s, not %.*s", fields->where, key, wanted,
                     (int)text_cut(value, SHOWN_VALUE_MAX), value);
}

bool field_has_type(const struct fields *fields, const char *key, enum json_type type)
{
    static const char *const names[] = {
        [json_type_boolean] = "true or false", [json_type_int] = "a whole number",
        [json_type_object] = "a map",          [json_type_array] = "a list",
        [json_type_string] = "a string",
    };
    json_object *value = json_key(fields->parent, key);

    return !value || json_object_is_type(value, type) || refuse(fields, key, names[type]);
}

bool field_int(const struct fields *fields, const char *key, int64_t least, int64_t most,
               int64_t *value)
{
    if (!field_has_type(fields, key, json_type_int))
        return false;
    if (!json_key(fields->parent, key))
        return true;

    int64_t number = json_int(json_key(fields->parent, key), "", 0);
    if (number < least || number > most) {
        return error_set(fields->err,
                         "%s.%s: must be from %" PRId64 " to %" PRId64 ", not %" PRId64,
                         fields->where, key, least, most, number);
    }
    *value = number;
    return true;
}

bool field_bool(const struct fields *fields, const char *key, bool *value)
{
    *value = json_flag(json_key(fields->parent, key), "", *value);
    return field_has_type(fields, key, json_type_boolean);
}

bool field_choice(const struct fields *fields, const char *key, const char *const *choices,
                  int *value)
{
    const char *text = json_key_text(fields->parent, key);
    struct buffer wanted = {0};

    if (!json_key(fields->parent, key) || text_equal(text, ""))
        return true;
    for (int i = 0; choices[i]; i++) {
        if (text_equal(text, choices[i])) {
            *value = i;
            return true;
        }
    }
    for (int i = 0; choices[i]; i++) {
        if (i > 0)
            buffer_puts(&wanted, choices[i + 1] ? ", " : " or ");
        buffer_puts(&wanted, choices[i]);
    }
    refuse(fields, key, buffer_text(&wanted));
    buffer_clear(&wanted);
    return false;
}
