/* queues.c - finds the queue file within a text, and reads its partitions. */
#include "config/queues.h"

#include <strings.h>

#include "base/file.h"
#include "base/text.h"
#include "config/sections.h"

#define PARTITIONS_MAX 16
#define TOPOLOGY_LEVELS_MAX 16

static bool read_node_sort(struct reader *r, const struct yaml *node, struct queue_config *config)
{
    const struct yaml *weights = NULL;
    int type = NODE_SORT_FRAGMENTATION;

    if (!reader_keys(r, node, "nodesortpolicy",
                     WORDS("type", "resourceweights", "topologylevels")) ||
        !reader_word(r, node, "type", WORDS("fragmentation", "binpacking", "fair"), &type) ||
        !reader_map(r, node, "resourceweights", &weights) ||
        !reader_names(r, node, "topologylevels", &config->topology_levels))
        return false;
    if (config->topology_levels.len > TOPOLOGY_LEVELS_MAX)
        return reader_fail(r, node->line, "there are more than %d levels", TOPOLOGY_LEVELS_MAX);
    config->node_sort = (enum node_sort)type;
    if (!weights)
        return true;
    if (weights->entries.len > RESOURCES_MAX)
        return reader_fail(r, weights->line, "there are more than %d weights", RESOURCES_MAX);
    VEC_EACH (entry, &weights->entries) {
        struct resource_weight *weight = VEC_ADD(&config->node_sort_weights);
        struct error cause;

        if (!reader_resource_id(r, entry, &weight->id))
            return false;
        if (!weight_parse(entry->value->text, &weight->weight, &cause))
            return reader_fail(r, entry->line, "the weight of %s: %s", entry->key, cause.text);
    }
    return true;
}

static bool read_partition(struct reader *r, const struct yaml *node, struct queue_config *config)
{
    const struct yaml *preemption = yaml_get(node, "preemption");
    const struct yaml *resolver = yaml_get(node, "usergroupresolver");

    if (!text_is_empty(yaml_get_text(resolver, "type"))) {
        reader_warn(r, resolver->line,
                    "usergroupresolver has no effect; groups come from Kubernetes");
    }
    return reader_keys(r, resolver, "usergroupresolver", WORDS("type")) &&
           reader_keys(r, preemption, "preemption", WORDS("enabled", "quotapreemptionenabled")) &&
           reader_bool(r, preemption, "enabled", &config->preemption_enabled) &&
           reader_bool(r, preemption, "quotapreemptionenabled",
                       &config->quota_preemption_enabled) &&
           read_node_sort(r, yaml_get(node, "nodesortpolicy"), config) &&
           hierarchy_read(r, node, config->root) && rules_read(r, node, config) &&
           windows_read(r, node, config);
}

static bool admits_anyone(const struct acl *acl)
{
    return acl->everyone || acl->users.len + acl->groups.len > 0;
}

/* One warning for all the queues that no ACL opens. */
static void warn_closed_queues(struct reader *r, int line, const struct queue_config *config)
{
    const struct queue_spec *first = NULL;
    size_t count = 0;

    for (const struct queue_spec *spec = config->root; spec; spec = queue_spec_next(spec)) {
        const struct queue_spec *open = spec;

        while (open && !admits_anyone(&open->submit_acl) && !admits_anyone(&open->admin_acl))
            open = open->parent;
        if (!open && spec->children.len == 0 && count++ == 0)
            first = spec;
    }
    if (!first)
        return;

    char *others = count > 1 ? xasprintf(" or %zu more", count - 1) : NULL;

    reader_warn(r, first->line ? first->line : line,
                "nobody may submit to queue %s%s; set submitacl there or above, \"*\" for everyone",
                first->path, others ? others : "");
    free(others);
}

static const char *partition_name(const struct yaml *node)
{
    const char *name = yaml_get_text(node, "name");

    return text_is_empty(name) ? "default" : name;
}

/* Checks the partitions' keys and names, and returns the one to use. */
static const struct yaml *choose_partition(struct reader *r, const struct yaml *list)
{
    const struct yaml *chosen = yaml_len(list) == 1 ? yaml_at(list, 0) : NULL;

    for (size_t i = 0; i < yaml_len(list); i++) {
        const struct yaml *node = yaml_at(list, i);
        const char *name = partition_name(node);

        if (!reader_keys(r, node, "a partition",
                         WORDS("name", "queues", "placementrules", "limits", "preemption",
                               "nodesortpolicy", "usergroupresolver", "windows")) ||
            !reader_text(r, node, "name", &(const char *){NULL}))
            return NULL;
        for (size_t j = 0; j < i; j++) {
            if (strcasecmp(name, partition_name(yaml_at(list, j))) == 0) {
                reader_fail(r, node->line, "duplicate partition \"%s\"; the first is on line %d",
                            name, yaml_at(list, j)->line);
                return NULL;
            }
        }
        if (strcasecmp(name, "default") == 0)
            chosen = node;
    }
    if (!chosen)
        reader_fail(r, list->line, "none of the partitions is named \"default\"");
    return chosen;
}

/* Keys that start with "x-" or "." are a place to put anchors. */
static bool check_top_keys(struct reader *r, const struct yaml *top)
{
    struct yaml rest = {.kind = YAML_MAP};

    VEC_EACH (entry, &top->entries) {
        if (!text_starts_with(entry->key, "x-") && entry->key[0] != '.')
            VEC_PUSH(&rest.entries, *entry);
    }

    bool ok = reader_keys(r, top->kind == YAML_MAP ? &rest : top, "a queue file",
                          WORDS("partitions", "checksum"));

    VEC_CLEAR(&rest.entries);
    return ok;
}

static bool check_unused_partition(struct reader *r, const struct yaml *node)
{
    struct reader quiet = {.origin = r->origin, .err = r->err};
    struct queue_config *unused = queue_config_create();
    bool ok = read_partition(&quiet, node, unused);

    queue_config_destroy(unused);
    reader_warn(r, node->line, "partition \"%s\" has no effect; only \"default\" is used",
                partition_name(node));
    return ok;
}

static bool read_bare(struct reader *r, const struct yaml *top, struct queue_config *config)
{
    const struct yaml *list = NULL;

    if (!check_top_keys(r, top) || !reader_list(r, top, "partitions", &list))
        return false;
    if (yaml_len(list) == 0 || yaml_len(list) > PARTITIONS_MAX)
        return reader_fail(r, top->line, "\"partitions\" must list 1 to %d", PARTITIONS_MAX);

    const struct yaml *chosen = choose_partition(r, list);

    if (!chosen || !read_partition(r, chosen, config))
        return false;
    warn_closed_queues(r, chosen->line, config);
    VEC_EACH (node, &list->items) {
        if (*node != chosen && !check_unused_partition(r, *node))
            return false;
    }
    return true;
}

struct sources {
    VEC(const struct yaml *) found;
    const struct yaml *fallback;   /* in YuniKorn's ConfigMap of defaults */
    const struct yaml *compressed; /* under queues.yaml.gz */
};

static void find_sources(const struct yaml *node, struct sources *sources)
{
    const struct yaml *value = yaml_get(node, QUEUES_KEY);

    if (text_equal(yaml_get_text(yaml_get(node, "metadata"), "name"), "yunikorn-defaults")) {
        sources->fallback = yaml_get(yaml_get(node, "data"), QUEUES_KEY);
        return;
    }
    if (value)
        VEC_PUSH(&sources->found, value);
    if (!sources->compressed)
        sources->compressed = yaml_get(node, QUEUES_KEY ".gz");
    VEC_EACH (item, &node->items)
        find_sources(*item, sources);
    VEC_EACH (entry, &node->entries)
        find_sources(entry->value, sources);
}

/* A bare queue file, or the value of a queues.yaml key. */
static const struct yaml *choose_source(struct reader *r, const struct yaml_file *file)
{
    struct sources sources = {0};
    const struct yaml *first = yaml_first(file);
    const struct yaml *chosen = NULL;

    VEC_EACH (document, &file->documents) {
        if (yaml_get(*document, "partitions"))
            VEC_PUSH(&sources.found, *document);
        else
            find_sources(*document, &sources);
    }
    if (sources.found.len > 1) {
        reader_fail(r, sources.found.items[1]->line, "a second queue file; the first is on line %d",
                    sources.found.items[0]->line);
    } else if (sources.compressed) {
        reader_fail(r, sources.compressed->line,
                    QUEUES_KEY ".gz is not read; put the plain text under " QUEUES_KEY);
    } else if (sources.found.len == 1 || sources.fallback) {
        chosen = sources.found.len == 1 ? sources.found.items[0] : sources.fallback;
    } else if (!first) {
        reader_fail(r, 1, "the file is empty; it needs \"partitions\"");
    } else if (yaml_get(first, "kind") || first->kind != YAML_MAP) {
        reader_fail(r, first->line, "found neither \"partitions\" nor a " QUEUES_KEY " key");
    } else {
        chosen = first; /* reading it finds the misspelt key */
    }
    VEC_CLEAR(&sources.found);
    return chosen;
}

/* Reads a queue file that is the text of `value`. */
static bool read_embedded(struct reader *r, const struct yaml *value, struct queue_config *config)
{
    struct reader inner = *r;
    struct error origin;

    /* Lines of a block are lines of the outer file; those of quoted text are not. */
    if (!value->block) {
        error_set(&origin, "in " QUEUES_KEY " on line %d", value->line);
        if (r->origin)
            error_wrap(&origin, "%s", r->origin);
        inner.origin = origin.text;
    }

    struct yaml_file *file =
        yaml_parse_at(value->text, strlen(value->text), value->block ? value->line + 1 : 1, r->err);
    bool ok = false;

    if (!file && inner.origin)
        error_wrap(r->err, "%s", inner.origin);
    else if (file && file->documents.len != 1)
        reader_fail(r, value->line, QUEUES_KEY " must hold one document with \"partitions\"");
    else if (file)
        ok = read_bare(&inner, yaml_first(file), config);
    yaml_destroy(file);
    return ok;
}

static struct queue_config *parse(struct reader *r, const char *text, size_t len)
{
    struct yaml_file *file = NULL;

    if (len > QUEUES_BYTES_MAX)
        error_set(r->err, "the queue file is larger than %zu MiB", QUEUES_BYTES_MAX >> 20);
    else
        file = yaml_parse(text, len, r->err);
    if (!file) {
        if (r->origin)
            error_wrap(r->err, "%s", r->origin);
        return NULL;
    }

    const struct yaml *source = choose_source(r, file);
    struct queue_config *config = queue_config_create();

    if (!source ||
        !(source->text ? read_embedded(r, source, config) : read_bare(r, source, config))) {
        queue_config_destroy(config);
        config = NULL;
    }
    yaml_destroy(file);
    return config;
}

struct queue_config *queues_parse(const char *text, size_t len, struct names *warnings,
                                  struct error *err)
{
    return parse(&(struct reader){.warnings = warnings, .err = err}, text, len);
}

struct queue_config *queues_read(const char *path, struct names *warnings, struct error *err)
{
    struct reader r = {.origin = path, .warnings = warnings, .err = err};
    struct buffer text = {0};
    struct queue_config *config =
        file_read(path, QUEUES_BYTES_MAX, &text, err) ? parse(&r, text.data, text.len) : NULL;

    buffer_clear(&text);
    return config;
}
