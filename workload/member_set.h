/* member_set.h - some members of a job, by role and index. */
#ifndef MUSTER_WORKLOAD_MEMBER_SET_H
#define MUSTER_WORKLOAD_MEMBER_SET_H

#include "base/bitset.h"
#include "net/json.h"

/* Adds the indexes of a text such as "0-3,7", as Kubernetes writes them. It stops at the first that
 * is malformed, out of order, or not below `limit`. Accepts NULL. */
void indexes_read(struct bitset *indexes, const char *text, size_t limit);

struct role_indexes {
    const char *role; /* an atom */
    struct bitset indexes;
};

/* A zeroed struct is empty. */
struct member_set {
    VEC(struct role_indexes) roles;
};

bool member_set_has(const struct member_set *set, const char *role, int32_t index);

/* Both return whether that changed the set. */
bool member_set_add(struct member_set *set, const char *role, int32_t index);
bool member_set_remove(struct member_set *set, const char *role, int32_t index);

bool member_set_equal(const struct member_set *a, const struct member_set *b);
void member_set_clear(struct member_set *set);

/* As {"worker":"0-3,7"}. The writer leaves the key out for an empty set. */
void member_set_read(struct member_set *set, json_object *map);
void member_set_write(const struct member_set *set, json_object *parent, const char *key);

#endif
