/* spelling.c - has the table of the keys that a workload may carry. */
#include "webhook/spelling.h"

#include "base/buffer.h"
#include "base/suggest.h"
#include "base/text.h"
#include "queue/acl.h"

#define PREFIX "muster/"
#define SANDBOX_PREFIX PREFIX "sandbox-" /* for the sandbox's kubelets */

#define WARNINGS_MAX 20

/* Each costs a search of the table. */
#define SUSPECTS_MAX 200
#define PATH_SHOWN_MAX 200

enum place {
    IN_LABELS = 1,
    IN_ANNOTATIONS = 2,
    ANYWHERE = IN_LABELS | IN_ANNOTATIONS,
};

/* Names after the prefix. One that only muster writes may be anywhere, and is never suggested. */
static const struct key {
    const char *name;
    enum place place;
} keys[] = {
    {"queue", IN_LABELS},
    {"after", IN_ANNOTATIONS},
    {"checkpoint-every", IN_ANNOTATIONS},
    {"checkpointed-at", IN_ANNOTATIONS},
    {"cluster-selector", IN_ANNOTATIONS},
    {"evictable", IN_ANNOTATIONS},
    {"expected-runtime", IN_ANNOTATIONS},
    {"gang", IN_ANNOTATIONS},
    {"gpu-memory", IN_ANNOTATIONS},
    {"gpu-sharing", IN_ANNOTATIONS},
    {"movable", IN_ANNOTATIONS},
    {"notice", IN_ANNOTATIONS},
    {"on-disruption", IN_ANNOTATIONS},
    {"restart", IN_ANNOTATIONS},
    {"start-after", IN_ANNOTATIONS},

    {"attempt", ANYWHERE},
    {"bound", ANYWHERE},
    {"dispatch", ANYWHERE},
    {"evict-at", ANYWHERE},
    {"evicted", ANYWHERE},
    {"groups", ANYWHERE},
    {"handshake", ANYWHERE},
    {"held", ANYWHERE},
    {"interruptions", ANYWHERE},
    {"job", ANYWHERE},
    {"loan-at", ANYWHERE},
    {"origin", ANYWHERE},
    {"paused", ANYWHERE},
    {"pinned", ANYWHERE},
    {"place-at", ANYWHERE},
    {"pod-set", ANYWHERE},
    {"raised", ANYWHERE},
    {"routed-by-default", ANYWHERE},
    {"scale-up", ANYWHERE},
    {"scale-up-digest", ANYWHERE},
    {"scale-up-for", ANYWHERE},
    {"set-aside", ANYWHERE},
    {"standalone", ANYWHERE},
    {"state", ANYWHERE},
    {"user", ANYWHERE},
    {"woken-at", ANYWHERE},
};

#define KEYS_EACH(item) \
    for (const struct key *item = keys; (item) < keys + ARRAY_LEN(keys); (item)++)

struct search {
    struct buffer path; /* of the map that is being looked at */
    struct names found;
};

static const char *noun_of(enum place place)
{
    return place == IN_LABELS ? "label" : "annotation";
}

static const struct key *key_named(const char *name)
{
    KEYS_EACH(key)
    {
        if (text_equal(key->name, name))
            return key;
    }
    return NULL;
}

static const struct key *nearest_key(const char *name, bool *is_close)
{
    struct suggestion suggestion = {.word = name};

    KEYS_EACH(key)
    {
        if (key->place != ANYWHERE)
            suggestion_offer(&suggestion, key->name);
    }
    *is_close = suggestion_is_close(&suggestion);
    return key_named(suggestion.best);
}

/* Such as "muster.io/queue". */
static bool has_near_prefix(const char *text)
{
    const char *slash = text_starts_with(text, "muster.") ? strchr(text, '/') : NULL;
    const struct key *key = slash ? key_named(slash + 1) : NULL;

    return key && key->place != ANYWHERE;
}

/* muster copies a job's queue to an annotation of the pods that it makes. */
static bool is_copied_queue(json_object *map, const char *text)
{
    return text_equal(text, PREFIX "queue") && json_key(map, PREFIX "attempt");
}

static bool is_suspect(json_object *map, const char *text, enum place place)
{
    if (!text_starts_with(text, PREFIX))
        return has_near_prefix(text);

    const struct key *key = key_named(text + strlen(PREFIX));

    return !(key && (key->place & place)) && !text_starts_with(text, SANDBOX_PREFIX) &&
           !is_copied_queue(map, text);
}

static void warn(struct search *search, const char *text, enum place place)
{
    bool is_close = false;
    const struct key *meant = nearest_key(strchr(text, '/') + 1, &is_close);
    const char *path = buffer_text(&search->path);
    struct buffer warning = {0};

    buffer_printf(&warning, "%.*s: muster ignores the %s ", (int)text_cut(path, PATH_SHOWN_MAX),
                  path, noun_of(place));
    buffer_puts_visible(&warning, text);
    buffer_printf(&warning, "; %s the %s " PREFIX "%s%s",
                  is_close ? "did you mean" : "the nearest that it reads is", noun_of(meant->place),
                  meant->name, is_close ? "?" : "");
    names_add(&search->found, buffer_text(&warning));
    buffer_clear(&warning);
}

static void check_keys(struct search *search, json_object *map, enum place place)
{
    JSON_EACH_KEY (each, map) {
        if (search->found.len < SUSPECTS_MAX && is_suspect(map, each.key, place))
            warn(search, each.key, place);
    }
}

/* Every kind has its templates elsewhere, and some have labels for their pods outside any. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than JSON_MAX_DEPTH
static void walk(struct search *search, json_object *value)
{
    size_t len = search->path.len;

    JSON_EACH (each, value) {
        buffer_printf(&search->path, "[%zu]", each.index);
        walk(search, each.value);
        buffer_truncate(&search->path, len);
    }
    check_keys(search, json_map(value, "labels"), IN_LABELS);
    check_keys(search, json_map(value, "annotations"), IN_ANNOTATIONS);
    JSON_EACH_KEY (each, value) {
        if (!json_len(each.value) || (!len && text_equal(each.key, "status")))
            continue;
        buffer_puts(&search->path, len ? "." : "");
        buffer_puts_visible(&search->path, each.key);
        walk(search, each.value);
        buffer_truncate(&search->path, len);
    }
}

static struct names find_faults(json_object *object)
{
    struct search search = {0};

    walk(&search, object);
    buffer_clear(&search.path);
    return search.found;
}

void spelling_check(json_object *object, json_object *old, struct names *warnings)
{
    struct names found = find_faults(object);
    struct names before = find_faults(found.len ? old : NULL);

    VEC_EACH (warning, &found) {
        if (warnings->len < WARNINGS_MAX && !names_has(&before, *warning))
            names_add(warnings, *warning);
    }
    names_clear(&found);
    names_clear(&before);
}

static void write_suspects(struct buffer *out, const char *metadata, enum place place)
{
    const char *joint = "";

    buffer_printf(out,
                  "%s.?%ss.orValue({}).exists(k, k.matches('^muster([.][^/]*)?/') && "
                  "!k.startsWith('" SANDBOX_PREFIX "') && !(k in [",
                  metadata, noun_of(place));
    KEYS_EACH(key)
    {
        if (key->place & place) {
            buffer_printf(out, "%s'" PREFIX "%s'", joint, key->name);
            joint = ", ";
        }
    }
    buffer_puts(out, "]))");
}

char *spelling_suspects_cel(const char *metadata)
{
    struct buffer out = {0};

    write_suspects(&out, metadata, IN_LABELS);
    buffer_puts(&out, " || ");
    write_suspects(&out, metadata, IN_ANNOTATIONS);
    return buffer_take(&out);
}
