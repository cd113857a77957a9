#include "sched/after.h"

#include "base/atom.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"

#define SEPARATORS ", \t\r\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-."
#define PART_MAX 253

char *after_name(const char *kind, const char *name)
{
    size_t len = strcspn(kind, ".");

    len -= len > 1 && (kind[len - 1] == 's' || kind[len - 1] == 'S');

    char *text = xasprintf("%.*s/%s", (int)len, kind, name);

    text_lower(text);
    return text;
}

void after_split(const char *list, struct names *names)
{
    char *copy = xstrdup(list);

    for (char *rest = copy, *item; (item = strsep(&rest, SEPARATORS));) {
        if (*item)
            names_add(names, item);
    }
    free(copy);
}

bool after_has(const char *list, const char *name)
{
    size_t len = strlen(name);

    for (const char *at = list; at && (at = strstr(at, name)); at++) {
        if ((at == list || at[-1] == ',') && (!at[len] || at[len] == ','))
            return true;
    }
    return false;
}

static bool is_part(const char *text)
{
    size_t len = strspn(text, NAME_CHARACTERS);

    return len > 0 && len <= PART_MAX && !text[len] && *text != '.';
}

/* Returns false if the item is not KIND/NAME. */
static bool add_item(struct buffer *list, const char *item)
{
    char *kind = xstrdup(item);
    char *name = kind;

    text_lower(kind);
    strsep(&name, "/");

    char *whole = name && is_part(kind) && is_part(name) ? after_name(kind, name) : NULL;
    bool is_valid = whole != NULL;

    if (whole && !after_has(list->data, whole))
        buffer_printf(list, "%s%s", list->len ? "," : "", whole);
    free(whole);
    free(kind);
    return is_valid;
}

const char *after_parse(const char *text, struct error *err)
{
    struct names items = {0};
    struct buffer list = {0};

    after_split(text, &items);

    bool ok = (items.len > 0 && items.len <= AFTER_MAX) ||
              error_set(err, "must name 1 to %d jobs", AFTER_MAX);

    VEC_EACH (item, &items) {
        ok = ok &&
             (add_item(&list, *item) ||
              error_set(
                  err,
                  "\"%.*s\" is not KIND/NAME of a job in the same namespace, such as Job/prepare",
                  (int)text_cut(*item, 100), *item));
    }

    const char *atom = ok ? atom_get(list.data) : NULL;

    buffer_clear(&list);
    names_clear(&items);
    return atom;
}

void after_explain(struct buffer *out, const char *name, enum after_state state, size_t others)
{
    static const char *const endings[] = {
        [AFTER_DEPARTED] =
            "succeeded and was deleted. That counts in a moment, unless a new job has its name.",
        [AFTER_UNFINISHED] = "has not succeeded yet.",
        [AFTER_MISSING] = "is missing: muster queues no such job in this namespace. Submit it, or "
                          "take it out of muster/after.",
        [AFTER_FAILED] = "has failed. Submit that job again, or take it out of muster/after.",
        [AFTER_CIRCULAR] = "in turn waits for this job. The dependency is circular, so neither can "
                           "start until muster/after is changed.",
    };

    buffer_printf(out, "It comes after %s, which %s", name, endings[state]);
    if (others)
        buffer_printf(out, " It also waits for %zu more job%s.", others,
                      text_plural((int64_t)others));
}
