/* rooms.c - keeps an upper bound on how many pods of each shape fit, and counts exactly only when
 * the bound would let a gang through. */
#include "queue/rooms.h"

#include "base/key.h"

/* On up to this many nodes a survey costs little, and is taken again after any change. */
#define FEW_NODES 100

struct bound {
    struct waitlist waitlist;
    struct room *room;
    bool unreserved;
    int64_t most;         /* no more fit */
    uint64_t measured_in; /* the count of changes then */
};

struct room {
    struct rooms *rooms;
    struct plan_role role;
    VEC(uint32_t) nodes;  /* by index: every node that has room for one, and some that had */
    struct bitset listed; /* the same */
    struct bound bounds[2];

    struct link surveyed;
    struct copies copies;
    struct bitset allowed;
    uint64_t changes; /* as of the survey */
    uint64_t node_epoch;

    uint64_t shunned; /* windows; 0 unless it is a part of another room */
    VEC(struct room *) parts;

    const char *key;
    size_t holds;
};

static void drop_node(struct room *room, size_t place)
{
    uint32_t last = VEC_POP(&room->nodes);

    bitset_remove(&room->listed, room->nodes.items[place]);
    room->nodes.items[place] = last;
}

/* How many fit, or any number from `enough` up if at least that many do. */
static int64_t count_copies(struct bound *bound, int64_t enough)
{
    struct room *room = bound->room;
    const struct resources *request = &room->role.shape->request;
    int64_t total = 0;

    for (size_t i = room->nodes.len; i-- > 0;) {
        const struct node *node = room->rooms->cluster->nodes.items[room->nodes.items[i]];
        int64_t copies = node ? node_copies(node, request, bound->unreserved) : 0;

        if (!copies && !(node && bound->unreserved && node_copies(node, request, false)))
            drop_node(room, i);
        total += copies;
        if (total >= enough)
            return total;
    }
    bound->most = total;
    return total;
}

bool room_has(struct room *room, int64_t wanted, bool unreserved)
{
    struct bound *bound = &room->bounds[unreserved];

    return !room->surveyed.list || (bound->most >= wanted && count_copies(bound, wanted) >= wanted);
}

static int64_t measure_bound(struct waitlist *waitlist)
{
    struct bound *bound = CONTAINER_OF(waitlist, struct bound, waitlist);
    int64_t highest = VEC_LAST(&waitlist->steps)->threshold;

    if (!bound->room->surveyed.list)
        return highest;
    if (bound->most < waitlist->steps.items[0]->threshold)
        return bound->most;
    if (bound->measured_in == bound->room->rooms->changes)
        return waitlist->level;
    bound->measured_in = bound->room->rooms->changes;

    int64_t copies = count_copies(bound, highest);

    return MIN(copies, highest);
}

static struct room *room_create(struct rooms *rooms, const struct plan_role *role)
{
    struct room *room = xcalloc(1, sizeof(*room));

    room->rooms = rooms;
    room->role =
        (struct plan_role){.shape = shape_hold(role->shape), .labels = &no_labels, .count = 1};
    wishes_copy(&room->role.wishes, &role->wishes);
    for (size_t i = 0; i < ARRAY_LEN(room->bounds); i++)
        room->bounds[i] = (struct bound){{.measure = measure_bound}, room, .unreserved = i == 1};

    return room;
}

struct room *room_get(struct rooms *rooms, const struct plan_role *role)
{
    struct buffer key = {0};

    key_add_pointer(&key, role->shape->room_key);
    wishes_write_key(&key, &role->wishes);

    struct room *room = strmap_get(&rooms->by_key, key.data);

    if (!room) {
        room = room_create(rooms, role);
        room->key = strmap_put(&rooms->by_key, key.data, room);
    }
    buffer_clear(&key);
    room->holds++;
    return room;
}

struct room *room_outside(struct room *room, uint64_t windows)
{
    VEC_EACH (part, &room->parts) {
        if ((*part)->shunned == windows)
            return *part;
    }
    VEC_PUSH(&room->parts, room_create(room->rooms, &room->role));
    VEC_LAST(&room->parts)->shunned = windows;
    return VEC_LAST(&room->parts);
}

static void room_destroy(struct room *room)
{
    VEC_EACH (part, &room->parts)
        room_destroy(*part);
    VEC_CLEAR(&room->parts);
    for (size_t i = 0; i < ARRAY_LEN(room->bounds); i++)
        waitlist_clear(&room->bounds[i].waitlist);
    list_remove(&room->surveyed);
    shape_release(room->role.shape);
    wishes_clear(&room->role.wishes);
    VEC_CLEAR(&room->nodes);
    bitset_clear(&room->listed);
    bitset_clear(&room->allowed);
    free(room);
}

void room_release(struct room *room)
{
    if (--room->holds > 0)
        return;
    strmap_remove(&room->rooms->by_key, room->key);
    room_destroy(room);
}

static bool is_shunned(const struct room *room, const struct node *node)
{
    return room->shunned && (room->shunned & rooms_windows_of(room->rooms, node));
}

static bool survey_is_recent(const struct room *room)
{
    const struct cluster *cluster = room->rooms->cluster;

    return room->surveyed.list && room->node_epoch == cluster->node_epoch &&
           (room->changes == room->rooms->changes || cluster->present > FEW_NODES);
}

const struct copies *room_survey(struct room *room)
{
    struct rooms *rooms = room->rooms;
    struct survey survey;

    if (survey_is_recent(room))
        return &room->copies;
    survey_take(&survey, rooms->planner, rooms->cluster, &room->role, false);
    room->copies = survey.copies;
    room->bounds[false].most = survey.copies.now;
    room->bounds[true].most = survey.copies.unreserved;
    room->changes = rooms->changes;
    room->node_epoch = rooms->cluster->node_epoch;
    bitset_swap(&room->allowed, &survey.allowed);
    bitset_swap(&room->listed, &survey.with_room);
    room->nodes.len = 0;
    BITSET_EACH (index, &room->listed) {
        if (is_shunned(room, rooms->cluster->nodes.items[index]))
            bitset_remove(&room->listed, index);
        else
            VEC_PUSH(&room->nodes, (uint32_t)index);
    }
    list_append(&rooms->surveyed, &room->surveyed);
    survey_clear(&survey);
    return &room->copies;
}

struct waitlist *room_waitlist(struct room *room, bool unreserved)
{
    return &room->bounds[unreserved].waitlist;
}

void rooms_gain(struct rooms *rooms, const struct node *node)
{
    bitset_add(&rooms->gained, node->index);
    rooms->changes++;
}

void rooms_lose(struct rooms *rooms)
{
    rooms->changes++;
}

static bool is_allowed(struct room *room, const struct node *node)
{
    if (room->node_epoch == room->rooms->cluster->node_epoch)
        return bitset_has(&room->allowed, node->index);
    return !planner_refusal(room->rooms->planner, &room->role, node);
}

static void withdraw_node(struct room *room, const struct node *node)
{
    for (size_t i = 0; bitset_has(&room->listed, node->index); i++) {
        if (room->nodes.items[i] == node->index)
            drop_node(room, i);
    }
}

static void offer_node(struct room *room, const struct node *node)
{
    int64_t copies = node_copies(node, &room->role.shape->request, false);

    if (!copies && !bitset_has(&room->listed, node->index))
        return;
    if (is_shunned(room, node) || !is_allowed(room, node)) {
        withdraw_node(room, node);
        return;
    }
    if (!copies)
        return;
    if (!bitset_has(&room->listed, node->index)) {
        bitset_add(&room->listed, node->index);
        VEC_PUSH(&room->nodes, node->index);
    }
    for (struct bound *bound = room->bounds; bound < room->bounds + 2; bound++) {
        bound->most = MIN(bound->most + copies, COPIES_MAX);
        waitlist_wake(room->rooms->wakeups, &bound->waitlist);
    }
}

void rooms_wake(struct rooms *rooms)
{
    BITSET_EACH (index, &rooms->gained) {
        const struct node *node = rooms->cluster->nodes.items[index];

        LIST_EACH (room, &rooms->surveyed, struct room, surveyed) {
            if (node)
                offer_node(room, node);
        }
    }
    rooms->gained.words.len = 0;
}

void rooms_forget(struct rooms *rooms)
{
    LIST_EACH (room, &rooms->surveyed, struct room, surveyed)
        list_remove(&room->surveyed);
}

void rooms_clear(struct rooms *rooms)
{
    bitset_clear(&rooms->gained);
    VEC_CLEAR(&rooms->windows);
}
