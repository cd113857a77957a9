#include "kube/decode/selector_text.h"

#include <ctype.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

/* Moves past `token` if it comes next. */
static bool take(const char **at, const char *token)
{
    *at += strspn(*at, " ");
    if (!text_starts_with(*at, token))
        return false;
    *at += strlen(token);
    return true;
}

/* A key or a value, perhaps empty. */
static json_object *take_word(const char **at)
{
    const char *start = *at + strspn(*at, " ");

    for (*at = start; isalnum((unsigned char)**at) || (**at && strchr("-_./", **at));)
        (*at)++;
    return json_object_new_string_len(start, (int)(*at - start));
}

static bool take_values(const char **at, json_object *expression, const char *name, bool is_list)
{
    json_set_text(expression, "operator", name);
    if (is_list && !take(at, "("))
        return false;
    do {
        json_push(json_ensure_array(expression, "values"), take_word(at));
    } while (is_list && take(at, ","));
    return !is_list || take(at, ")");
}

static bool take_expression(const char **at, json_object *expression)
{
    bool negated = take(at, "!");

    json_set(expression, "key", take_word(at));
    json_set_text(expression, "operator", negated ? "DoesNotExist" : "Exists");
    if (json_text_is(expression, "key", ""))
        return false;
    if (negated)
        return true;
    if (take(at, "!="))
        return take_values(at, expression, "NotIn", false);
    if (take(at, "==") || take(at, "="))
        return take_values(at, expression, "In", false);
    if (take(at, "notin"))
        return take_values(at, expression, "NotIn", true);
    return !take(at, "in") || take_values(at, expression, "In", true);
}

json_object *selector_from_text(const char *text, struct error *err)
{
    json_object *selector = json_object_new_object();
    const char *at = text;
    bool ok = true;

    do {
        ok = take_expression(&at, json_push_map(json_ensure_array(selector, "matchExpressions")));
    } while (ok && take(&at, ","));
    if (ok && !*at)
        return selector;
    json_free(selector);
    error_set(err, "\"%s\" is not a label selector: see character %d", text, (int)(at - text) + 1);
    return NULL;
}
