/* gang.c - chooses the order of the roles, and what to try when it fails. */
#include "gpu/gang.h"

#include "cluster/appeal.h"
#include "cluster/binder.h"
#include "cluster/fit.h"

#define REORDERS_MAX 4

/* Roles are compared with each other only in gangs of up to this many. */
#define PAIRED_PARTS_MAX 64

static int compare_parts(const void *left, const void *right)
{
    const struct part *a = left;
    const struct part *b = right;

    if (a->demand->units != b->demand->units)
        return COMPARE(b->demand->units, a->demand->units);
    if (a->demand->cpu != b->demand->cpu)
        return COMPARE(b->demand->cpu, a->demand->cpu);
    if (a->demand->memory != b->demand->memory)
        return COMPARE(b->demand->memory, a->demand->memory);
    if (a->role->count != b->role->count)
        return COMPARE(b->role->count, a->role->count);
    return COMPARE(a->first, b->first);
}

/* Keeps the order of the others. */
static void move_part(struct trial *trial, size_t from, size_t to)
{
    struct part part = trial->parts.items[from];

    VEC_REMOVE(&trial->parts, from);
    VEC_INSERT(&trial->parts, to, part);
}

/* The topology key of the first affinity term by which `part` wants to be near `other`, or NULL. */
static const char *draws_to(const struct trial *trial, const struct part *part,
                            const struct part *other)
{
    const struct pod_shape *shape = part->role->shape;

    VEC_EACH (term, &shape->affinity) {
        if (pod_term_matches(trial->packer->catalogue.cluster, term, shape->namespace,
                             other->role->shape->namespace, other->role->labels))
            return term->topology_key;
    }
    return NULL;
}

/* Whether the part can only be placed once one of the later parts has been. */
static bool waits_for_later(const struct trial *trial, size_t index)
{
    const struct part *part = &trial->parts.items[index];
    bool waits = false;

    for (size_t i = 0; i < trial->parts.len; i++) {
        if (!draws_to(trial, part, &trial->parts.items[i]))
            continue;
        if (i <= index)
            return false;
        waits = true;
    }
    return waits;
}

/* The largest members go first, except that a role follows the one that it wants to be near. */
static void order_parts(struct trial *trial)
{
    size_t count = trial->parts.len;

    VEC_SORT(&trial->parts, compare_parts);
    for (size_t i = 0; count <= PAIRED_PARTS_MAX && i + 1 < count; i++) {
        for (size_t turns = i; turns < count && waits_for_later(trial, i); turns++)
            move_part(trial, i, count - 1);
    }
}

static void count_followers(struct trial *trial)
{
    const struct part *next = NULL;

    for (size_t i = trial->parts.len; i > 0; i--) {
        struct part *part = &trial->parts.items[i - 1];

        part->best = 0;
        part->followers =
            next && next->demand == part->demand ? next->role->count + next->followers : 0;
        next = part;
    }
}

/* Brings the parts of each topology group together, after the first of them. */
static void gather_groups(struct trial *trial)
{
    for (size_t i = 0; i < trial->parts.len; i++) {
        const char *group = trial->parts.items[i].role->wishes.topology_group;

        for (size_t j = i + 1; group && j < trial->parts.len; j++) {
            if (trial->parts.items[j].role->wishes.topology_group == group)
                move_part(trial, j, ++i);
        }
    }
}

static struct team team_from(const struct trial *trial, size_t first)
{
    struct team team = {.parts = &trial->parts.items[first]};
    const char *group = team.parts->role->wishes.topology_group;

    do {
        const struct wishes *wishes = &team.parts[team.len++].role->wishes;

        if (!team.required && !trial->anywhere)
            team.required = wishes->required_topology;
        if (!team.preferred && !trial->anywhere)
            team.preferred = wishes->preferred_topology;
    } while (group && first + team.len < trial->parts.len &&
             team.parts[team.len].role->wishes.topology_group == group);
    return team;
}

/* Places the parts from `first` on. On failure it undoes the whole trial, and gives the part. */
static const struct part *place_from(struct topology *topology, struct trial *trial, size_t first)
{
    for (size_t i = first; i < trial->parts.len;) {
        struct team team = team_from(trial, i);

        if (!topology_place(topology, trial, &team)) {
            trial_undo(trial, 0);
            return team.failed;
        }
        i += team.len;
    }
    return NULL;
}

static const struct part *place_in_order(struct topology *topology, struct trial *trial)
{
    gather_groups(trial);
    count_followers(trial);
    return place_from(topology, trial, 0);
}

/* Members with affinity for each other stay in the domain of the first, which may be too small.
 * This tries every domain for them, and places the other roles after. */
static bool place_by_affinity(struct topology *topology, struct trial *trial)
{
    struct team team = {.parts = trial->parts.items};

    for (size_t i = 0; trial->parts.len <= PAIRED_PARTS_MAX && i < trial->parts.len; i++) {
        const struct part *part = &trial->parts.items[i];
        const char *label = NULL;

        for (const struct part *other = team.parts; !label && other < team.parts + trial->parts.len;
             other++) {
            label = draws_to(trial, part, other);
            label = label ? label : draws_to(trial, other, part);
        }
        if (!label)
            continue;
        if (part->role->wishes.required_topology && !trial->anywhere)
            return false;
        team.required = team.required ? team.required : label;
        move_part(trial, i, team.len++);
    }
    count_followers(trial);
    if (!team.len || !topology_place(topology, trial, &team))
        return false;
    return !place_from(topology, trial, team.len);
}

/* The last try: each role leaves as much room on every node as it can. */
static bool place_evenly(struct topology *topology, struct trial *trial)
{
    enum packing packing = trial->packing;
    bool mixes_grades = trial->mixes_grades;

    trial->packing = PACKING_FAIR;
    trial->mixes_grades = true;

    bool placed = !place_in_order(topology, trial);

    trial->packing = packing;
    trial->mixes_grades = mixes_grades;
    return placed;
}

static bool any_affinity(const struct trial *trial)
{
    VEC_EACH (part, &trial->parts) {
        if (part->role->shape->affinity.len)
            return true;
    }
    return false;
}

static bool place_in_any_order(struct topology *topology, struct trial *trial,
                               struct shortfall *shortfall)
{
    bool attracts = any_affinity(trial);

    order_parts(trial);
    for (size_t tries = 0; tries < MIN(trial->parts.len, REORDERS_MAX); tries++) {
        const struct part *failed = place_in_order(topology, trial);

        if (!failed)
            return true;

        /* A role that fails with the cluster to itself fails in any order. */
        bool alone = failed == trial->parts.items;

        if (!tries || (alone && !failed->role->shape->affinity.len))
            *shortfall = (struct shortfall){failed->role, failed->best, failed->rebuff};
        if (alone && !attracts)
            return false;
        if (alone)
            break;
        move_part(trial, (size_t)(failed - trial->parts.items), 0);
    }
    order_parts(trial);
    if (attracts && place_by_affinity(topology, trial))
        return true;
    order_parts(trial);
    return place_evenly(topology, trial);
}

static bool has_own_domain(const struct trial *trial, const struct team *team)
{
    for (size_t i = 0; i < team->len; i++) {
        if (team->parts[i].role->wishes.required_topology)
            return !trial->anywhere;
    }
    return false;
}

/* Members that share a claim stay within reach of the volume that the first of them gets, which may
 * be too few nodes. This tries every domain for them, and places the other roles after. */
static bool place_by_claims(struct topology *topology, struct trial *trial)
{
    const struct storage *storage = &trial->packer->catalogue.cluster->storage;
    struct team team = {.parts = trial->parts.items};
    struct reach_keys keys = {0};
    struct shortfall ignored;

    for (size_t i = 0; i < trial->parts.len; i++) {
        if (binder_list_keys(storage, trial->parts.items[i].role->shape, &keys))
            move_part(trial, i, team.len++);
    }
    if (!team.len)
        return false;
    count_followers(trial);
    for (size_t i = 0; i < keys.len && !has_own_domain(trial, &team); i++) {
        team.required = keys.items[i];
        if (topology_place(topology, trial, &team) && !place_from(topology, trial, team.len))
            return true;
    }
    trial_set_hopeful(trial, true);

    bool placed = place_in_any_order(topology, trial, &ignored);

    trial_set_hopeful(trial, false);
    return placed;
}

static bool any_preference(const struct trial *trial)
{
    VEC_EACH (part, &trial->parts) {
        if (appeal_matters(trial->packer->catalogue.cluster, part->role->shape))
            return true;
    }
    return false;
}

/* One member that takes the node it likes can leave too little for the others. */
static bool place_without_preferences(struct topology *topology, struct trial *trial,
                                      struct shortfall *shortfall)
{
    if (!any_preference(trial))
        return false;
    trial->indifferent = true;

    bool placed =
        place_in_any_order(topology, trial, shortfall) || place_by_claims(topology, trial);

    trial->indifferent = false;
    return placed;
}

bool gang_place(struct topology *topology, struct trial *trial, struct shortfall *shortfall)
{
    return place_in_any_order(topology, trial, shortfall) || place_by_claims(topology, trial) ||
           place_without_preferences(topology, trial, shortfall);
}
