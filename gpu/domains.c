/* domains.c - tries the tightest domain that has room first, so that larger ones stay free for
 * larger gangs. */
#include "gpu/domains.h"

#include "base/atom.h"
#include "base/key.h"
#include "base/text.h"
#include "cluster/appeal.h"
#include "cluster/fit.h"

#define SPLITS_MAX 64

/* Each domain that fails a role with affinity or spread costs a pass over all pods. After this many
 * the search turns to the roomiest domains, and after twice as many it gives up. */
#define RECOUNTS_MAX 16

/* A split of some nodes into domains is a map from each domain's path to its struct scope. */

/* A domain, and how many members of a role it has room for. */
struct choice {
    const struct scope *domain;
    int64_t room;
    size_t order;
    uint64_t penalty; /* of the nodes there that the role likes best */
};

struct choices {
    struct choice *items;
    size_t len;
    size_t cap;
};

static void scope_destroy(void *item)
{
    struct scope *scope = item;

    VEC_CLEAR(scope);
    free(scope);
}

static void split_destroy(void *split)
{
    strmap_clear(split, scope_destroy);
    free(split);
}

void topology_forget(struct topology *topology)
{
    strmap_clear(&topology->splits, split_destroy);
}

void topology_clear(struct topology *topology)
{
    topology_forget(topology);
    atoms_release(topology->levels.items, topology->levels.len);
    VEC_CLEAR(&topology->levels);
}

void topology_set_levels(struct topology *topology, const char *const *labels, size_t count)
{
    topology_clear(topology);
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&topology->levels, atom_get(labels[i]));
}

/* How many levels are wider than the label; 0 if it is no level. */
static size_t levels_above(const struct topology *topology, const char *label)
{
    for (size_t i = 0; i < topology->levels.len; i++) {
        if (text_equal(topology->levels.items[i], label))
            return i;
    }
    return 0;
}

/* Rack names may repeat between blocks, so a domain goes by its whole path. False if the node is
 * in no domain. */
static bool write_path(struct buffer *path, const struct topology *topology, const char *label,
                       const struct node *node)
{
    const char *value = labels_get(&node->spec.labels, label);
    size_t wider = levels_above(topology, label);

    buffer_truncate(path, 0);
    for (size_t i = 0; i < wider; i++)
        key_add_text(path, labels_get(&node->spec.labels, topology->levels.items[i]));
    key_add_text(path, value);
    return value != NULL;
}

static struct strmap *split_create(const struct topology *topology, const char *label,
                                   struct node *const *nodes, size_t count)
{
    struct strmap *split = xcalloc(1, sizeof(*split));
    struct buffer path = {0};

    for (size_t i = 0; i < count; i++) {
        if (!nodes[i] || !write_path(&path, topology, label, nodes[i]))
            continue;

        struct scope *domain = strmap_get(split, path.data);

        if (!domain) {
            domain = xcalloc(1, sizeof(*domain));
            strmap_put(split, path.data, domain);
        }
        VEC_PUSH(domain, nodes[i]);
    }
    buffer_clear(&path);
    return split;
}

static const struct strmap *cluster_split(struct topology *topology, const struct trial *trial,
                                          const char *label)
{
    const struct cluster *cluster = trial->packer->catalogue.cluster;
    struct strmap *split = strmap_get(&topology->splits, label);

    if (!split) {
        split = split_create(topology, label, cluster->nodes.items, cluster->nodes.len);
        strmap_put(&topology->splits, label, split);
    }
    return split;
}

/* Leaves out the GPU quota and the other pods' rules, so it may be too many. */
static int64_t room_for(const struct trial *trial, const struct part *part,
                        struct eligibility *eligibility, const struct scope *domain)
{
    int64_t room = 0;

    VEC_EACH (each, domain) {
        const struct node *node = *each;

        if (trial_terms(trial, part, node)->grade && !trial_avoids(trial, node) &&
            !eligibility_check(eligibility, node))
            room += resources_copies(&node->free, &part->role->shape->request, INT32_MAX);
    }
    return room;
}

static int compare_choices(const void *left, const void *right)
{
    const struct choice *a = left;
    const struct choice *b = right;

    if (a->penalty != b->penalty)
        return COMPARE(a->penalty, b->penalty);
    return a->room != b->room ? COMPARE(a->room, b->room) : COMPARE(a->order, b->order);
}

/* The domains with room for `least` members, the tightest first: the others stay for larger gangs.
 */
static struct choices list_choices(const struct trial *trial, const struct part *part,
                                   const struct strmap *split, int64_t least)
{
    struct eligibility *eligibility =
        eligibility_get(trial->packer->catalogue.cluster, part->role->shape);
    struct choices choices = {0};

    STRMAP_EACH (each, split) {
        struct choice choice = {each.value, room_for(trial, part, eligibility, each.value),
                                choices.len, 0};

        if (choice.room >= least)
            VEC_PUSH(&choices, choice);
    }
    VEC_SORT(&choices, compare_choices);
    return choices;
}

/* Puts replacements in the domains whose slices have lost members. False if one has no room. */
static bool repair_slices(const struct topology *topology, struct trial *trial, struct part *part,
                          const struct strmap *split)
{
    const struct plan_role *role = part->role;
    struct strmap *seated =
        split_create(topology, role->wishes.slice_topology, role->seated, role->seated_count);
    uint32_t size = role->wishes.slice_size;
    bool repaired = true;

    STRMAP_EACH (each, seated) {
        const struct scope *members = each.value;
        const struct scope *domain = strmap_get(split, each.key);
        uint32_t lost = MIN((size - members->len % size) % size, role->count - part->placed);

        if (lost && !(domain && search_place(trial, part, lost, domain)))
            repaired = false;
    }
    split_destroy(seated);
    return repaired;
}

/* Each slice goes within one domain of its label. The last may be short. */
static bool place_slices(struct topology *topology, struct trial *trial, struct part *part,
                         const struct scope *scope)
{
    const struct plan_role *role = part->role;
    const char *label = role->wishes.slice_topology;
    struct strmap *own = scope ? split_create(topology, label, scope->items, scope->len) : NULL;
    const struct strmap *split = own ? own : cluster_split(topology, trial, label);
    bool repaired = repair_slices(topology, trial, part, split);
    struct choices choices = repaired ? list_choices(trial, part, split, 1) : (struct choices){0};
    size_t start = trial->recounts;

    VEC_EACH (choice, &choices) {
        uint32_t size = 0;

        if (trial->recounts - start > 2 * (size_t)RECOUNTS_MAX)
            break;
        while ((size = MIN(role->wishes.slice_size, role->count - part->placed)) &&
               size <= choice->room && search_place(trial, part, size, choice->domain))
            choice->room -= size;
    }
    VEC_CLEAR(&choices);
    if (own)
        split_destroy(own);
    return repaired && part->placed == role->count;
}

static bool place_within(struct topology *topology, struct trial *trial, struct team *team,
                         const struct scope *scope)
{
    size_t before = trial->steps.len;

    for (struct part *part = team->parts; part < team->parts + team->len; part++) {
        bool sliced = part->role->wishes.slice_topology && !trial->anywhere;

        if (sliced ? !place_slices(topology, trial, part, scope)
                   : !search_place(trial, part, part->role->count, scope)) {
            team->failed = part;
            trial_undo(trial, before);
            return false;
        }
    }
    return true;
}

/* The domain in which members of the team, or of its group, already are; else NULL. */
static const struct scope *seated_domain(const struct topology *topology, const struct trial *trial,
                                         const struct team *team, const struct strmap *split,
                                         const char *label)
{
    const char *group = team->parts->role->wishes.topology_group;
    const struct scope *domain = NULL;
    struct buffer path = {0};

    for (size_t i = 0; i < trial->request->role_count; i++) {
        const struct plan_role *role = &trial->request->roles[i];
        bool belongs = role == team->parts->role || (group && role->wishes.topology_group == group);

        for (size_t j = 0; belongs && !domain && j < role->seated_count; j++) {
            if (write_path(&path, topology, label, role->seated[j]))
                domain = strmap_get(split, path.data);
        }
    }
    buffer_clear(&path);
    return domain;
}

/* For the roles after the first, each taken alone. */
static bool holds_each_role(const struct trial *trial, const struct team *team,
                            const struct scope *domain)
{
    for (const struct part *part = team->parts + 1; part < team->parts + team->len; part++) {
        struct eligibility *eligibility =
            eligibility_get(trial->packer->catalogue.cluster, part->role->shape);

        if (room_for(trial, part, eligibility, domain) < part->role->count)
            return false;
    }
    return true;
}

/* Sums the least penalties that the part's members could have in the domain. */
static uint64_t least_penalty(const struct trial *trial, const struct part *part,
                              const struct scope *domain)
{
    struct eligibility *eligibility =
        eligibility_get(trial->packer->catalogue.cluster, part->role->shape);
    struct choices nodes = {0};
    int64_t left = part->role->count;
    uint64_t sum = 0;

    VEC_EACH (node, domain)
        VEC_PUSH(
            &nodes,
            (struct choice){.room = room_for(trial, part, eligibility, &(struct scope){node, 1, 1}),
                            .penalty = appeal_fixed_penalty(part->role->shape, *node)});
    VEC_SORT(&nodes, compare_choices);
    VEC_EACH (node, &nodes) {
        sum += node->penalty * (uint64_t)MIN(node->room, left);
        left -= MIN(node->room, left);
    }
    VEC_CLEAR(&nodes);
    return sum;
}

static void put_preferred_first(const struct trial *trial, const struct part *part,
                                struct choices *choices)
{
    if (trial->indifferent || !appeal_matters(trial->packer->catalogue.cluster, part->role->shape))
        return;
    VEC_EACH (choice, choices)
        choice->penalty = least_penalty(trial, part, choice->domain);
    VEC_SORT(choices, compare_choices);
}

static bool place_in_one(struct topology *topology, struct trial *trial, struct team *team,
                         const char *label)
{
    const struct strmap *split = cluster_split(topology, trial, label);
    const struct scope *seated = seated_domain(topology, trial, team, split, label);

    if (seated)
        return place_within(topology, trial, team, seated);

    struct choices choices = list_choices(trial, team->parts, split, team->parts->role->count);
    size_t start = trial->recounts;
    size_t limit = RECOUNTS_MAX * team->len;
    bool placed = false;

    put_preferred_first(trial, team->parts, &choices);
    for (size_t i = 0; !placed && i < choices.len && trial->recounts - start < 2 * limit;) {
        struct choice next =
            trial->recounts - start < limit ? choices.items[i++] : VEC_POP(&choices);

        placed = holds_each_role(trial, team, next.domain) &&
                 place_within(topology, trial, team, next.domain);
    }
    VEC_CLEAR(&choices);
    return placed;
}

/* Tries the fewest domains that have room for the team's first role. */
static bool place_in_few(struct topology *topology, struct trial *trial, struct team *team,
                         const char *label)
{
    struct choices choices =
        list_choices(trial, team->parts, cluster_split(topology, trial, label), 1);
    int64_t missing = team->parts->role->count;
    struct scope scope = {0};

    while (missing > 0 && choices.len) {
        struct choice largest = VEC_POP(&choices);

        VEC_EACH (node, largest.domain)
            VEC_PUSH(&scope, *node);
        missing -= largest.room;
    }

    bool placed = missing <= 0 && place_within(topology, trial, team, &scope);

    VEC_CLEAR(&scope);
    VEC_CLEAR(&choices);
    return placed;
}

static bool place_preferring(struct topology *topology, struct trial *trial, struct team *team)
{
    if (place_in_one(topology, trial, team, team->preferred))
        return true;
    for (size_t i = levels_above(topology, team->preferred); i > 0; i--) {
        if (place_in_one(topology, trial, team, topology->levels.items[i - 1]))
            return true;
    }
    return place_in_few(topology, trial, team, team->preferred);
}

bool topology_place(struct topology *topology, struct trial *trial, struct team *team)
{
    if (strmap_len(&topology->splits) > SPLITS_MAX)
        topology_forget(topology);
    team->failed = team->parts;
    if (team->required)
        return place_in_one(topology, trial, team, team->required);
    return (team->preferred && place_preferring(topology, trial, team)) ||
           place_within(topology, trial, team, NULL);
}
