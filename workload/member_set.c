#include "workload/member_set.h"

#include <stdlib.h>

#include "base/atom.h"
#include "base/buffer.h"
#include "base/text.h"
#include "sched/specs.h"

/* More than any kind has. It bounds the memory that an edited record can take. */
#define ROLES_MAX 16

void indexes_read(struct bitset *indexes, const char *text, size_t limit)
{
    size_t least = 0;

    for (char *end = NULL; text && *text; text = end + (*end == ',')) {
        size_t first = strtoul(text, &end, 10);
        size_t last = end != text && *end == '-' ? strtoul(end + 1, &end, 10) : first;

        if (end == text || first < least || last < first || last >= limit)
            return;
        for (least = first; least <= last; least++)
            bitset_add(indexes, least);
    }
}

static void indexes_write(struct buffer *out, const struct bitset *indexes)
{
    BITSET_EACH (index, indexes) {
        if (index == 0 || !bitset_has(indexes, index - 1))
            buffer_printf(out, "%s%zu", out->len ? "," : "", index);
        else if (!bitset_has(indexes, index + 1))
            buffer_printf(out, "-%zu", index);
    }
}

static struct bitset *indexes_of(const struct member_set *set, const char *role)
{
    VEC_EACH (each, &set->roles) {
        if (text_equal(each->role, role))
            return &each->indexes;
    }
    return NULL;
}

static struct bitset *add_role(struct member_set *set, const char *role)
{
    if (!indexes_of(set, role))
        VEC_PUSH(&set->roles, (struct role_indexes){.role = atom_get(role)});
    return indexes_of(set, role);
}

bool member_set_has(const struct member_set *set, const char *role, int32_t index)
{
    const struct bitset *indexes = indexes_of(set, role);

    return indexes && bitset_has(indexes, (size_t)index);
}

bool member_set_add(struct member_set *set, const char *role, int32_t index)
{
    if (member_set_has(set, role, index))
        return false;
    bitset_add(add_role(set, role), (size_t)index);
    return true;
}

bool member_set_remove(struct member_set *set, const char *role, int32_t index)
{
    if (!member_set_has(set, role, index))
        return false;
    bitset_remove(indexes_of(set, role), (size_t)index);
    return true;
}

static bool contains(const struct member_set *set, const struct member_set *part)
{
    VEC_EACH (each, &part->roles) {
        BITSET_EACH (index, &each->indexes) {
            if (!member_set_has(set, each->role, (int32_t)index))
                return false;
        }
    }
    return true;
}

bool member_set_equal(const struct member_set *a, const struct member_set *b)
{
    return contains(a, b) && contains(b, a);
}

void member_set_clear(struct member_set *set)
{
    VEC_EACH (each, &set->roles) {
        atom_release(each->role);
        bitset_clear(&each->indexes);
    }
    VEC_CLEAR(&set->roles);
}

void member_set_read(struct member_set *set, json_object *map)
{
    JSON_EACH_KEY (each, map) {
        if (set->roles.len < ROLES_MAX)
            indexes_read(add_role(set, each.key), json_text(each.value, ""), GANG_MEMBERS_MAX);
    }
}

void member_set_write(const struct member_set *set, json_object *parent, const char *key)
{
    struct buffer text = {0};

    VEC_EACH (each, &set->roles) {
        buffer_truncate(&text, 0);
        indexes_write(&text, &each->indexes);
        if (text.len)
            json_set_key_text(json_ensure_map(parent, key), each->role, buffer_text(&text));
    }
    buffer_clear(&text);
}
