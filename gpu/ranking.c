/* ranking.c - keeps a heap of offers for each query. Offers that are out of date stay until they
 * reach the top, and memory is bounded. */
#include "gpu/ranking.h"

#include "base/key.h"

/* Past this many offers in all, which take 16 MiB, the rankings start afresh. */
#define OFFERS_MAX (1 << 19)

/* A ranking without offers takes about as much memory as this many. */
#define RANKING_OVERHEAD 10

#define PLAIN_SHELF (SHELF_COUNT - 1)

void offers_push(struct offers *offers, struct offer offer)
{
    size_t place = offers->len;

    VEC_PUSH(offers, offer);
    while (place && offer_before(&offer, &offers->items[(place - 1) / 2])) {
        offers->items[place] = offers->items[(place - 1) / 2];
        place = (place - 1) / 2;
    }
    offers->items[place] = offer;
}

struct offer offers_pop(struct offers *offers)
{
    struct offer *items = offers->items;
    struct offer first = items[0];
    struct offer last = VEC_POP(offers);
    size_t place = 0;

    for (size_t child = 1; child < offers->len; child = 2 * place + 1) {
        if (child + 1 < offers->len && offer_before(&items[child + 1], &items[child]))
            child++;
        if (!offer_before(&items[child], &last))
            break;
        items[place] = items[child];
        place = child;
    }
    items[place] = last;
    return first;
}

static void ranking_destroy(void *item)
{
    struct ranking *ranking = item;

    VEC_CLEAR(&ranking->offers);
    free(ranking);
}

void rankings_clear(struct rankings *rankings)
{
    strmap_clear(&rankings->by_query, ranking_destroy);
    for (size_t i = 0; i < SHELF_COUNT; i++)
        VEC_CLEAR(&rankings->shelves[i]);
    buffer_clear(&rankings->key);
    *rankings = (struct rankings){0};
}

static size_t shelf_for(int64_t units)
{
    return units <= 0 ? 0 : MIN(64 - (size_t)__builtin_clzll((uint64_t)units), PLAIN_SHELF - 1);
}

static bool is_current(const struct cluster *cluster, const struct known_room *known)
{
    const struct node_group *group = cluster->groups_by_slot.items[known->slot];

    return group && group->serial == known->serial;
}

static void tidy_shelves(struct rankings *rankings, const struct cluster *cluster)
{
    rankings->shelved = 0;
    for (struct shelf *shelf = rankings->shelves; shelf < rankings->shelves + SHELF_COUNT;
         shelf++) {
        size_t kept = 0;

        VEC_EACH (known, shelf) {
            if (is_current(cluster, known))
                shelf->items[kept++] = *known;
        }
        shelf->len = kept;
        rankings->shelved += kept;
    }
}

static void shelve(struct rankings *rankings, const struct packer *packer,
                   const struct node_group *group)
{
    struct known_room known = {.serial = group->serial, .slot = group->slot};

    node_room_read(&known.room, packer, group->gpus, &group->free, &group->allocatable);

    int64_t units = known.room.units;

    for (size_t i = 1; group->gpus && i < group->gpus->pools.len; i++)
        units = MAX(units, resources_get(&group->free, group->gpus->pools.items[i].resource));

    struct shelf *shelf =
        &rankings->shelves[group->gpus || units > 0 ? shelf_for(units) : PLAIN_SHELF];

    VEC_PUSH(shelf, known);
    rankings->shelved++;
}

static void shelve_new_groups(struct rankings *rankings, const struct packer *packer)
{
    const struct cluster *cluster = packer->catalogue.cluster;
    const struct link *first = NULL;

    if (rankings->shelved > cluster->groups.len + cluster->groups.len / 4 + 16)
        tidy_shelves(rankings, cluster);
    for (const struct link *link = cluster->groups.last;
         link && CONTAINER_OF(link, struct node_group, link)->serial > rankings->serial;
         link = link->prev)
        first = link;
    for (const struct link *link = first; link; link = link->next)
        shelve(rankings, packer, CONTAINER_OF(link, struct node_group, link));
    rankings->serial = cluster->last_serial;
}

static bool may_have_room(const struct cluster *cluster, const struct known_room *known,
                          const struct demand *demand)
{
    return (!demand->cpu || known->room.cpu >= demand->cpu) &&
           (!demand->memory || known->room.memory >= demand->memory) && is_current(cluster, known);
}

void rankings_visit(struct rankings *rankings, const struct packer *packer,
                    const struct demand *demand,
                    bool (*visit)(void *context, const struct node_group *group), void *context)
{
    const struct cluster *cluster = packer->catalogue.cluster;

    shelve_new_groups(rankings, packer);
    for (size_t i = demand->units ? PLAIN_SHELF : SHELF_COUNT; i-- > shelf_for(demand->units);) {
        VEC_EACH (known, &rankings->shelves[i]) {
            if (may_have_room(cluster, known, demand) &&
                visit(context, cluster->groups_by_slot.items[known->slot]))
                return;
        }
    }
}

static void weigh_shelf(struct ranking *ranking, const struct shelf *shelf, uint64_t since,
                        const struct packer *packer)
{
    for (size_t i = shelf->len; i > 0 && shelf->items[i - 1].serial > since; i--) {
        const struct known_room *known = &shelf->items[i - 1];

        if (!may_have_room(packer->catalogue.cluster, known, ranking->query.demand))
            continue;

        uint64_t rank = packer_rank(packer, &ranking->query, &known->room, false);

        if (rank != RANK_NO_FIT) {
            offers_push(&ranking->offers,
                        (struct offer){rank, known->serial, known->room.tie, .slot = known->slot});
        }
    }
}

/* Notes that the shelves below `unread` are left, and what they could offer at best. */
static void set_unread(struct ranking *ranking, size_t unread)
{
    const struct query *query = &ranking->query;

    ranking->unread = unread > shelf_for(query->demand->units) ? unread : 0;
    if (!ranking->unread)
        ranking->unread_rank = RANK_NO_FIT;
    else if (unread == SHELF_COUNT)
        ranking->unread_rank = 0;
    else
        ranking->unread_rank = rank_at_best(
            query, unread == PLAIN_SHELF ? AMOUNT_MAX : (INT64_C(1) << (unread - 1)) - 1);
}

void ranking_read_on(struct ranking *ranking, struct rankings *rankings,
                     const struct packer *packer)
{
    size_t shelf = ranking->unread - 1;

    rankings->size -= ranking->offers.cap;
    weigh_shelf(ranking, &rankings->shelves[shelf], ranking->serials[shelf], packer);
    rankings->size += ranking->offers.cap;
    ranking->serials[shelf] = rankings->serial;
    set_unread(ranking, shelf);
}

struct ranking *rankings_get(struct rankings *rankings, const struct packer *packer,
                             const struct query *query)
{
    if (rankings->size > OFFERS_MAX)
        rankings_clear(rankings);
    shelve_new_groups(rankings, packer);
    buffer_truncate(&rankings->key, 0);
    key_add_number(&rankings->key, (int64_t)query->demand->serial);
    key_add_number(&rankings->key, (int64_t)query->grades);
    key_add_number(&rankings->key, query->bundle);
    key_add_number(&rankings->key, query->packing);

    struct ranking *ranking = strmap_get(&rankings->by_query, rankings->key.data);

    if (!ranking) {
        ranking = xcalloc(1, sizeof(*ranking));
        ranking->query = *query;
        strmap_put(&rankings->by_query, rankings->key.data, ranking);
        rankings->size += RANKING_OVERHEAD;
    }

    /* Most of so long a heap is out of date. */
    if (ranking->offers.len > 2 * packer->catalogue.cluster->groups.len + 16) {
        ranking->offers.len = 0;
        memset(ranking->serials, 0, sizeof(ranking->serials));
    }
    set_unread(ranking, query->demand->units ? PLAIN_SHELF : SHELF_COUNT);
    return ranking;
}
