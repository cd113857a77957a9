/* sample.c - picks the sample's nodes in rotation, with no randomness, so equal inputs give equal
 * samples. */
#include "sched/rehearsal/sample.h"

/* With up to this many running gangs for each node of a sample, none is taken. */
#define FEW_GANGS_PER_NODE 10

/* A role's nodes are as many again for each so many members. */
#define MEMBERS_PER_SAMPLE 32

#define TIER_ELASTIC INT32_MIN

/* Above TIER_ELASTIC. Gangs of a lower tier are evicted first. */
static int64_t tier_of(const struct gang *gang)
{
    return (int64_t)gang->terms.priority + 1 + (gang->terms.last_victim ? INT64_C(1) << 32 : 0);
}

void sample_index(struct sched *sched, struct gang *gang)
{
    list_remove(&gang->links.timed);
    list_remove(&gang->links.movable);
    waitlist_leave(&gang->links.tier);
    if (!gang_is_admitted(gang))
        return;
    if (gang->terms.runtime > 0)
        list_append(&sched->lists.timed, &gang->links.timed);
    if (gang->terms.movable)
        list_append(&sched->lists.movable, &gang->links.movable);
    waitlist_park(&sched->lists.tiers, gang->elastic ? TIER_ELASTIC : tier_of(gang),
                  &gang->links.tier);
}

static void add(const struct sched *sched, struct sample *sample, struct gang *gang)
{
    if (gang && gang->links.sampled_in != sched->samples && gang_is_admitted(gang)) {
        gang->links.sampled_in = sched->samples;
        VEC_PUSH(sample, gang);
    }
}

static size_t nodes_for(const struct sched *sched, const struct plan_role *role)
{
    return role->count ? sched->options.sample_nodes * (1 + role->count / MEMBERS_PER_SAMPLE) : 0;
}

static void add_tenants(struct sched *sched, const struct plan_role *role, struct sample *sample)
{
    const struct cluster *cluster = sched->cluster;
    const struct screen screen = planner_screen(sched->planner, role);
    size_t left = nodes_for(sched, role);

    /* Each reservation moves the start on, so that every node has its turn. */
    uint64_t start = sched->reserving.made * sched->options.sample_nodes;

    for (size_t i = 0; left && i < cluster->nodes.len; i++) {
        const struct node *node = cluster->nodes.items[(start + i) % cluster->nodes.len];

        if (!node || resources_first_short(&node->spec.allocatable, &role->shape->request) ||
            screen_refusal(&screen, node))
            continue;
        left--;
        SEATS_EACH (seat, node)
            add(sched, sample, seat->gang);
    }
}

bool sample_nodes(struct sched *sched, const struct ask *ask, struct sample *sample)
{
    size_t nodes = 0;

    VEC_EACH (role, &ask->roles)
        nodes += nodes_for(sched, role);
    if (sched->lists.occupants.len <= FEW_GANGS_PER_NODE * sched->options.sample_nodes ||
        nodes > sched->cluster->present / 2)
        return false;
    sched->samples++;
    VEC_EACH (role, &ask->roles)
        add_tenants(sched, role, sample);
    return true;
}

void sample_add_timed(const struct sched *sched, struct sample *sample)
{
    LIST_EACH (gang, &sched->lists.timed, struct gang, links.timed)
        add(sched, sample, gang);
}

bool sample_add_cheaper(const struct sched *sched, const struct gang *victim, struct sample *sample)
{
    size_t before = sample->len;

    VEC_EACH (tier, &sched->lists.tiers.steps) {
        if ((*tier)->threshold >= (victim ? tier_of(victim) : TIER_ELASTIC + 1))
            break;
        VEC_EACH (entry, &(*tier)->entries)
            add(sched, sample, CONTAINER_OF(*entry, struct gang, links.tier));
    }
    return sample->len > before;
}

void sample_all(const struct sched *sched, struct sample *sample)
{
    sample->len = 0;
    LIST_EACH (gang, &sched->lists.occupants, struct gang, links.occupant) {
        if (gang_is_admitted(gang))
            VEC_PUSH(sample, gang);
    }
}
