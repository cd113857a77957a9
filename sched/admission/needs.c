/* needs.c - works out each distinct need once, so that most classes can be turned down without
 * building an ask. */
#include "sched/admission/needs.h"

#include "base/key.h"
#include "sched/admission/ask.h"
#include "sched/gang/roles.h"

static struct needs *needs_create(struct sched *sched, struct gang *gang, const char *key)
{
    struct needs *needs = xcalloc(1, sizeof(*needs) + gang->roles.len * sizeof(needs->roles[0]));
    struct ask ask;

    ask_init(&ask, sched, gang);
    resources_copy(&needs->total, &ask.need);
    needs->role_count = ask.roles.len;
    for (size_t i = 0; i < needs->role_count; i++)
        needs->roles[i] = (struct role_need){room_get(&sched->rooms, &ask.roles.items[i]),
                                             ask_count_alike(&ask, i)};
    ask_clear(&ask);
    needs->key = strmap_put(&sched->admission.needs, key, needs);
    return needs;
}

/* Leaves the key in `sched->key`. */
struct needs *needs_find(struct sched *sched, const struct gang *gang)
{
    struct buffer *key = &sched->key;

    buffer_truncate(key, 0);
    key_add_number(key, (int64_t)gang->roles.len);
    VEC_EACH (role, &gang->roles) {
        const struct plan_role planned = role_for_planner(gang, role);

        key_add_pointer(key, planned.shape->room_key);
        key_add_number(key, planned.count);
        wishes_write_key(key, &planned.wishes);
    }
    return strmap_get(&sched->admission.needs, key->data);
}

struct needs *needs_get(struct sched *sched, struct gang *gang)
{
    struct needs *needs = needs_find(sched, gang);

    if (!needs)
        needs = needs_create(sched, gang, sched->key.data);
    needs->holds++;
    return needs;
}

void needs_release(struct sched *sched, struct needs *needs)
{
    if (--needs->holds > 0)
        return;
    for (size_t i = 0; i < needs->role_count; i++)
        room_release(needs->roles[i].room);
    resources_clear(&needs->total);
    strmap_remove(&sched->admission.needs, needs->key);
    free(needs);
}
