/* facts.c - looks facts up by a linear search, since a device has at most 32. */
#include "cel/facts.h"

#include "cel/quantities.h"
#include "cel/versions.h"

static struct value value_of(const struct fact *fact)
{
    switch (fact->type) {
    case FACT_BOOL:
        return cel_bool(fact->number != 0);
    case FACT_INT:
        return cel_int(fact->number);
    case FACT_STRING:
        return cel_string(fact->text);
    case FACT_VERSION:
        return cel_read_version(fact->text, false);
    case FACT_QUANTITY:
        return cel_quantity(fact->amount);
    default:
        return cel_unknown("muster does not know the type of the attribute", fact->name);
    }
}

/* The index of the first fact under `key` from `start` on, or the number of facts. */
static size_t search(const struct fact_map *map, const char *key, size_t start)
{
    for (size_t i = start; i < map->count; i++) {
        const struct fact *fact = &map->facts[i];
        const char *own = map->domain ? fact->name : fact->domain;

        if (*own == *key && strcmp(own, key) == 0 &&
            (!map->domain || strcmp(fact->domain, map->domain) == 0))
            return i;
    }
    return map->count;
}

struct value cel_map_find(const struct fact_map *map, const char *key)
{
    if (!map->domain)
        return (struct value){.type = VALUE_MAP, .map = {map->facts, map->count, key}};

    size_t index = search(map, key, 0);

    if (index == map->count)
        return (struct value){.type = VALUE_NONE};
    /* A slice may give a name both with and without its domain. Kubernetes picks one at random. */
    if (search(map, key, index + 1) < map->count)
        return cel_unknown("the device has two values for", key);
    return value_of(&map->facts[index]);
}

bool cel_map_has(const struct fact_map *map, const char *key)
{
    return search(map, key, 0) < map->count;
}

struct value cel_map_keys(struct cel_run *run, const struct fact_map *map)
{
    struct value *keys = cel_allocate(run, map->count * sizeof(*keys));
    size_t count = 0;

    if (!keys || !cel_spend(run, map->count))
        return cel_abandon(run, NULL);
    for (size_t i = 0; i < map->count; i++) {
        const char *key = map->domain ? map->facts[i].name : map->facts[i].domain;

        if (search(map, key, 0) == i)
            keys[count++] = cel_string(key);
    }
    return (struct value){.type = VALUE_LIST, .list = {keys, count}};
}
