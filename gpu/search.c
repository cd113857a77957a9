/* search.c - draws offers best first, and keeps a role's members on GPUs of one grade where it
 * can. */
#include "gpu/search.h"

#include "base/key.h"
#include "cluster/appeal.h"
#include "cluster/devices/holder.h"
#include "cluster/fit.h"

#define ALL_GRADES UINT64_MAX

/* With more parked domains than this, they are looked at only when nothing else is left. */
#define PARKS_WATCHED_MAX 32

/* Offers come from two heaps: the cluster's ranking of groups, and the trial's single nodes. */
struct search {
    struct trial *trial;
    struct cluster *cluster;
    struct part *part;
    const struct scope *scope;
    struct eligibility *eligibility;
    struct neighbours *neighbours;

    struct query query;
    struct appeal *appeal;   /* NULL unless the role has preferences to heed */
    struct ranking *ranking; /* NULL within a scope, and with preferences */
    struct strmap parks;     /* the offers that spread refuses for now, for each domain */
};

static void offer_node(struct search *search, const struct node *node)
{
    struct trial *trial = search->trial;
    struct node_room room;

    if (trial_avoids(trial, node) || eligibility_check(search->eligibility, node))
        return;
    node_room_read(&room, trial->packer, node->gpus, &node->free, &node->spec.allocatable);

    uint64_t rank =
        packer_rank(trial->packer, &search->query, &room, trial->marks.items[node->index]);

    if (rank != RANK_NO_FIT)
        offers_push(
            &trial->single_nodes,
            (struct offer){rank, .tie = room.tie, .node = node->index,
                           .penalty = search->appeal ? appeal_penalty(search->appeal, node) : 0});
}

static void park_destroy(void *item)
{
    struct offers *park = item;

    VEC_CLEAR(park);
    free(park);
}

static void search_stop(struct search *search)
{
    struct trial *trial = search->trial;

    while (search->ranking && trial->taken.len)
        offers_push(&search->ranking->offers, VEC_POP(&trial->taken));
    trial->single_nodes.len = 0;
    strmap_clear(&search->parks, park_destroy);
}

static void search_start(struct search *search, uint64_t grades, uint32_t bundle)
{
    struct trial *trial = search->trial;

    search_stop(search);
    search->query = (struct query){search->part->demand, grades, bundle, trial->packing};
    if (search->scope) {
        VEC_EACH (node, search->scope)
            offer_node(search, *node);
        return;
    }
    if (search->appeal) {
        VEC_EACH (node, &search->cluster->nodes) {
            if (*node)
                offer_node(search, *node);
        }
        return;
    }
    search->ranking = rankings_get(trial->rankings, trial->packer, &search->query);
    VEC_EACH (node, &trial->touched)
        offer_node(search, *node);
}

/* How many of the group's nodes have an index of at least `lowest`. They come first. */
static size_t nodes_from(const struct node_group *group, uint32_t lowest)
{
    size_t low = 0;
    size_t high = group->nodes.len;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (group->nodes.items[middle]->index >= lowest)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The group's first node from the index `lowest` on that the role's rules allow, or NULL. */
static const struct node *first_allowed(const struct search *search, const struct node_group *group,
                                        uint32_t lowest)
{
    for (size_t i = nodes_from(group, lowest); i > 0; i--) {
        if (!eligibility_check(search->eligibility, group->nodes.items[i - 1]))
            return group->nodes.items[i - 1];
    }
    return NULL;
}

/* Moves the best group from the ranking to the trial's heap, where its serial marks it as a group
 * and `node` as the next of its nodes. */
static void open_group(struct search *search)
{
    struct offer offer = offers_pop(&search->ranking->offers);
    const struct node_group *group = offer_group(search->cluster, &offer);
    const struct node *node = group ? first_allowed(search, group, offer.node) : NULL;

    if (!node)
        return;
    offer.node = node->index;
    VEC_PUSH(&search->trial->taken, offer);
    offers_push(&search->trial->single_nodes, offer);
}

/* Draws on the ranking until the trial's heap has the best offer that is left. */
static void draw_best(struct search *search)
{
    struct trial *trial = search->trial;
    struct ranking *ranking = search->ranking;
    const struct offers *singles = &trial->single_nodes;

    while (ranking) {
        const struct offer *group = ranking->offers.len ? ranking->offers.items : NULL;
        const struct offer *best = singles->len ? singles->items : group;

        if (group && offer_before(group, best))
            best = group;
        if (ranking->unread && (!best || ranking->unread_rank <= best->rank))
            ranking_read_on(ranking, trial->rankings, trial->packer);
        else if (group && best == group)
            open_group(search);
        else
            return;
    }
}

/* Gives the best offer that is left, for one node. */
static bool next_offer(struct search *search, struct offer *offer)
{
    struct offers *singles = &search->trial->single_nodes;

    for (;;) {
        draw_best(search);
        if (!singles->len)
            return false;
        *offer = offers_pop(singles);
        if (!offer->serial)
            return true;

        struct offer rest = *offer;
        const struct node *next =
            first_allowed(search, offer_group(search->cluster, offer), offer->node + 1);

        if (next) {
            rest.node = next->index;
            offers_push(singles, rest);
        }
        offer->serial = 0;
        if (!search->trial->marks.items[offer->node])
            return true;
    }
}

static void park(struct search *search, const struct offer *offer, const struct node *node)
{
    struct buffer key = {0};

    VEC_EACH (rule, &search->part->role->shape->spread)
        key_add_pointer(&key, labels_get(&node->spec.labels, rule->topology_key));

    struct offers *offers = strmap_get(&search->parks, key.data);

    if (!offers) {
        offers = xcalloc(1, sizeof(*offers));
        strmap_put(&search->parks, key.data, offers);
    }
    offers_push(offers, *offer);
    buffer_clear(&key);
}

/* Brings back the best node of each domain that spread allows again. Returns whether any. */
static bool unpark(struct search *search)
{
    bool any = false;

    STRMAP_EACH (each, &search->parks) {
        struct offers *offers = each.value;
        const struct node *node = search->cluster->nodes.items[offers->items[0].node];

        if (neighbours_check(search->neighbours, node) == REFUSAL_SPREAD)
            continue;
        offers_push(&search->trial->single_nodes, offers_pop(offers));
        if (!offers->len)
            park_destroy(strmap_remove(&search->parks, each.key));
        any = true;
    }
    return any;
}

/* Places up to `most` members on the offer's node. */
static uint32_t accept_offer(struct search *search, const struct offer *offer, uint32_t most)
{
    struct node *node = search->cluster->nodes.items[offer->node];
    const struct terms *terms = trial_terms(search->trial, search->part, node);
    enum refusal refusal = REFUSAL_NONE;
    const struct pod_shape *shape = search->part->role->shape;
    bool needs_devices =
        (shape->claims || node->stock.offerings.len) && shape_needs_devices(shape, node);
    uint32_t placed = 0;

    while (placed < MIN(most, rank_members(offer->rank)) &&
           !(refusal = neighbours_check(search->neighbours, node)) &&
           (needs_devices ? trial_has_devices(search->trial, search->part, node)
                          : trial_affords(search->trial, search->part, terms))) {
        trial_put(search->trial, search->part, node);
        placed++;
        /* Every node is then weighed anew. */
        if (search->appeal && appeal_note(search->appeal, &VEC_LAST(&search->trial->steps).booking))
            search->query.grades = 0;
    }
    if (refusal)
        search->part->rebuff = (struct rebuff){refusal, neighbours_culprit(search->neighbours)};
    if (!placed && refusal == REFUSAL_SPREAD)
        park(search, offer, node);
    if (placed && placed < most && search->query.grades) {
        offer_node(search, node);
        if (strmap_len(&search->parks) <= PARKS_WATCHED_MAX)
            unpark(search);
    }
    return placed;
}

static uint64_t affordable_grades(struct trial *trial, const struct part *part, uint64_t among)
{
    uint64_t grades = 0;

    for (size_t i = 0; i < part->demand->grades.len; i++) {
        if ((among & grade_bit(i)) && trial_affords(trial, part, part->demand->grades.items[i]))
            grades |= grade_bit(i);
    }
    return grades;
}

static uint32_t bundle_for(const struct search *search, uint32_t left)
{
    const struct part *part = search->part;
    const struct pod_shape *shape = part->role->shape;

    if (search->trial->packing == PACKING_FAIR || shape->ports.len || shape->anti_affinity.len ||
        shape->spread.len || (search->appeal && appeal_minds_neighbours(shape)))
        return 1;
    return MIN(left + part->followers, part->demand->bundle);
}

/* Whether members that were placed since it was made have spoilt it. It is then made again. */
static bool is_stale(struct search *search, const struct offer *offer)
{
    const struct node *node = search->cluster->nodes.items[offer->node];

    if (!search->appeal || appeal_penalty(search->appeal, node) <= offer->penalty)
        return false;
    offer_node(search, node);
    return true;
}

/* For fill(). `appeal` may be NULL. */
static uint32_t fill_by(struct trial *trial, struct part *part, uint32_t count,
                        const struct scope *scope, uint64_t *grades, bool equal,
                        struct appeal *appeal)
{
    struct cluster *cluster = trial->packer->catalogue.cluster;
    struct search search = {
        trial,
        cluster,
        part,
        scope,
        .eligibility = eligibility_get(cluster, part->role->shape),
        .neighbours = trial_neighbours(trial, part),
        .appeal = appeal,
    };
    uint32_t left = count;
    uint64_t allowed = 0;
    struct offer offer;

    while (left && (allowed = affordable_grades(trial, part, *grades))) {
        uint32_t bundle = bundle_for(&search, left);

        if (allowed != search.query.grades)
            search_start(&search, allowed, bundle);
        if (!next_offer(&search, &offer)) {
            if (!unpark(&search))
                break;
        } else if (rank_members(offer.rank) > bundle) {
            search_start(&search, allowed, bundle); /* the last few may fit a smaller hole */
        } else if (!is_stale(&search, &offer)) {
            left -= accept_offer(&search, &offer, left);
        }
        if (equal && left < count)
            *grades = VEC_LAST(&trial->steps).terms->grade;
    }
    search_stop(&search);
    return count - left;
}

static bool all_are_content(const struct trial *trial, size_t first)
{
    for (size_t i = first; i < trial->steps.len; i++) {
        const struct booking *booking = &trial->steps.items[i].booking;

        if (appeal_fixed_penalty(booking->shape, booking->node))
            return false;
    }
    return true;
}

/* Places as many of `count` members as it can on `*grades`, and returns how many. With `equal`,
 * the first member's grade becomes `*grades`. */
static uint32_t fill(struct trial *trial, struct part *part, uint32_t count,
                     const struct scope *scope, uint64_t *grades, bool equal)
{
    const struct cluster *cluster = trial->packer->catalogue.cluster;
    const struct pod_shape *shape = part->role->shape;
    bool heeds = appeal_matters(cluster, shape) && !trial->indifferent;
    size_t before = trial->steps.len;
    uint64_t allowed = *grades;

    /* Preferences cost a pass over the nodes, and packing alone often meets them. */
    if (!heeds || !appeal_minds_neighbours(shape)) {
        uint32_t placed = fill_by(trial, part, count, scope, grades, equal, NULL);

        if (!heeds || all_are_content(trial, before))
            return placed;
        trial_undo(trial, before);
        *grades = allowed;
    }

    struct appeal *appeal = appeal_create(cluster, shape);
    uint32_t placed = fill_by(trial, part, count, scope, grades, equal, appeal);

    trial->recounts += appeal_minds_neighbours(shape);
    appeal_destroy(appeal);
    return placed;
}

/* Like fill(), but places all or none. */
static bool fill_all(struct trial *trial, struct part *part, uint32_t count,
                     const struct scope *scope, uint64_t *grades, bool equal)
{
    size_t before = trial->steps.len;

    if (fill(trial, part, count, scope, grades, equal) == count)
        return true;
    trial_undo(trial, before);
    return false;
}

static bool fill_grades(struct trial *trial, struct part *part, uint32_t count,
                        const struct scope *scope, uint64_t grades)
{
    return fill_all(trial, part, count, scope, &grades, false);
}

static uint64_t grades_worth(const struct demand *demand, int64_t worth)
{
    uint64_t grades = 0;

    for (size_t i = 0; i < demand->grades.len; i++) {
        if (demand->grades.items[i]->worth == worth)
            grades |= grade_bit(i);
    }
    return grades;
}

/* The grades that are worth as much as grade `i`, or none if an earlier one is worth the same. */
static uint64_t worth_starting_at(const struct demand *demand, size_t i)
{
    int64_t worth = demand->grades.items[i]->worth;

    return i && demand->grades.items[i - 1]->worth == worth ? 0 : grades_worth(demand, worth);
}

static bool place_cheaply(struct trial *trial, struct part *part, uint32_t count,
                          const struct scope *scope)
{
    size_t before = trial->steps.len;

    for (size_t i = 0; count && i < part->demand->grades.len; i++) {
        uint64_t grades = worth_starting_at(part->demand, i);

        if (grades)
            count -= fill(trial, part, count, scope, &grades, false);
    }
    if (count)
        trial_undo(trial, before);
    return !count;
}

/* The terms of a member that is placed already, or NULL. */
static const struct terms *terms_so_far(const struct trial *trial, const struct part *part)
{
    for (size_t i = 0; i < part->role->seated_count; i++) {
        const struct terms *terms = trial_terms(trial, part, part->role->seated[i]);

        if (terms->grade)
            return terms;
    }

    /* Roles that ask for the same, such as a master and its workers, follow each other. */
    const struct step *last = trial->steps.len ? &VEC_LAST(&trial->steps) : NULL;

    return last && last->part->demand == part->demand ? last->terms : NULL;
}

/* Tries each grade but the one that has `failed`, then each worth whatever the product. */
static bool place_on_other_grade(struct trial *trial, struct part *part, uint32_t count,
                                 const struct scope *scope, uint64_t failed)
{
    const struct demand *demand = part->demand;

    for (size_t i = 0; i < MIN(demand->grades.len, GRADES_MAX); i++) {
        if (grade_bit(i) != failed && fill_grades(trial, part, count, scope, grade_bit(i)))
            return true;
    }
    for (size_t i = 0; i < demand->grades.len; i++) {
        uint64_t grades = worth_starting_at(demand, i);

        if ((grades & (grades - 1)) && fill_grades(trial, part, count, scope, grades))
            return true;
    }
    return false;
}

bool search_place(struct trial *trial, struct part *part, uint32_t count, const struct scope *scope)
{
    if (trial->thrifty)
        return place_cheaply(trial, part, count, scope);
    if (part->demand->grades.len <= 1 || trial->mixes_grades)
        return fill_grades(trial, part, count, scope, ALL_GRADES);

    const struct terms *so_far = terms_so_far(trial, part);
    size_t before = trial->steps.len;
    uint64_t chosen = ALL_GRADES;

    if (so_far) {
        return fill_grades(trial, part, count, scope, so_far->grade) ||
               fill_grades(trial, part, count, scope, grades_worth(part->demand, so_far->worth)) ||
               fill_grades(trial, part, count, scope, ALL_GRADES);
    }
    if (fill_all(trial, part, count, scope, &chosen, true))
        return true;

    /* Most gangs that get here fit nowhere, which one try shows. */
    if (chosen == ALL_GRADES || !fill_grades(trial, part, count, scope, ALL_GRADES))
        return false;
    trial_undo(trial, before);
    return place_on_other_grade(trial, part, count, scope, chosen) ||
           fill_grades(trial, part, count, scope, ALL_GRADES);
}
