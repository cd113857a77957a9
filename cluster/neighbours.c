/* neighbours.c - the filters that depend on other pods. A domain is the set of nodes that share a
 * value of some label, and each rule comes down to a count of pods for each domain. */
#include "cluster/fit.h"

#include "base/text.h"
#include "cluster/domain_counts.h"
#include "cluster/mounts.h"

struct spread_counts {
    struct domain_counts domains; /* has every domain that the rule considers, even if empty */
    size_t smallest;
    size_t at_smallest; /* how many domains have that count; 0 if it must be found again */
};

struct neighbours {
    const struct cluster *cluster;
    const struct pod_shape *shape;
    const struct labels *labels;

    VEC(struct domain_counts) wanted; /* for each affinity term: pods that match all the terms */
    VEC(struct domain_counts)
    banned; /* for each topology key: anti-affinity, in either direction */
    VEC(struct spread_counts) spread; /* for each spread rule */
    struct mounts *mounts;            /* may be NULL */
    struct culprit culprit;
    bool any_wanted;
    bool wants_itself;
};

static bool term_covers(const struct cluster *cluster, const struct pod_term *term,
                        const char *own_namespace, const char *namespace)
{
    if (!term->namespaces.len && !term->has_namespace_selector)
        return text_equal(own_namespace, namespace);
    VEC_EACH (listed, &term->namespaces) {
        if (text_equal(*listed, namespace))
            return true;
    }

    const struct labels *labels = strmap_get(&cluster->namespaces, namespace);

    return term->has_namespace_selector &&
           selector_matches(&term->namespace_selector, labels ? labels : &no_labels);
}

bool pod_term_matches(const struct cluster *cluster, const struct pod_term *term,
                      const char *own_namespace, const char *namespace, const struct labels *labels)
{
    return term_covers(cluster, term, own_namespace, namespace) &&
           selector_matches(&term->pods, labels ? labels : &no_labels);
}

static bool is_wanted(const struct neighbours *view, const char *namespace,
                      const struct labels *labels)
{
    VEC_EACH (term, &view->shape->affinity) {
        if (!pod_term_matches(view->cluster, term, view->shape->namespace, namespace, labels))
            return false;
    }
    return true;
}

static void ban(struct neighbours *view, const char *topology_key, const struct node *node)
{
    VEC_EACH (domains, &view->banned) {
        if (domains->topology_key == topology_key) {
            domain_add(domains, node, 1);
            return;
        }
    }
    VEC_PUSH(&view->banned, (struct domain_counts){.topology_key = topology_key});
    domain_add(&VEC_LAST(&view->banned), node, 1);
}

static bool has_spread_keys(const struct pod_shape *shape, const struct node *node)
{
    VEC_EACH (rule, &shape->spread) {
        if (!labels_get(&node->spec.labels, rule->topology_key))
            return false;
    }
    return true;
}

static bool spread_considers(const struct pod_shape *shape, const struct spread_rule *rule,
                             const struct node *node)
{
    return has_spread_keys(shape, node) &&
           (rule->ignores_node_affinity || node_rules_select(&shape->rules, &node->spec)) &&
           (!rule->honours_taints || !node_rules_untolerated(&shape->rules, &node->spec));
}

static void note_spread(struct neighbours *view, const struct booking *booking)
{
    if (booking->leaving || !booking->labels || booking->shape->namespace != view->shape->namespace)
        return;
    for (size_t i = 0; i < view->spread.len; i++) {
        const struct spread_rule *rule = &view->shape->spread.items[i];
        struct spread_counts *spread = &view->spread.items[i];

        /* kube-scheduler counts no pod for an empty selector. */
        if (!rule->pods.len || !selector_matches(&rule->pods, booking->labels) ||
            !spread_considers(view->shape, rule, booking->node))
            continue;
        if (spread->at_smallest &&
            domain_count(&spread->domains, booking->node) == spread->smallest)
            spread->at_smallest--;
        domain_add(&spread->domains, booking->node, 1);
    }
}

/* What this pod's own rules make of the booking. */
static void note_own_rules(struct neighbours *view, const struct booking *booking)
{
    const char *namespace = booking->shape->namespace;

    /* A reserved pod may never come, so it counts for anti-affinity but cannot satisfy affinity. */
    if (view->wanted.len && !booking->reservation && is_wanted(view, namespace, booking->labels)) {
        VEC_EACH (domains, &view->wanted)
            view->any_wanted |= domain_add(domains, booking->node, 1);
    }
    VEC_EACH (term, &view->shape->anti_affinity) {
        if (pod_term_matches(view->cluster, term, view->shape->namespace, namespace,
                             booking->labels))
            ban(view, term->topology_key, booking->node);
    }
    note_spread(view, booking);
}

static bool repels(const struct neighbours *view, const struct pod_shape *other,
                   const struct pod_term *term)
{
    return pod_term_matches(view->cluster, term, other->namespace, view->shape->namespace,
                            view->labels);
}

static void note_repellers(struct neighbours *view, const struct list *bookings)
{
    const struct pod_shape *other = LIST_ITEM(bookings->first, struct booking, on_repeller)->shape;

    VEC_EACH (term, &other->anti_affinity) {
        if (!repels(view, other, term))
            continue;
        LIST_EACH (booking, bookings, struct booking, on_repeller)
            ban(view, term->topology_key, booking->node);
    }
}

static void count_node(struct neighbours *view, const struct node *node)
{
    for (size_t i = 0; i < view->spread.len; i++) {
        if (spread_considers(view->shape, &view->shape->spread.items[i], node))
            domain_add(&view->spread.items[i].domains, node, 0);
    }
    VEC_EACH (booking, &node->bookings)
        note_own_rules(view, *booking);
}

struct neighbours *neighbours_create(const struct cluster *cluster, const struct pod_shape *shape,
                                     const struct labels *labels)
{
    struct neighbours view = {cluster, shape, labels ? labels : &no_labels, .any_wanted = false};

    VEC_EACH (term, &shape->affinity)
        VEC_PUSH(&view.wanted, (struct domain_counts){.topology_key = term->topology_key});
    VEC_EACH (rule, &shape->spread)
        VEC_ADD(&view.spread)->domains.topology_key = rule->topology_key;
    view.wants_itself = is_wanted(&view, shape->namespace, labels);

    STRMAP_EACH (each, &cluster->repellers)
        note_repellers(&view, each.value);
    if (shape->mounts.len)
        view.mounts = mounts_create(cluster, shape);
    if (!view.banned.len && !view.mounts && !shape_minds_neighbours(shape))
        return NULL;
    if (shape->affinity.len || shape->anti_affinity.len || shape->spread.len) {
        VEC_EACH (node, &cluster->nodes) {
            if (*node && (*node)->present)
                count_node(&view, *node);
        }
    }
    return xmemdup(&view, sizeof(view));
}

void neighbours_note(struct neighbours *neighbours, const struct booking *booking)
{
    if (!neighbours)
        return;
    note_own_rules(neighbours, booking);
    mounts_note(neighbours->mounts, booking);
    VEC_EACH (term, &booking->shape->anti_affinity) {
        if (repels(neighbours, booking->shape, term))
            ban(neighbours, term->topology_key, booking->node);
    }
}

static int32_t port_taken(const struct pod_shape *shape, const struct node *node)
{
    int32_t port = 0;

    for (size_t i = 0; shape->ports.len && !port && i < node->bookings.len; i++)
        port = shapes_clash_on_port(shape, node->bookings.items[i]->shape);
    return port;
}

static bool meets_affinity(const struct neighbours *view, const struct node *node)
{
    /* The first of a group of pods that want each other may go anywhere. */
    bool is_first = !view->any_wanted && view->wants_itself;

    VEC_EACH (domains, &view->wanted) {
        if (!domain_of(domains, node) || (!is_first && !domain_count(domains, node)))
            return false;
    }
    return true;
}

static size_t smallest_count(struct spread_counts *spread, const struct spread_rule *rule)
{
    if ((int64_t)strmap_len(&spread->domains.counts) < rule->min_domains)
        return 0;
    if (spread->at_smallest)
        return spread->smallest;
    spread->smallest = 0;
    STRMAP_EACH (domain, &spread->domains.counts) {
        size_t count = (uintptr_t)domain.value;

        if (!spread->at_smallest || count < spread->smallest) {
            spread->smallest = count;
            spread->at_smallest = 0;
        }
        spread->at_smallest += count == spread->smallest;
    }
    return spread->smallest;
}

static bool keeps_spread(struct neighbours *view, const struct node *node)
{
    for (size_t i = 0; i < view->spread.len; i++) {
        const struct spread_rule *rule = &view->shape->spread.items[i];
        struct spread_counts *spread = &view->spread.items[i];
        size_t after =
            domain_count(&spread->domains, node) + selector_matches(&rule->pods, view->labels);

        if (!domain_of(&spread->domains, node) ||
            after > smallest_count(spread, rule) + (size_t)rule->max_skew)
            return false;
    }
    return true;
}

enum refusal neighbours_check(struct neighbours *neighbours, const struct node *node)
{
    if (!neighbours)
        return REFUSAL_NONE;
    neighbours->culprit = (struct culprit){.port = port_taken(neighbours->shape, node)};
    if (neighbours->culprit.port)
        return REFUSAL_PORT;
    if (!meets_affinity(neighbours, node))
        return REFUSAL_AFFINITY;
    VEC_EACH (domains, &neighbours->banned) {
        if (domain_count(domains, node))
            return REFUSAL_ANTI_AFFINITY;
    }

    /* Spread comes last, as it is the only one that more members can lift. */
    enum refusal refusal = mounts_check(neighbours->mounts, node, &neighbours->culprit.claim);

    return refusal || keeps_spread(neighbours, node) ? refusal : REFUSAL_SPREAD;
}

struct culprit neighbours_culprit(const struct neighbours *neighbours)
{
    return neighbours ? neighbours->culprit : (struct culprit){0};
}

void neighbours_hope_for_reach(struct neighbours *neighbours)
{
    if (neighbours)
        mounts_hope_for_reach(neighbours->mounts);
}

void neighbours_destroy(struct neighbours *neighbours)
{
    if (!neighbours)
        return;
    VEC_EACH (domains, &neighbours->wanted)
        strmap_clear(&domains->counts, NULL);
    VEC_EACH (domains, &neighbours->banned)
        strmap_clear(&domains->counts, NULL);
    VEC_EACH (spread, &neighbours->spread)
        strmap_clear(&spread->domains.counts, NULL);
    mounts_destroy(neighbours->mounts);
    VEC_CLEAR(&neighbours->wanted);
    VEC_CLEAR(&neighbours->banned);
    VEC_CLEAR(&neighbours->spread);
    free(neighbours);
}
