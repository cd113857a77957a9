/* yaml.c - builds the tree from libyaml's events. An alias shares its anchor's node, so a small
 * file takes little memory however it expands; the limits protect those who walk the tree. */
#include "config/yaml.h"

#include <strings.h>
#include <yaml.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/file.h"
#include "base/strmap.h"
#include "base/text.h"

#define NO_BREAK_SPACE "\xc2\xa0"

/* A node, and its size with every alias expanded. */
struct measured {
    struct yaml node;
    size_t nodes;
    size_t bytes;
    int height;
};

struct builder {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *text;
    size_t len;
    int first_line;
    struct strmap anchors; /* of finished nodes, so that no alias can lead to itself */
    size_t nodes;
    size_t bytes;
    struct yaml_file *file;
    struct error *err;
};

static struct measured *read_node(struct builder *b, int depth);

static int line_of(const struct builder *b, yaml_mark_t mark)
{
    return b->first_line + (int)mark.line;
}

static int line_at(const struct builder *b, size_t offset)
{
    int line = b->first_line;

    for (size_t i = 0; i < MIN(offset, b->len); i++)
        line += b->text[i] == '\n';
    return line;
}

/* Text copied from a web page often has these, and they look like spaces. */
static bool refuse_odd_space(const struct builder *b, int line)
{
    return error_set(b->err, "line %d: found a no-break space (U+00A0); use a plain space", line);
}

static bool syntax_error(const struct builder *b)
{
    const yaml_parser_t *p = &b->parser;
    const char *problem = p->problem ? p->problem : "the text is not YAML";

    if (p->error == YAML_READER_ERROR) {
        return error_set(b->err, "line %d: %s; the file must be text in UTF-8 or UTF-16",
                         line_at(b, p->problem_offset), problem);
    }

    int line = line_of(b, p->problem_mark);
    int culprit = p->buffer.pointer ? *p->buffer.pointer : 0;
    const char *odd_space = memmem(b->text, b->len, ":" NO_BREAK_SPACE, 3);

    if (odd_space && line_at(b, (size_t)(odd_space - b->text)) <= line)
        return refuse_odd_space(b, line_at(b, (size_t)(odd_space - b->text)));
    if (culprit == '`')
        return error_set(b->err, "line %d: found a backtick; is this a Markdown fence?", line);
    if (culprit == '\t')
        return error_set(b->err, "line %d: found a tab; YAML is indented with spaces", line);
    if (!p->context)
        return error_set(b->err, "line %d: %s", line, problem);
    return error_set(b->err, "line %d: %s %s that starts on line %d", line, problem, p->context,
                     line_of(b, p->context_mark));
}

static bool next_event(struct builder *b)
{
    yaml_event_delete(&b->event);
    return yaml_parser_parse(&b->parser, &b->event) || syntax_error(b);
}

static bool count(struct builder *b, const struct measured *m, int depth)
{
    int line = line_of(b, b->event.start_mark);

    b->nodes += m->nodes;
    b->bytes += m->bytes;
    if (depth + m->height > YAML_DEPTH_MAX)
        return error_set(b->err, "line %d: nested deeper than %d levels", line, YAML_DEPTH_MAX);
    if (b->nodes > YAML_NODES_MAX) {
        return error_set(b->err, "line %d: more than %d values, with aliases expanded", line,
                         YAML_NODES_MAX);
    }
    if (b->bytes > YAML_EXPANDED_BYTES_MAX) {
        return error_set(b->err, "line %d: more than %zu MiB of text, with aliases expanded", line,
                         YAML_EXPANDED_BYTES_MAX >> 20);
    }
    return true;
}

static struct measured *read_child(struct builder *b, struct measured *parent, int depth)
{
    struct measured *child = read_node(b, depth + 1);

    if (child) {
        parent->nodes += child->nodes;
        parent->bytes += child->bytes;
        parent->height = MAX(parent->height, child->height + 1);
    }
    return child;
}

static bool is_null_word(const char *text)
{
    return !*text || strcmp(text, "~") == 0 || strcmp(text, "null") == 0 ||
           strcmp(text, "Null") == 0 || strcmp(text, "NULL") == 0;
}

static bool read_scalar(struct builder *b, struct yaml *node)
{
    const char *text = (const char *)b->event.data.scalar.value;
    const char *tag = (const char *)b->event.data.scalar.tag;
    yaml_scalar_style_t style = b->event.data.scalar.style;

    if (strlen(text) != b->event.data.scalar.length)
        return error_set(b->err, "line %d: text may not contain a NUL character", node->line);
    node->plain = style == YAML_PLAIN_SCALAR_STYLE && !(tag && strcmp(tag, YAML_STR_TAG) == 0);
    if (node->plain && (text_starts_with(text, NO_BREAK_SPACE) || strstr(text, ":" NO_BREAK_SPACE)))
        return refuse_odd_space(b, node->line);
    node->block = style == YAML_LITERAL_SCALAR_STYLE || style == YAML_FOLDED_SCALAR_STYLE;
    if (!node->plain || !is_null_word(text)) {
        node->kind = YAML_TEXT;
        node->text = xstrdup(text);
    }
    return true;
}

static bool read_list(struct builder *b, struct measured *list, int depth)
{
    list->node.kind = YAML_LIST;
    while (next_event(b)) {
        if (b->event.type == YAML_SEQUENCE_END_EVENT)
            return true;

        struct measured *item = read_child(b, list, depth);

        if (!item)
            return false;
        VEC_PUSH(&list->node.items, &item->node);
    }
    return false;
}

/* Adds the entries of a map, or of a list of maps, whose keys are not yet `seen`. */
static bool merge(struct builder *b, struct yaml *map, const struct yaml *from, struct strmap *seen)
{
    if (from->kind != YAML_MAP && from->kind != YAML_LIST) {
        return error_set(b->err, "line %d: << needs a map or a list of maps, not %s", from->line,
                         yaml_kind_name(from));
    }
    VEC_EACH (item, &from->items) {
        if (!merge(b, map, *item, seen))
            return false;
    }
    VEC_EACH (entry, &from->entries) {
        if (!strmap_get(seen, entry->key)) {
            strmap_put(seen, entry->key, map);
            VEC_PUSH(&map->entries, *entry);
        }
    }
    return true;
}

static bool read_entry(struct builder *b, struct measured *map, int depth, struct strmap *seen,
                       struct yaml *merges)
{
    int line = line_of(b, b->event.start_mark);
    struct measured *key = read_child(b, map, depth);

    if (!key)
        return false;
    if (key->node.kind != YAML_TEXT) {
        return error_set(
            b->err, "line %d: a key must be text, not %s%s", line, yaml_kind_name(&key->node),
            key->node.kind == YAML_MAP ? "; is this a template with {{ }} in it?" : "");
    }

    const struct yaml *first = strmap_get(seen, key->node.text);

    if (first) {
        return error_set(b->err, "line %d: duplicate key \"%.100s\"; the first is on line %d", line,
                         key->node.text, first->line);
    }

    struct measured *value = next_event(b) ? read_child(b, map, depth) : NULL;

    if (!value)
        return false;
    if (key->node.plain && strcmp(key->node.text, "<<") == 0) {
        VEC_PUSH(&merges->items, &value->node);
    } else {
        strmap_put(seen, key->node.text, &key->node);
        VEC_PUSH(&map->node.entries, (struct yaml_entry){key->node.text, line, &value->node});
    }
    return true;
}

static bool read_map(struct builder *b, struct measured *map, int depth)
{
    struct strmap seen = {0};
    struct yaml merges = {.kind = YAML_LIST};
    bool ok = next_event(b);

    map->node.kind = YAML_MAP;
    while (ok && b->event.type != YAML_MAPPING_END_EVENT)
        ok = read_entry(b, map, depth, &seen, &merges) && next_event(b);
    ok = ok && merge(b, &map->node, &merges, &seen);
    strmap_clear(&seen, NULL);
    VEC_CLEAR(&merges.items);
    return ok;
}

static struct measured *read_alias(struct builder *b, int depth)
{
    const char *name = (const char *)b->event.data.alias.anchor;
    struct measured *m = strmap_get(&b->anchors, name);

    if (!m) {
        error_set(b->err, "line %d: the alias *%.100s has no anchor that ends before it",
                  line_of(b, b->event.start_mark), name);
    }
    return m && count(b, m, depth) ? m : NULL;
}

static char *copy_anchor(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return xstrdup((const char *)event->data.scalar.anchor);
    if (event->type == YAML_SEQUENCE_START_EVENT)
        return xstrdup((const char *)event->data.sequence_start.anchor);
    return xstrdup((const char *)event->data.mapping_start.anchor);
}

/* Reads the node that starts at the current event. */
static struct measured *read_node(struct builder *b, int depth)
{
    yaml_event_type_t type = b->event.type;

    if (type == YAML_ALIAS_EVENT)
        return read_alias(b, depth);

    struct measured *m = xcalloc(1, sizeof(*m));

    VEC_PUSH(&b->file->nodes, &m->node);
    m->node.line = line_of(b, b->event.start_mark);
    m->nodes = 1;
    m->bytes = type == YAML_SCALAR_EVENT ? b->event.data.scalar.length : 0;
    if (!count(b, m, depth))
        return NULL;

    char *anchor = copy_anchor(&b->event);
    bool ok = type == YAML_SCALAR_EVENT           ? read_scalar(b, &m->node)
              : type == YAML_SEQUENCE_START_EVENT ? read_list(b, m, depth)
                                                  : read_map(b, m, depth);

    if (ok && anchor)
        strmap_put(&b->anchors, anchor, m);
    free(anchor);
    return ok ? m : NULL;
}

static bool read_documents(struct builder *b)
{
    while (next_event(b)) {
        if (b->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (b->event.type != YAML_DOCUMENT_START_EVENT)
            continue;

        struct measured *root = next_event(b) ? read_node(b, 0) : NULL;

        if (!root)
            return false;
        if (root->node.kind != YAML_NULL)
            VEC_PUSH(&b->file->documents, &root->node);
        strmap_clear(&b->anchors, NULL);
    }
    return false;
}

struct yaml_file *yaml_parse_at(const char *text, size_t len, int first_line, struct error *err)
{
    struct builder b = {.text = text ? text : "", .len = len, .first_line = first_line, .err = err};

    if (len > YAML_BYTES_MAX) {
        error_set(err, "the text is larger than the limit of %zu MiB", YAML_BYTES_MAX >> 20);
        return NULL;
    }
    if (!yaml_parser_initialize(&b.parser))
        out_of_memory();
    yaml_parser_set_input_string(&b.parser, (const unsigned char *)b.text, len);
    b.file = xcalloc(1, sizeof(*b.file));
    if (!read_documents(&b)) {
        yaml_destroy(b.file);
        b.file = NULL;
    }
    strmap_clear(&b.anchors, NULL);
    yaml_event_delete(&b.event);
    yaml_parser_delete(&b.parser);
    return b.file;
}

struct yaml_file *yaml_parse(const char *text, size_t len, struct error *err)
{
    return yaml_parse_at(text, len, 1, err);
}

struct yaml_file *yaml_read(const char *path, struct error *err)
{
    struct buffer text = {0};
    struct yaml_file *file = NULL;

    if (file_read(path, YAML_BYTES_MAX, &text, err)) {
        file = yaml_parse(text.data, text.len, err);
        if (!file)
            error_wrap(err, "%s", path);
    }
    buffer_clear(&text);
    return file;
}

void yaml_destroy(struct yaml_file *file)
{
    if (!file)
        return;
    VEC_EACH (node, &file->nodes) {
        free((char *)(*node)->text);
        VEC_CLEAR(&(*node)->items);
        VEC_CLEAR(&(*node)->entries);
        free(*node);
    }
    VEC_CLEAR(&file->nodes);
    VEC_CLEAR(&file->documents);
    free(file);
}

const struct yaml *yaml_first(const struct yaml_file *file)
{
    return file && file->documents.len > 0 ? file->documents.items[0] : NULL;
}

const struct yaml *yaml_get(const struct yaml *map, const char *key)
{
    if (!map)
        return NULL;
    VEC_EACH (entry, &map->entries) {
        if (strcmp(entry->key, key) == 0)
            return entry->value->kind == YAML_NULL ? NULL : entry->value;
    }
    return NULL;
}

const char *yaml_get_text(const struct yaml *map, const char *key)
{
    const struct yaml *value = yaml_get(map, key);

    return value ? value->text : NULL;
}

size_t yaml_len(const struct yaml *list)
{
    return list ? list->items.len : 0;
}

const struct yaml *yaml_at(const struct yaml *list, size_t index)
{
    return index < yaml_len(list) ? list->items.items[index] : NULL;
}

bool yaml_to_bool(const struct yaml *node, bool *value)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};

    for (size_t i = 0; node && node->text && i < ARRAY_LEN(words); i++) {
        if (strcasecmp(node->text, words[i]) == 0) {
            *value = i % 2 == 1;
            return true;
        }
    }
    return false;
}

const char *yaml_kind_name(const struct yaml *node)
{
    static const char *const names[] = {"nothing", "text", "a list", "a map"};

    return names[node ? node->kind : YAML_NULL];
}
