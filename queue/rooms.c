/* rooms.c - keeps an upper bound on how many pods of each shape fit, and counts exactly only when
 * the bound would let a gang through. */
#include "queue/rooms.h"

#include "base/key.h"
#include "cluster/fit.h"
#include "queue/headcount.h"

/* On up to this many nodes a survey costs little, and is taken again after any change. */
#define FEW_NODES 100

/* Up to this many rooms are each watched, since their bands would be nearly as many. */
#define FEW_ROOMS 256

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
    struct resources request; /* the role's, rounded down for a band */
    VEC(uint32_t) nodes;      /* by index: every node that has room for one, and some that had */
    struct bitset listed;     /* the same */
    struct bound bounds[2];

    struct link surveyed;
    struct copies copies;
    struct bitset allowed;
    bool knows_allowed; /* a survey by its band does not say */
    uint64_t changes;   /* as of the survey */
    uint64_t node_epoch;

    uint64_t shunned; /* windows; 0 unless it is a part of another room */
    VEC(struct room *) parts;

    bool is_band;               /* of its role, only the node rules then count */
    struct headcount headcount; /* only of a band */
    struct room *band;          /* NULL until it is needed */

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
    const struct resources *request = &room->request;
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

static bool bound_has(struct bound *bound, int64_t wanted)
{
    return bound->most >= wanted && count_copies(bound, wanted) >= wanted;
}

static bool is_banded(const struct room *room)
{
    return room->surveyed.list == &room->rooms->banded;
}

static void list_node(struct room *room, const struct node *node)
{
    if (!bitset_has(&room->listed, node->index)) {
        bitset_add(&room->listed, node->index);
        VEC_PUSH(&room->nodes, node->index);
    }
}

/* Starts to watch the room, with no nodes. Its bounds are found by the next count. */
static void watch_afresh(struct room *room)
{
    room->nodes.len = room->listed.words.len = 0;
    room->bounds[false].most = room->bounds[true].most = COPIES_MAX;
    list_append(&room->rooms->surveyed, &room->surveyed);
}

/* The node at that place in the band, if it has room for a pod of the screen's role. */
static const struct node *usable_node(const struct room *band, size_t place,
                                      const struct screen *screen)
{
    const struct node *node = band->rooms->cluster->nodes.items[band->nodes.items[place]];

    return node && node_copies(node, &screen->role->shape->request, false) &&
                   !screen_refusal(screen, node)
               ? node
               : NULL;
}

/* For a room whose band has enough. If the room itself has not, it is watched from now on. */
static bool fits_within_band(struct room *room, int64_t wanted, bool unreserved)
{
    const struct screen screen = planner_screen(room->rooms->planner, &room->role);
    const struct room *band = room->band;
    const struct node *node = NULL;

    for (size_t i = band->nodes.len; i-- > 0 && wanted > 0;) {
        if ((node = usable_node(band, i, &screen)))
            wanted -= node_copies(node, &room->request, unreserved);
    }
    if (wanted <= 0)
        return true;
    watch_afresh(room);
    for (size_t i = 0; i < band->nodes.len; i++) {
        if ((node = usable_node(band, i, &screen)))
            list_node(room, node);
    }
    return false;
}

bool room_has(struct room *room, int64_t wanted, bool unreserved)
{
    if (is_banded(room))
        return bound_has(&room->band->bounds[unreserved], wanted) &&
               fits_within_band(room, wanted, unreserved);
    return !room->surveyed.list || bound_has(&room->bounds[unreserved], wanted);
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
    resources_copy(&room->request, &role->shape->request);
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
    if (room->band)
        room_release(room->band);
    headcount_clear(&room->headcount);
    resources_clear(&room->request);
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
    strmap_remove(room->is_band ? &room->rooms->bands : &room->rooms->by_key, room->key);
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

/* Down to a power of two. */
static void round_down(struct resources *request, uint32_t id)
{
    struct resource *entry = resources_find(request, id);

    if (entry && entry->amount > 0)
        entry->amount = INT64_C(1) << (63 - __builtin_clzll((uint64_t)entry->amount));
}

static struct room *band_get(const struct room *room)
{
    struct resources request = {0};
    struct buffer key = {0};

    resources_copy(&request, &room->request);
    round_down(&request, RESOURCE_CPU);
    round_down(&request, RESOURCE_MEMORY);
    key_add_pointer(&key, room->role.shape->rules_key);
    key_add_resources(&key, &request);

    struct room *band = strmap_get(&room->rooms->bands, key.data);

    if (!band) {
        band = room_create(room->rooms, &room->role);
        band->is_band = true;
        band->key = strmap_put(&room->rooms->bands, key.data, band);
        resources_copy(&band->request, &request);
    }
    resources_clear(&request);
    buffer_clear(&key);
    band->holds++;
    return band;
}

static void watch_band(struct room *band)
{
    watch_afresh(band);
    VEC_EACH (set, &band->headcount.sets) {
        VEC_EACH (node, &(*set)->nodes) {
            if (node_copies(*node, &band->request, false))
                list_node(band, *node);
        }
    }
}

static void survey_by_band(struct room *room)
{
    struct rooms *rooms = room->rooms;
    const struct screen screen = planner_screen(rooms->planner, &room->role);

    if (!room->band)
        room->band = band_get(room);
    headcount_take(&room->band->headcount, rooms->cluster, &screen, rooms->changes);
    if (!room->band->surveyed.list)
        watch_band(room->band);
    room->copies = headcount_copies(&room->band->headcount, &screen);
    room->knows_allowed = false;
    if (!room->surveyed.list)
        list_append(&rooms->banded, &room->surveyed);
}

static void survey_nodes(struct room *room)
{
    struct rooms *rooms = room->rooms;
    struct survey survey;

    survey_take(&survey, rooms->planner, rooms->cluster, &room->role, false);
    room->copies = survey.copies;
    room->bounds[false].most = survey.copies.now;
    room->bounds[true].most = survey.copies.unreserved;
    room->knows_allowed = true;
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
}

/* A headcount knows nothing of windows or of topology labels. */
static bool goes_by_band(const struct room *room)
{
    const struct wishes *wishes = &room->role.wishes;

    if (room->surveyed.list)
        return !room->knows_allowed;
    return strmap_len(&room->rooms->by_key) > FEW_ROOMS && !room->shunned &&
           !wishes->required_topology && !wishes->slice_topology;
}

const struct copies *room_survey(struct room *room)
{
    if (survey_is_recent(room))
        return &room->copies;
    if (goes_by_band(room))
        survey_by_band(room);
    else
        survey_nodes(room);
    room->changes = room->rooms->changes;
    room->node_epoch = room->rooms->cluster->node_epoch;
    return &room->copies;
}

struct waitlist *room_waitlist(struct room *room, bool unreserved)
{
    return &(is_banded(room) ? room->band : room)->bounds[unreserved].waitlist;
}

bool room_holds_back(struct room *room, struct waitlist_entry *entry)
{
    if (!room->band)
        return false;

    int64_t wanted = entry->step->threshold;
    bool unreserved = entry->step->waitlist == &room->band->bounds[true].waitlist;

    if (entry->step->waitlist != &room->band->bounds[unreserved].waitlist ||
        room_has(room, wanted, unreserved))
        return false;
    waitlist_park(room_waitlist(room, unreserved), wanted, entry);
    return true;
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
    if (room->is_band)
        return !eligibility_check(planner_screen(room->rooms->planner, &room->role).eligibility,
                                  node);
    if (room->knows_allowed && room->node_epoch == room->rooms->cluster->node_epoch)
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
    int64_t copies = node_copies(node, &room->request, false);

    if (!copies && !bitset_has(&room->listed, node->index))
        return;
    if (is_shunned(room, node) || !is_allowed(room, node)) {
        withdraw_node(room, node);
        return;
    }
    if (!copies)
        return;
    list_node(room, node);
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
    LIST_EACH (room, &rooms->banded, struct room, surveyed)
        list_remove(&room->surveyed);
}

void rooms_clear(struct rooms *rooms)
{
    bitset_clear(&rooms->gained);
    VEC_CLEAR(&rooms->windows);
}
