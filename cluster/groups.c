/* groups.c - regroups changed nodes only when the groups are asked for, so a booking that is soon
 * released costs nothing here. */
#include "cluster/groups.h"

#include "base/key.h"

/* Where the node is in the group, or where it belongs. */
static size_t place_in(const struct node_group *group, const struct node *node)
{
    size_t low = 0;
    size_t high = group->nodes.len;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (group->nodes.items[middle]->index > node->index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct node_group *group_create(struct cluster *cluster, const struct node *node,
                                       const char *key)
{
    struct node_group *group = xcalloc(1, sizeof(*group));

    if (!cluster->free_slots.len) {
        VEC_PUSH(&cluster->free_slots, (uint32_t)cluster->groups_by_slot.len);
        VEC_PUSH(&cluster->groups_by_slot, NULL);
    }
    group->slot = VEC_POP(&cluster->free_slots);
    resources_copy(&group->allocatable, &node->spec.allocatable);
    resources_copy(&group->free, &node->free);
    group->gpus = node->gpus;
    cluster->groups_by_slot.items[group->slot] = group;
    group->key = strmap_put(&cluster->groups_by_key, key, group);
    return group;
}

static void group_end(struct cluster *cluster, struct node_group *group)
{
    VEC_PUSH(&cluster->free_slots, group->slot);
    cluster->groups_by_slot.items[group->slot] = NULL;
    strmap_remove(&cluster->groups_by_key, group->key);
    list_remove(&group->link);
    resources_clear(&group->allocatable);
    resources_clear(&group->free);
    VEC_CLEAR(&group->nodes);
    free(group);
}

void group_leave(struct cluster *cluster, struct node *node)
{
    struct node_group *group = node->group;

    if (!group)
        return;
    VEC_REMOVE(&group->nodes, place_in(group, node));
    node->group = NULL;
    if (!group->nodes.len)
        group_end(cluster, group);
}

/* The part before the ~ is the node's hardware, which its present group has written already. */
static void write_key(struct buffer *key, const struct node *node)
{
    buffer_truncate(key, 0);
    if (node->group && node->group->gpus == node->gpus) {
        const char *known = node->group->key;

        buffer_append(key, known, (size_t)(strchr(known, '~') + 1 - known));
    } else {
        key_add_resources(key, &node->spec.allocatable);
        key_add_pointer(key, node->gpus);
        buffer_puts(key, "~");
    }
    key_add_resources(key, &node->free);
}

static void regroup(struct cluster *cluster, struct node *node, struct buffer *key)
{
    if (node->group && resources_equal(&node->group->free, &node->free))
        return;
    write_key(key, node);
    group_leave(cluster, node);

    struct node_group *group = strmap_get(&cluster->groups_by_key, key->data);

    if (!group)
        group = group_create(cluster, node, key->data);

    size_t place = place_in(group, node);

    VEC_INSERT(&group->nodes, place, node);
    node->group = group;

    /* Whoever has found no use for the group's other nodes must look again. */
    group->serial = ++cluster->last_serial;
    list_remove(&group->link);
    list_append(&cluster->groups, &group->link);
}

const struct list *cluster_groups(struct cluster *cluster)
{
    LIST_EACH (node, &cluster->regroup, struct node, stale) {
        list_remove(&node->stale);
        regroup(cluster, node, &cluster->scratch);
    }
    return &cluster->groups;
}
