/* survey.c - one pass over the nodes, which tells a shortage from fragmentation and from a pod that
 * can never fit. */
#include "queue/survey.h"

#include <inttypes.h>

#include "base/text.h"
#include "cluster/devices/holder.h"
#include "cluster/fit.h"
#include "cluster/mounts.h"

inline int64_t node_free(const struct node *node, uint32_t id, bool unreserved)
{
    int64_t amount = resources_get(&node->free, id);

    if (!unreserved && node->reserved.len)
        amount += resources_get(&node->reserved, id);
    return MAX(amount, 0);
}

int64_t node_copies(const struct node *node, const struct resources *request, bool unreserved)
{
    int64_t copies = COPIES_MAX;

    /* From the back, since GPUs are what a node most often lacks. */
    for (size_t i = request->len; i-- > 0;) {
        const struct resource *entry = &request->items[i];

        if (entry->amount <= 0)
            continue;

        int64_t amount = node_free(node, entry->id, unreserved);

        if (amount < entry->amount)
            return 0;
        if (amount < (quantity)entry->amount * copies)
            copies = amount / entry->amount;
    }
    return copies;
}

static void count_supplies(struct survey *survey, const struct node *node)
{
    VEC_EACH (supply, &survey->supplies) {
        int64_t amount = node_free(node, supply->id, false);

        supply->free = MIN(supply->free + amount, AMOUNT_MAX);
        supply->most_free = MAX(supply->most_free, amount);
        supply->short_on += amount < supply->asked;
    }
}

/* For a node that the role's rules allow. */
static enum refusal count_room(struct survey *survey, const struct node *node,
                               const struct resources *request)
{
    int64_t ever = resources_copies(&node->spec.allocatable, request, COPIES_MAX);

    if (!ever) {
        VEC_EACH (supply, &survey->supplies)
            supply->largest =
                MAX(supply->largest, resources_get(&node->spec.allocatable, supply->id));
        return REFUSAL_TOO_SMALL;
    }

    int64_t now = node_copies(node, request, false);

    count_supplies(survey, node);
    survey->copies.ever += ever;
    survey->copies.now += now;
    if (!now)
        return REFUSAL_FULL;
    survey->copies.unreserved += node->reserved.len ? node_copies(node, request, true) : now;
    bitset_add(&survey->with_room, node->index);
    return REFUSAL_NONE;
}

void survey_take(struct survey *survey, struct planner *planner, const struct cluster *cluster,
                 const struct plan_role *role, bool neighbours)
{
    const struct pod_shape *shape = role->shape;
    struct neighbours *others = neighbours ? neighbours_create(cluster, shape, role->labels) : NULL;
    const struct screen screen = planner_screen(planner, role);

    *survey = (struct survey){.copies.pooled = COPIES_MAX};
    VEC_EACH (entry, &shape->request) {
        if (entry->amount > 0)
            VEC_PUSH(&survey->supplies, (struct supply){.id = entry->id, .asked = entry->amount});
    }
    VEC_EACH (each, &cluster->nodes) {
        const struct node *node = *each;

        if (!node || !node->present)
            continue;

        enum refusal refusal = screen_refusal(&screen, node);

        if (refusal == REFUSAL_TAINT && !survey->taint)
            survey->taint = node_rules_untolerated(&shape->rules, &node->spec);
        if (!refusal) {
            bitset_add(&survey->allowed, node->index);
            refusal = count_room(survey, node, &shape->request);
        }
        if (refusal == REFUSAL_VOLUME && neighbours)
            survey->culprits[refusal].claim = mounts_out_of_reach(&cluster->storage, shape, node);
        if (!refusal && (refusal = neighbours_check(others, node)))
            survey->culprits[refusal] = neighbours_culprit(others);
        if (refusal == REFUSAL_NO_DEVICE && neighbours)
            survey->culprits[refusal].claim = claim_beyond_node(cluster, shape, node);
        if (!refusal && neighbours &&
            !holder_try((struct cluster *)cluster, shape, *each,
                        &survey->culprits[REFUSAL_DEVICES_TAKEN].claim, NULL, NULL))
            refusal = REFUSAL_DEVICES_TAKEN;
        survey->nodes[refusal]++;
    }
    VEC_EACH (supply, &survey->supplies)
        survey->copies.pooled = MIN(survey->copies.pooled, supply->free / supply->asked);
    neighbours_destroy(others);
}

void survey_clear(struct survey *survey)
{
    VEC_CLEAR(&survey->supplies);
    bitset_clear(&survey->allowed);
    bitset_clear(&survey->with_room);
}

enum reason copies_reason(const struct copies *copies, int64_t wanted)
{
    if (copies->ever < wanted)
        return REASON_NEVER_FITS;
    return copies->pooled < wanted ? REASON_SHORTAGE : REASON_FRAGMENTED;
}

static void put_amount(struct buffer *out, uint32_t id, int64_t amount)
{
    resource_format(out, id, amount);
    buffer_printf(out, " %s", resource_name(id));
}

static void describe_never(struct buffer *out, const struct survey *survey)
{
    if (survey->copies.ever) {
        buffer_printf(out, "only %" PRId64 " could ever fit, even with the nodes empty.",
                      survey->copies.ever);
        return;
    }
    buffer_puts(out, "no node can ever fit one");
    VEC_EACH (supply, &survey->supplies) {
        if (survey->nodes[REFUSAL_TOO_SMALL] && supply->largest < supply->asked) {
            buffer_puts(out, ": the largest has ");
            put_amount(out, supply->id, supply->largest);
            break;
        }
    }
    buffer_puts(out, ".");
}

static void describe_shortage(struct buffer *out, const struct survey *survey, int64_t wanted)
{
    const struct supply *scarcest = survey->supplies.items;

    /* On a tie the later wins, which favours GPUs over cpu. */
    VEC_EACH (supply, &survey->supplies) {
        if (supply->free / supply->asked <= scarcest->free / scarcest->asked)
            scarcest = supply;
    }
    buffer_printf(out, "there is room for %" PRId64 ": a shortage of %s, with ", survey->copies.now,
                  resource_name(scarcest->id));
    resource_format(out, scarcest->id, scarcest->free);
    buffer_puts(out, " free and ");
    resource_format(out, scarcest->id,
                    (int64_t)MIN((quantity)scarcest->asked * wanted, AMOUNT_MAX));
    buffer_puts(out, " needed.");
}

static void describe_fragmentation(struct buffer *out, const struct survey *survey)
{
    const struct supply *worst = survey->supplies.items;

    VEC_EACH (supply, &survey->supplies) {
        if (supply->short_on >= worst->short_on)
            worst = supply;
    }
    buffer_printf(out,
                  "there is room for %" PRId64 " because of fragmentation: ", survey->copies.now);
    if (!survey->copies.now && worst->most_free >= worst->asked) {
        buffer_puts(out, "each resource is free on some node, but none has them all.");
        return;
    }
    put_amount(out, worst->id, worst->free);
    buffer_puts(out, " free in all, and at most ");
    resource_format(out, worst->id, worst->most_free);
    buffer_puts(out, " on one node.");
}

void survey_describe(struct buffer *out, const struct survey *survey, int64_t wanted)
{
    enum reason reason = copies_reason(&survey->copies, wanted);

    if (reason == REASON_NEVER_FITS)
        describe_never(out, survey);
    else if (reason == REASON_SHORTAGE)
        describe_shortage(out, survey, wanted);
    else
        describe_fragmentation(out, survey);
}

void refusal_describe(struct buffer *out, enum refusal refusal, struct culprit culprit)
{
    buffer_puts(out, refusal == REFUSAL_NONE ? "with room" : refusal_phrase(refusal));
    if (culprit.claim)
        buffer_printf(out, " (%s)", culprit.claim);
    if (culprit.port)
        buffer_printf(out, " (%" PRId32 ")", culprit.port);
}

void survey_describe_nodes(struct buffer *out, const struct survey *survey)
{
    const char *separator = ":";
    size_t total = 0;

    for (size_t i = 0; i < REFUSAL_COUNT; i++)
        total += survey->nodes[i];
    if (!total) {
        buffer_puts(out, " The cluster has no nodes.");
        return;
    }
    buffer_printf(out, " Of %zu node%s", total, text_plural((int64_t)total));
    for (size_t i = 0; i < REFUSAL_COUNT; i++) {
        if (!survey->nodes[i])
            continue;
        buffer_printf(out, "%s %zu ", separator, survey->nodes[i]);
        refusal_describe(out, (enum refusal)i, survey->culprits[i]);
        if (i == REFUSAL_TAINT && survey->taint)
            buffer_printf(out, " (%s)", survey->taint->key);
        separator = ",";
    }
    buffer_puts(out, ".");
}
