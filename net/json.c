/* json.c - parses with json-c, and follows paths through its values. */
#include "net/json.h"

#include <assert.h>
#include <limits.h>
#include <string.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"

#define MAX_PATH_KEY 128

json_object *json_parse(const char *text, size_t len, struct error *err)
{
    /* Only one thread parses. A tokener for each text would add 2% to the daemon's instructions. */
    static json_tokener *tokener;

    if (len > INT_MAX) {
        error_set(err, "the JSON is larger than 2 GiB");
        return NULL;
    }
    if (!tokener) {
        tokener = json_tokener_new_ex(JSON_MAX_DEPTH);
        json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    }
    json_object *value = json_tokener_parse_ex(tokener, text ? text : "", (int)len);
    size_t end = json_tokener_get_parse_end(tokener);

    /* A bare number has no end until something follows it. */
    if (json_tokener_get_error(tokener) == json_tokener_continue)
        value = json_tokener_parse_ex(tokener, "", 1);

    enum json_tokener_error problem = json_tokener_get_error(tokener);

    json_tokener_reset(tokener);
    if (value && end == len)
        return value;
    if (problem != json_tokener_success)
        error_set(err, "invalid JSON at byte %zu: %s", end, json_tokener_error_desc(problem));
    else if (value)
        error_set(err, "invalid JSON at byte %zu: text after the value", end);
    else
        error_set(err, "the JSON is null");
    json_free(value);
    return NULL;
}

const char *json_dump(json_object *value, size_t *len)
{
    return json_object_to_json_string_length(
        value, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE, len);
}

/* Going by way of a json-c string would add a third to filter-bench's instructions. */
void json_write_text(struct buffer *out, const char *text)
{
    buffer_append(out, "\"", 1);
    for (;;) {
        size_t plain = 0;

        while ((unsigned char)text[plain] >= ' ' && text[plain] != '"' && text[plain] != '\\')
            plain++;
        buffer_append(out, text, plain);
        if (!text[plain])
            break;
        if (strchr("\"\\\n", text[plain]))
            buffer_printf(out, "\\%c", text[plain] == '\n' ? 'n' : text[plain]);
        else
            buffer_printf(out, "\\u%04x", text[plain]);
        text += plain + 1;
    }
    buffer_append(out, "\"", 1);
}

json_object *json_hold(json_object *value)
{
    return json_object_get(value);
}

json_object *json_copy(json_object *value)
{
    json_object *copy = NULL;

    if (value && json_object_deep_copy(value, &copy, NULL) != 0)
        out_of_memory();
    return copy;
}

void json_free(json_object *value)
{
    json_object_put(value);
}

static json_object *of_type(json_object *value, json_type type)
{
    return json_object_is_type(value, type) ? value : NULL;
}

json_object *json_key(json_object *map, const char *key)
{
    json_object *value = NULL;

    if (key)
        json_object_object_get_ex(map, key, &value);
    return value;
}

static json_object *ensure_key(json_object *map, const char *key, json_type type)
{
    json_object *value = of_type(json_key(map, key), type);

    if (!value) {
        value = type == json_type_array ? json_object_new_array() : json_object_new_object();
        json_set_key(map, key, value);
    }
    return value;
}

/* Walks to the map that holds the last key of `*path`, and leaves `*path` at that key. */
static json_object *parent_of(json_object *map, const char **path, bool create)
{
    const char *dot;

    while (map && (dot = strchr(*path, '.'))) {
        char key[MAX_PATH_KEY];
        size_t len = (size_t)(dot - *path);

        assert(len < sizeof(key));
        memcpy(key, *path, len);
        key[len] = '\0';
        map = create ? ensure_key(map, key, json_type_object) : json_key(map, key);
        *path = dot + 1;
    }
    return map;
}

json_object *json_at(json_object *root, const char *path)
{
    if (!*path)
        return root;
    json_object *parent = parent_of(root, &path, false);

    return json_key(parent, path);
}

json_object *json_map(json_object *root, const char *path)
{
    return of_type(json_at(root, path), json_type_object);
}

json_object *json_array(json_object *root, const char *path)
{
    return of_type(json_at(root, path), json_type_array);
}

const char *json_text(json_object *root, const char *path)
{
    return json_object_get_string(of_type(json_at(root, path), json_type_string));
}

int64_t json_int(json_object *root, const char *path, int64_t absent)
{
    json_object *value = of_type(json_at(root, path), json_type_int);

    return value ? json_object_get_int64(value) : absent;
}

bool json_flag(json_object *root, const char *path, bool absent)
{
    json_object *value = of_type(json_at(root, path), json_type_boolean);

    return value ? json_object_get_boolean(value) : absent;
}

const char *json_text_or_empty(json_object *root, const char *path)
{
    const char *text = json_text(root, path);

    return text ? text : "";
}

bool json_text_is(json_object *root, const char *path, const char *text)
{
    return text_equal(json_text(root, path), text);
}

const char *json_key_text(json_object *map, const char *key)
{
    return json_text(json_key(map, key), "");
}

size_t json_len(json_object *value)
{
    if (of_type(value, json_type_array))
        return json_object_array_length(value);
    return of_type(value, json_type_object) ? (size_t)json_object_object_length(value) : 0;
}

json_object *json_item(json_object *array, size_t index)
{
    return of_type(array, json_type_array) ? json_object_array_get_idx(array, index) : NULL;
}

json_object *json_find(json_object *array, const char *path, const char *text)
{
    JSON_EACH (each, array) {
        if (json_text_is(each.value, path, text))
            return each.value;
    }
    return NULL;
}

struct json_cursor json_array_cursor(json_object *array)
{
    return (struct json_cursor){.array = of_type(array, json_type_array)};
}

struct json_cursor json_map_cursor(json_object *map)
{
    struct lh_table *table = json_object_get_object(map);

    return (struct json_cursor){.next_entry = table ? table->head : NULL};
}

bool json_advance(struct json_cursor *cursor)
{
    if (cursor->next_entry) {
        cursor->key = lh_entry_k(cursor->next_entry);
        cursor->value = lh_entry_v(cursor->next_entry);
        cursor->next_entry = cursor->next_entry->next;
        return true;
    }
    if (cursor->next_index >= json_len(cursor->array))
        return false;
    cursor->index = cursor->next_index++;
    cursor->value = json_item(cursor->array, cursor->index);
    return true;
}

static json_object *new_text(const char *text)
{
    return text ? json_object_new_string(text) : NULL;
}

void json_set_key(json_object *map, const char *key, json_object *value)
{
    if (json_object_object_add(map, key, value) != 0)
        out_of_memory();
}

void json_set_key_text(json_object *map, const char *key, const char *text)
{
    json_set_key(map, key, new_text(text));
}

void json_set(json_object *root, const char *path, json_object *value)
{
    json_object *parent = parent_of(root, &path, true);

    json_set_key(parent, path, value);
}

void json_set_text(json_object *root, const char *path, const char *text)
{
    json_set(root, path, new_text(text));
}

void json_set_textf(json_object *root, const char *path, const char *format, ...)
{
    DECLARE_FORMATTED(text, format);
    json_set_text(root, path, text);
    free(text);
}

void json_set_int(json_object *root, const char *path, int64_t number)
{
    json_set(root, path, json_object_new_int64(number));
}

void json_set_flag(json_object *root, const char *path, bool flag)
{
    json_set(root, path, json_object_new_boolean(flag));
}

void json_remove(json_object *root, const char *path)
{
    json_object *parent = of_type(parent_of(root, &path, false), json_type_object);

    if (parent)
        json_object_object_del(parent, path);
}

json_object *json_ensure_map(json_object *root, const char *path)
{
    json_object *parent = parent_of(root, &path, true);

    return ensure_key(parent, path, json_type_object);
}

json_object *json_ensure_array(json_object *root, const char *path)
{
    json_object *parent = parent_of(root, &path, true);

    return ensure_key(parent, path, json_type_array);
}

void json_push(json_object *array, json_object *value)
{
    if (json_object_array_add(array, value) != 0)
        out_of_memory();
}

void json_push_text(json_object *array, const char *text)
{
    json_push(array, new_text(text));
}

json_object *json_push_map(json_object *array)
{
    json_object *map = json_object_new_object();

    json_push(array, map);
    return map;
}

json_object *json_from_pairs(const char *const *pairs)
{
    json_object *map = json_object_new_object();

    for (; pairs[0]; pairs += 2) {
        if (pairs[1])
            json_set_text(map, pairs[0], pairs[1]);
    }
    return map;
}

uint64_t json_fingerprint(uint64_t seed, json_object *value)
{
    uint64_t hash = seed ^ UINT64_C(14695981039346656037);

    for (const char *at = value ? json_dump(value, NULL) : ""; *at; at++)
        hash = (hash ^ (unsigned char)*at) * UINT64_C(1099511628211);
    return hash;
}
