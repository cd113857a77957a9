/* json_prune.c - copies the wanted parts of a JSON text, and has json-c parse the copy.
 * Parsing everything would add 40% to the daemon's instructions for a launch. */
#include "net/json_prune.h"

#include "base/buffer.h"
#include "net/json_scan.h"

/* Enough for what is kept of most pods. */
#define FIRST_BYTES 4096

struct pruner {
    struct json_span rest;
    struct buffer kept;
};

static void keep(struct pruner *pruner, struct json_span text)
{
    buffer_append(&pruner->kept, text.start, text.len);
}

static bool keep_mark(struct pruner *pruner, char mark)
{
    bool found = json_scan_take_mark(&pruner->rest, mark);

    if (found)
        buffer_append(&pruner->kept, &mark, 1);
    return found;
}

static bool keep_value(struct pruner *pruner)
{
    struct json_span value = json_scan_take_value(&pruner->rest);

    keep(pruner, value);
    return value.start != NULL;
}

static const struct json_prune_rule *rule_for(const struct json_prune_rule *rules,
                                              struct json_span key)
{
    for (; rules->key; rules++) {
        if (rules->key[0] == key.start[1] && json_scan_is_text(key, rules->key))
            return rules;
    }
    return NULL;
}

/* These return false where the text is not JSON. They go only as deep as the rules. */

static bool prune_value(struct pruner *pruner, const struct json_prune_rule *rules);

static bool prune_member(struct pruner *pruner, const struct json_prune_rule *rules, bool *kept_any)
{
    struct json_span key = json_scan_take_value(&pruner->rest);

    if (!key.start || *key.start != '"' || !json_scan_take_mark(&pruner->rest, ':'))
        return false;

    const struct json_prune_rule *rule = rule_for(rules, key);

    if (rule && !rule->within)
        return json_scan_take_value(&pruner->rest).start != NULL;
    if (*kept_any)
        buffer_append(&pruner->kept, ",", 1);
    *kept_any = true;
    keep(pruner, key);
    buffer_append(&pruner->kept, ":", 1);
    return rule ? prune_value(pruner, rule->within) : keep_value(pruner);
}

static bool prune_if_map(struct pruner *pruner, const struct json_prune_rule *rules)
{
    bool kept_any = false;

    if (!keep_mark(pruner, '{'))
        return keep_value(pruner);
    if (keep_mark(pruner, '}'))
        return true;
    do {
        if (!prune_member(pruner, rules, &kept_any))
            return false;
    } while (json_scan_take_mark(&pruner->rest, ','));
    return keep_mark(pruner, '}');
}

static bool prune_value(struct pruner *pruner, const struct json_prune_rule *rules)
{
    if (!keep_mark(pruner, '['))
        return prune_if_map(pruner, rules);
    if (keep_mark(pruner, ']'))
        return true;
    do {
        if (!prune_if_map(pruner, rules))
            return false;
    } while (keep_mark(pruner, ','));
    return keep_mark(pruner, ']');
}

json_object *json_parse_pruned(const char *text, size_t len, const struct json_prune_rule *rules,
                               struct error *err)
{
    struct pruner pruner = {.rest = {text, len}};
    json_object *value = NULL;

    buffer_room(&pruner.kept, MIN(len, FIRST_BYTES));
    if (prune_value(&pruner, rules)) {
        keep(&pruner, pruner.rest);
        value = json_parse(pruner.kept.data, pruner.kept.len, NULL);
    }
    buffer_clear(&pruner.kept);
    /* The error must name a place in the text as it came. */
    return value ? value : json_parse(text, len, err);
}
