/* windows.c - the partition's `windows`. */
#include <strings.h>

#include "base/duration.h"
#include "base/instant.h"
#include "base/text.h"
#include "config/sections.h"

#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./"
#define LABELS_MAX 64
#define WINDOW_QUEUES_MAX 64
#define EVERY_LEAST MINUTE_MS

static int line_of(const struct yaml *map, const char *key)
{
    return yaml_get(map, key) ? yaml_get(map, key)->line : map->line;
}

static bool read_time(struct reader *r, const struct yaml *node, const char *key, int64_t *time)
{
    const char *text = NULL;
    struct error cause;

    if (!reader_text(r, node, key, &text))
        return false;
    if (!text)
        return reader_fail(r, node->line, "it has no \"%s\"", key);
    return instant_parse(text, time, &cause) ||
           reader_fail(r, line_of(node, key), "%s: %s", key, cause.text);
}

static bool read_times(struct reader *r, const struct yaml *node, struct window *window)
{
    const char *every = NULL;
    struct error cause;

    if (!read_time(r, node, "start", &window->start) || !read_time(r, node, "end", &window->end) ||
        !reader_text(r, node, "every", &every))
        return false;
    if (window->end <= window->start)
        return reader_fail(r, line_of(node, "end"), "its end is not after its start");
    if (every && !duration_parse(every, &window->every, &cause))
        return reader_fail(r, line_of(node, "every"), "every: %s; a day is 24h, and a week 168h",
                           cause.text);
    return !every ||
           (window->every > window->end - window->start && window->every >= EVERY_LEAST) ||
           reader_fail(r, line_of(node, "every"),
                       "every: \"%s\" must be at least a minute, and longer than from start to "
                       "end, which are those of the first occurrence",
                       every);
}

static bool require_label(struct reader *r, int line, struct window *window, const char *key,
                          const char *value)
{
    if (!*key || key[strspn(key, LABEL_CHARACTERS)] || !value ||
        value[strspn(value, LABEL_CHARACTERS)])
        return reader_fail(r, line,
                           "nodeselector must give each label one value, as in {pool: a100}");
    if (window->nodes.len == LABELS_MAX)
        return reader_fail(r, line, "nodeselector has more than %d labels", LABELS_MAX);
    selector_require(&window->nodes, key, SELECT_IN, &value, 1);
    return true;
}

/* As kubectl takes it: "pool=a100,zone=b". */
static bool read_labels_text(struct reader *r, const struct yaml *node, struct window *window)
{
    char *copy = xstrdup(node->text);
    bool ok = true;

    for (char *rest = copy, *value; ok && (value = strsep(&rest, ","));) {
        value += strspn(value, " ");

        const char *key = strsep(&value, "=");

        ok = require_label(r, node->line, window, key, value);
    }
    free(copy);
    return ok;
}

/* An empty value is refused: the labels may have been forgotten, and none would mean every node. */
static bool read_nodes(struct reader *r, const struct yaml *node, struct window *window)
{
    const struct yaml *labels = yaml_get(node, "nodeselector");

    VEC_EACH (entry, &node->entries) {
        if (!labels && text_equal(entry->key, "nodeselector"))
            return reader_fail(r, entry->line,
                               "nodeselector is empty; for every node, leave it out");
    }
    if (labels && labels->text)
        return read_labels_text(r, labels, window);
    if (!reader_map(r, node, "nodeselector", &labels))
        return false;
    for (size_t i = 0; labels && i < labels->entries.len; i++) {
        const struct yaml_entry *entry = &labels->entries.items[i];

        if (!require_label(r, entry->line, window, entry->key, entry->value->text))
            return false;
    }
    return true;
}

static bool creates_queues(const struct queue_config *config)
{
    VEC_EACH (rule, &config->rules) {
        if ((*rule)->create)
            return true;
    }
    return false;
}

/* A misspelt queue would be locked out of its own window. */
static bool check_queue(struct reader *r, int line, const struct queue_config *config,
                        const char *path)
{
    struct error cause;

    if (!queue_path_check(path, &cause))
        return reader_fail(r, line, "queues: %s", cause.text);
    if (queue_config_find(config, path))
        return true;
    if (!creates_queues(config) || !queue_config_nearest(config, path)->is_parent)
        return reader_fail(r, line, "there is no queue %s", path);
    reader_warn(r, line, "there is no queue %s, unless a placement rule creates it", path);
    return true;
}

static bool read_queues(struct reader *r, const struct yaml *node,
                        const struct queue_config *config, struct window *window)
{
    if (!reader_names(r, node, "queues", &window->queues))
        return false;
    if (window->queues.len > WINDOW_QUEUES_MAX)
        return reader_fail(r, line_of(node, "queues"), "it names more than %d queues",
                           WINDOW_QUEUES_MAX);
    for (size_t i = 0; i < window->queues.len; i++) {
        char *name = window->queues.items[i];

        text_lower(name);

        bool is_whole = text_equal(name, "root") || text_starts_with(name, "root.");

        window->queues.items[i] = xasprintf("%s%s", is_whole ? "" : "root.", name);
        free(name);
        if (!check_queue(r, yaml_at(yaml_get(node, "queues"), i)->line, config,
                         window->queues.items[i]))
            return false;
    }
    return true;
}

static bool read_name(struct reader *r, const struct yaml *node, const struct queue_config *config,
                      const char **name)
{
    if (!reader_keys(r, node, "a window",
                     WORDS("name", "start", "end", "every", "nodeselector", "queues")) ||
        !reader_text(r, node, "name", name))
        return false;
    if (!*name || !queue_name_is_valid(*name))
        return reader_fail(r, line_of(node, "name"),
                           "a window needs a \"name\" of " QUEUE_NAME_RULE);
    VEC_EACH (other, &config->windows) {
        if (strcasecmp(other->name, *name) == 0)
            return reader_fail(r, line_of(node, "name"), "duplicate window \"%s\"", *name);
    }
    return true;
}

static bool read_window(struct reader *r, const struct yaml *node, struct queue_config *config)
{
    const char *name = NULL;

    if (!read_name(r, node, config, &name))
        return false;

    struct window *window = VEC_ADD(&config->windows);
    const char *outer = r->subject;
    char *subject = xasprintf("window %s", name);

    window->name = xstrdup(name);
    r->subject = subject;

    bool ok = read_times(r, node, window) && read_nodes(r, node, window) &&
              read_queues(r, node, config, window);

    r->subject = outer;
    free(subject);
    return ok;
}

bool windows_read(struct reader *r, const struct yaml *partition, struct queue_config *config)
{
    const struct yaml *list = NULL;

    if (!reader_list(r, partition, "windows", &list))
        return false;
    if (yaml_len(list) > WINDOWS_MAX)
        return reader_fail(r, list->line, "there are more than %d windows", WINDOWS_MAX);
    for (size_t i = 0; i < yaml_len(list); i++) {
        if (!read_window(r, yaml_at(list, i), config))
            return false;
    }
    return true;
}
