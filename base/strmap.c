/* strmap.c - a uthash table whose entries hold their own copy of the key. */
#include "base/strmap.h"

#include "base/hashing.h"

struct strmap_entry {
    UT_hash_handle hh;
    void *value;
    char key[];
};

static struct strmap_entry *find(const struct strmap *map, const char *key)
{
    struct strmap_entry *entry = NULL;

    if (key)
        HASH_FIND_STR(map->entries, key, entry);
    return entry;
}

void *strmap_get(const struct strmap *map, const char *key)
{
    const struct strmap_entry *entry = find(map, key);

    return entry ? entry->value : NULL;
}

const char *strmap_put(struct strmap *map, const char *key, void *value)
{
    struct strmap_entry *entry = find(map, key);

    if (!entry) {
        size_t len = strlen(key);

        entry = xmalloc(sizeof(*entry) + len + 1);
        memcpy(entry->key, key, len + 1);
        HASH_ADD_KEYPTR(hh, map->entries, entry->key, len, entry);
    }
    entry->value = value;
    return entry->key;
}

void *strmap_remove(struct strmap *map, const char *key)
{
    struct strmap_entry *entry = find(map, key);

    if (!entry)
        return NULL;

    void *value = entry->value;

    HASH_DEL(map->entries, entry);
    free(entry);
    return value;
}

size_t strmap_len(const struct strmap *map)
{
    return HASH_COUNT(map->entries);
}

void strmap_clear(struct strmap *map, void (*destroy)(void *value))
{
    struct strmap_entry *entry = map->entries;

    HASH_CLEAR(hh, map->entries);
    while (entry) {
        struct strmap_entry *next = entry->hh.next;

        if (destroy)
            destroy(entry->value);
        free(entry);
        entry = next;
    }
}

bool strmap_advance(struct strmap_cursor *cursor)
{
    const struct strmap_entry *entry = cursor->next;

    if (!entry)
        return false;
    *cursor =
        (struct strmap_cursor){.key = entry->key, .value = entry->value, .next = entry->hh.next};
    return true;
}
