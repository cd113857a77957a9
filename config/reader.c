/* reader.c - checks each value of a YAML tree, and words the errors and warnings about it. */
#include "config/reader.h"

#include <ctype.h>
#include <strings.h>

#include "base/suggest.h"
#include "base/text.h"
#include "gpu/resource.h"

#define WARNINGS_MAX 100
/* A DNS name, a slash and a label. */
#define RESOURCE_NAME_MAX (253 + 1 + 63)
#define WEIGHT_MAX 1e6

PRINTF_LIKE(4, 0)
static void compose(struct error *out, const struct reader *r, int line, const char *format,
                    va_list args)
{
    char *cause = xvasprintf(format, args);

    error_set(out, "%s", cause);
    free(cause);
    if (r->subject)
        error_wrap(out, "%s", r->subject);
    error_wrap(out, "line %d", line);
    if (r->origin)
        error_wrap(out, "%s", r->origin);
}

bool reader_fail(struct reader *r, int line, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    compose(r->err, r, line, format, args);
    va_end(args);
    return false;
}

void reader_warn(struct reader *r, int line, const char *format, ...)
{
    struct error warning;
    va_list args;

    if (!r->warnings || r->warning_count > WARNINGS_MAX)
        return;
    va_start(args, format);
    compose(&warning, r, line, format, args);
    va_end(args);
    if (r->warning_count++ == WARNINGS_MAX)
        error_set(&warning, "there are more warnings than these %d", WARNINGS_MAX);
    names_add(r->warnings, warning.text);
}

static void list_words(struct buffer *out, const char *const *words)
{
    for (size_t i = 0; words[i]; i++)
        buffer_printf(out, "%s%s", i == 0 ? "" : words[i + 1] ? ", " : " or ", words[i]);
}

bool word_parse(const char *text, const char *const *words, int *index, struct error *err)
{
    struct buffer allowed = {0};

    for (int i = 0; words[i]; i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *index = i;
            return true;
        }
    }
    list_words(&allowed, words);
    error_set(err, "\"%.*s\" is not one of %s", (int)text_cut(text, 100), text, allowed.data);
    buffer_clear(&allowed);
    return false;
}

bool weight_parse(const char *text, double *weight, struct error *err)
{
    char *end = NULL;
    double value = strtod(text, &end);

    if (end == text || *end || strpbrk(text, "xX") || !(value >= 0 && value <= WEIGHT_MAX)) {
        return error_set(err, "\"%.*s\" is not a number from 0 to %.0f", (int)text_cut(text, 100),
                         text, WEIGHT_MAX);
    }
    *weight = value;
    return true;
}

static bool check_key(struct reader *r, const struct yaml_entry *entry, const char *what,
                      const char *const *keys)
{
    struct suggestion near = {.word = entry->key};
    struct buffer hint = {0};

    for (size_t i = 0; keys[i]; i++) {
        if (text_equal(entry->key, keys[i]))
            return true;
    }
    for (size_t i = 0; keys[i]; i++)
        suggestion_offer(&near, keys[i]);
    if (suggestion_is_close(&near)) {
        buffer_printf(&hint, "did you mean \"%s\"?", near.best);
    } else {
        buffer_printf(&hint, "the nearest is \"%s\", and a key here is one of ", near.best);
        list_words(&hint, keys);
    }
    reader_fail(r, entry->line, "unknown key \"%.*s\" in %s; %s", (int)text_cut(entry->key, 100),
                entry->key, what, hint.data);
    buffer_clear(&hint);
    return false;
}

static bool expect(struct reader *r, const struct yaml *node, const char *what, enum yaml_kind kind)
{
    const char *wanted = yaml_kind_name(&(struct yaml){.kind = kind});

    if (!node || node->kind == kind)
        return true;
    if (node->text) {
        return reader_fail(r, node->line, "%s must be %s, not the text \"%.*s\"", what, wanted,
                           (int)text_cut(node->text, 100), node->text);
    }
    return reader_fail(r, node->line, "%s must be %s, not %s", what,
                       kind == YAML_TEXT ? "a single value" : wanted, yaml_kind_name(node));
}

bool reader_keys(struct reader *r, const struct yaml *node, const char *what,
                 const char *const *keys)
{
    if (!node)
        return true;
    if (!expect(r, node, what, YAML_MAP))
        return false;
    VEC_EACH (entry, &node->entries) {
        if (!check_key(r, entry, what, keys))
            return false;
    }
    return true;
}

static bool get(struct reader *r, const struct yaml *map, const char *key, enum yaml_kind kind,
                const struct yaml **out)
{
    const struct yaml *node = yaml_get(map, key);

    if (node)
        *out = node;
    return expect(r, node, key, kind);
}

bool reader_map(struct reader *r, const struct yaml *map, const char *key, const struct yaml **out)
{
    return get(r, map, key, YAML_MAP, out);
}

bool reader_list(struct reader *r, const struct yaml *map, const char *key, const struct yaml **out)
{
    return get(r, map, key, YAML_LIST, out);
}

bool reader_text(struct reader *r, const struct yaml *map, const char *key, const char **out)
{
    const struct yaml *node = NULL;
    bool ok = get(r, map, key, YAML_TEXT, &node);

    if (ok && node)
        *out = node->text;
    return ok;
}

bool reader_bool(struct reader *r, const struct yaml *map, const char *key, bool *out)
{
    const struct yaml *node = NULL;

    if (!get(r, map, key, YAML_TEXT, &node))
        return false;
    return !node || yaml_to_bool(node, out) ||
           reader_fail(r, node->line, "%s must be true or false, not \"%.*s\"", key,
                       (int)text_cut(node->text, 100), node->text);
}

/* A cap that lost its value is no cap, which is rarely what was meant. */
static void warn_if_blank(struct reader *r, const struct yaml *map, const char *key)
{
    for (size_t i = 0; map && i < map->entries.len; i++) {
        const struct yaml_entry *entry = &map->entries.items[i];

        if (entry->value->kind == YAML_NULL && text_equal(entry->key, key))
            reader_warn(r, entry->line, "%s has no value, so it has no effect", key);
    }
}

bool reader_count(struct reader *r, const struct yaml *map, const char *key, int64_t *out)
{
    const struct yaml *node = NULL;

    warn_if_blank(r, map, key);
    if (!get(r, map, key, YAML_TEXT, &node))
        return false;
    return !node || (text_to_int(node->text, out) && *out >= 0) ||
           reader_fail(r, node->line, "%s must be a whole number from 0 up, not \"%.*s\"", key,
                       (int)text_cut(node->text, 100), node->text);
}

bool reader_word(struct reader *r, const struct yaml *map, const char *key,
                 const char *const *words, int *out)
{
    const struct yaml *node = NULL;
    struct error cause;

    if (!get(r, map, key, YAML_TEXT, &node))
        return false;
    return !node || !*node->text || word_parse(node->text, words, out, &cause) ||
           reader_fail(r, node->line, "%s %s", key, cause.text);
}

bool reader_names(struct reader *r, const struct yaml *map, const char *key, struct names *out)
{
    const struct yaml *list = NULL;

    if (!reader_list(r, map, key, &list))
        return false;
    for (size_t i = 0; i < yaml_len(list); i++) {
        const struct yaml *item = yaml_at(list, i);

        if (text_is_empty(item->text)) {
            return reader_fail(r, item->line, "each item of %s must be a name, not %s", key,
                               item->text ? "empty" : yaml_kind_name(item));
        }
        names_add(out, item->text);
    }
    return true;
}

static void check_resource_spelling(struct reader *r, const struct yaml_entry *entry)
{
    static const char *const names[] = {
        "vcore",
        "cpu",
        "memory",
        "pods",
        "ephemeral-storage",
        GPU_NVIDIA,
        GPU_AMD,
        GPU_PHYSICAL,
        GPU_NVIDIA_SHARED,
        GPU_TPU,
        GPU_GAUDI,
        GPU_NEURON,
        GPU_NEURON_DEVICE,
        GPU_NEURON_CORE,
    };
    static const char *const families[] = {"hugepages-", GPU_PRODUCT_PREFIX, GPU_MIG_PREFIX};
    struct suggestion near = {.word = entry->key};
    bool is_foreign = strchr(entry->key, '/') && !text_starts_with(entry->key, "muster/");

    for (size_t i = 0; i < ARRAY_LEN(families); i++) {
        if (text_starts_with(entry->key, families[i]))
            return;
    }
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (text_equal(entry->key, names[i]))
            return;
    }
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (!is_foreign || (strchr(names[i], '/') && words_may_be_near(entry->key, names[i])))
            suggestion_offer(&near, names[i]);
    }
    if (strncasecmp(entry->key, "gpu", 3) == 0)
        near = (struct suggestion){.word = entry->key, .best = GPU_NVIDIA};

    /* Any vendor may add a resource with a domain, so only a near miss of one is suspect. */
    if (is_foreign &&
        (!near.best || near.distance > 2 || strlen(entry->key) > strlen(near.best) + 2))
        return;
    if (suggestion_is_close(&near)) {
        reader_warn(r, entry->line, "unknown resource \"%s\"; did you mean \"%s\"?", entry->key,
                    near.best);
    } else {
        reader_warn(r, entry->line, "unknown resource \"%s\", which no pod can ask for",
                    entry->key);
    }
}

bool reader_resource_id(struct reader *r, const struct yaml_entry *entry, uint32_t *id)
{
    if (strlen(entry->key) > RESOURCE_NAME_MAX) {
        return reader_fail(r, entry->line, "a resource's name may have %d characters at most",
                           RESOURCE_NAME_MAX);
    }
    if (!entry->value->text) {
        return reader_fail(r, entry->line, "%s needs a number%s", entry->key,
                           strchr(entry->key, ':') ? "; put a space after the colon" : "");
    }
    check_resource_spelling(r, entry);
    *id = text_equal(entry->key, "vcore") ? RESOURCE_CPU : resource_id(entry->key);
    return true;
}

/* Like YuniKorn, allows spaces around the quantity and before its unit. */
static bool parse_spaced_quantity(const char *text, quantity *value, struct error *err)
{
    struct buffer tight = {0};

    for (const char *c = text + strspn(text, " "); *c; c++) {
        if (*c == ' ') {
            const char *next = c + strspn(c, " ");

            if (*next && !isalpha((unsigned char)*next))
                buffer_puts(&tight, " ");
            c = next - 1;
        } else {
            buffer_append(&tight, c, 1);
        }
    }

    bool ok = quantity_parse(buffer_text(&tight), value, err);

    buffer_clear(&tight);
    return ok;
}

static bool read_amount(struct reader *r, const char *key, const struct yaml_entry *entry,
                        struct resources *out)
{
    const char *text = entry->value->text;
    struct error cause;
    quantity value = 0;
    uint32_t id = 0;

    if (!reader_resource_id(r, entry, &id))
        return false;
    if (!parse_spaced_quantity(text, &value, &cause))
        return reader_fail(r, entry->line, "%s %s: %s", key, entry->key, cause.text);
    if (value < 0)
        return reader_fail(r, entry->line, "%s %s: %s is negative", key, entry->key, text);
    if (value >= QUANTITY_MAX)
        return reader_fail(r, entry->line, "%s %s: %s is too large", key, entry->key, text);
    if (resources_find(out, id))
        return reader_fail(r, entry->line, "%s has both vcore and cpu, which are the same", key);
    if (id == RESOURCE_MEMORY && value > 0 && value < INT64_C(1000) * 1000 * 1000) {
        reader_warn(r, entry->line, "%s memory %s is in bytes; is a unit such as Mi missing?", key,
                    text);
    }
    if (id == RESOURCE_GPU && value % 1000 != 0) {
        reader_warn(r, entry->line, "%s %s %s is rounded up; muster/gpu counts parts of a GPU", key,
                    entry->key, text);
    }
    resources_set(out, id, resource_amount(id, value));
    return true;
}

bool reader_resources(struct reader *r, const struct yaml *map, const char *key,
                      struct resources *out)
{
    const struct yaml *amounts = NULL;

    warn_if_blank(r, map, key);
    if (!reader_map(r, map, key, &amounts))
        return false;
    if (!amounts)
        return true;
    if (amounts->entries.len > RESOURCES_MAX)
        return reader_fail(r, amounts->line, "%s has more than %d resources", key, RESOURCES_MAX);
    VEC_EACH (entry, &amounts->entries) {
        if (!read_amount(r, key, entry, out))
            return false;
    }
    return true;
}

bool reader_within(struct reader *r, int line, const char *inner_name,
                   const struct resources *inner, const char *outer_name,
                   const struct resources *outer)
{
    const struct resource *cap = resources_first_over(outer, NULL, inner);
    struct buffer text = {0};

    if (!cap)
        return true;
    buffer_printf(&text, "%s %s ", inner_name, resource_name(cap->id));
    resource_format(&text, cap->id, resources_get(inner, cap->id));
    buffer_printf(&text, " is above %s of ", outer_name);
    resource_format(&text, cap->id, cap->amount);
    reader_fail(r, line, "%s", text.data);
    buffer_clear(&text);
    return false;
}
