#include "launch/gated/replicas/census.h"

#include "launch/gated/roles.h"

static void add_to_parent(const struct replica *replica, int64_t sign)
{
    struct census *total = &replica->parent->census;

    total->with_room += replica->ordinal == NO_ORDINAL ? sign * replica->census.with_room : 0;
    total->seated += sign * replica->census.seated;
    total->stopping += sign * replica->census.stopping;
}

void census_count(struct replica *replica)
{
    const struct group *group = replica->group;
    const struct headcount count = group_count(group, NULL);
    const struct gang_status status = group_status(group);
    bool is_admitted = status_is_admitted(&status);

    add_to_parent(replica, -1);
    replica->census = (struct census){
        .with_room =
            replica->in_vacant.list || (count.active && (replica->has_inherited || is_admitted)),
        .seated = group->style == &all_replicas_style ? status.seated : is_admitted,
        .stopping = count.live > count.active,
    };
    add_to_parent(replica, 1);
    if (is_admitted)
        list_remove(&replica->in_waiting);
    else if (!replica->in_waiting.list)
        list_append(&replica->parent->waiting, &replica->in_waiting);
}

void census_forget(struct replica *replica)
{
    add_to_parent(replica, -1);
    list_remove(&replica->in_waiting);
}

int64_t census_peers_with_room(const struct replica *replica)
{
    int64_t count = -replica->census.with_room;

    if (replica->ordinal == NO_ORDINAL)
        return count + replica->parent->census.with_room;
    REPLICAS_EACH (other, replica->parent)
        count += other->ordinal == replica->ordinal ? other->census.with_room : 0;
    return count;
}
