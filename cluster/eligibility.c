/* eligibility.c - remembers what node rules say about nodes. Thousands of gangs share a few sets
 * of rules, and nodes seldom change. */
#include "cluster/devices/holder.h"
#include "cluster/fit.h"

struct eligibility {
    const struct cluster *cluster;
    const struct pod_shape *shape;
    VEC(uint8_t) answers; /* by node index: the refusal plus 1, or 0 if not known */
};

struct eligibility *eligibility_get(struct cluster *cluster, const struct pod_shape *shape)
{
    struct eligibility *eligibility = strmap_get(&cluster->eligibility, shape->rules_key);

    if (!eligibility) {
        eligibility = xcalloc(1, sizeof(*eligibility));
        eligibility->shape = shape_hold(shape);
        eligibility->cluster = cluster;
        strmap_put(&cluster->eligibility, shape->rules_key, eligibility);
    }
    return eligibility;
}

static enum refusal work_out(const struct eligibility *eligibility, const struct node *node)
{
    const struct pod_shape *shape = eligibility->shape;
    enum refusal refusal = node_rules_check(&shape->rules, &node->spec);

    if (!refusal && shape->claims && claim_beyond_node(eligibility->cluster, shape, node))
        return REFUSAL_NO_DEVICE;
    return refusal;
}

enum refusal eligibility_check(struct eligibility *eligibility, const struct node *node)
{
    if (!node->present)
        return REFUSAL_GONE;
    while (eligibility->answers.len <= node->index)
        VEC_PUSH(&eligibility->answers, 0);

    uint8_t *answer = &eligibility->answers.items[node->index];

    if (!*answer)
        *answer = (uint8_t)(work_out(eligibility, node) + 1);
    return (enum refusal)(*answer - 1);
}

void eligibility_forget_node(struct cluster *cluster, const struct node *node)
{
    STRMAP_EACH (each, &cluster->eligibility) {
        struct eligibility *eligibility = each.value;

        if (node->index < eligibility->answers.len)
            eligibility->answers.items[node->index] = 0;
    }
}

void eligibility_trim(struct cluster *cluster, size_t most)
{
    STRMAP_EACH (oldest, &cluster->eligibility) {
        if (strmap_len(&cluster->eligibility) <= most)
            return;

        struct eligibility *eligibility = strmap_remove(&cluster->eligibility, oldest.key);

        shape_release(eligibility->shape);
        VEC_CLEAR(&eligibility->answers);
        free(eligibility);
    }
}
