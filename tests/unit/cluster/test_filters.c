/* kube-scheduler's filters, as the ledger mirrors them. */
#include "base/atom.h"
#include "cluster/fit.h"
#include "tests/unit/check.h"

static const struct selector_case {
    const char *name;
    const char *label; /* the value of "size", or NULL for none */
    const char *op;
    const char *value;
    bool matches;
} selector_cases[] = {
    {"In needs the label", NULL, "In", "8", false},
    {"In", "8", "In", "8", true},
    {"NotIn passes without the label", NULL, "NotIn", "8", true},
    {"NotIn", "8", "NotIn", "8", false},
    {"Exists with an empty value", "", "Exists", NULL, true},
    {"DoesNotExist", "8", "DoesNotExist", NULL, false},
    {"Gt compares numbers, not text", "10", "Gt", "9", true},
    {"Gt is strict", "9", "Gt", "9", false},
    {"Lt", "-1", "Lt", "0", true},
    {"Lt fails on other text", "1a", "Lt", "9", false},
};

static void test_selector(void **state)
{
    const struct selector_case *row = *state;
    struct labels labels = {0};
    struct selector selector = {0};
    enum selector_op op = SELECT_IN;

    labels_set(&labels, "zone", "a");
    if (row->label)
        labels_set(&labels, "size", row->label);
    assert_true(selector_op_parse(row->op, &op));
    selector_require(&selector, "size", op, &row->value, row->value != NULL);
    assert_int_equal(selector_matches(&selector, &labels), row->matches);
    selector_clear(&selector);
    labels_clear(&labels);
}

static const struct taint_case {
    const char *name;
    enum taint_effect effect; /* of the taint gpu=yes */
    struct toleration toleration;
    enum refusal refusal;
} taint_cases[] = {
    {"equal", TAINT_NO_SCHEDULE, {"gpu", "yes", false, TAINT_NO_SCHEDULE}, REFUSAL_NONE},
    {"another value", TAINT_NO_SCHEDULE, {"gpu", "no", false, TAINT_ANY}, REFUSAL_TAINT},
    {"another effect", TAINT_NO_EXECUTE, {"gpu", NULL, true, TAINT_NO_SCHEDULE}, REFUSAL_TAINT},
    {"any key", TAINT_NO_EXECUTE, {NULL, NULL, true, TAINT_ANY}, REFUSAL_NONE},
    {"a preference", TAINT_PREFER_NO_SCHEDULE, {"other", NULL, true, TAINT_ANY}, REFUSAL_NONE},
};

static void test_taint(void **state)
{
    const struct taint_case *row = *state;
    struct node_spec node = {.name = atom_get("node")};
    struct node_rules rules = {0};
    struct toleration toleration = row->toleration;

    toleration.key = atom_get(toleration.key);
    toleration.value = atom_get(toleration.value);
    VEC_PUSH(&rules.tolerations, toleration);
    VEC_PUSH(&node.taints, (struct taint){atom_get("gpu"), atom_get("yes"), row->effect});
    assert_int_equal(node_rules_check(&rules, &node), row->refusal);
    node_rules_clear(&rules);
    node_spec_clear(&node);
}

static void test_terms_are_alternatives_and_an_empty_one_matches_nothing(void **state)
{
    struct node_spec node = {.name = atom_get("node")};
    struct node_rules rules = {0};

    (void)state;
    VEC_ADD(&rules.affinity);
    assert_int_equal(node_rules_check(&rules, &node), REFUSAL_SELECTOR);
    selector_require(&VEC_ADD(&rules.affinity)->fields, "metadata.name", SELECT_IN, &node.name, 1);
    assert_int_equal(node_rules_check(&rules, &node), REFUSAL_NONE);
    node.cordoned = true;
    assert_int_equal(node_rules_check(&rules, &node), REFUSAL_CORDONED);
    node_rules_clear(&rules);
    node_spec_clear(&node);
}

/* Three nodes: the first two in zone a, the third in zone b. */
struct rig {
    struct cluster *cluster;
    struct labels web;
    struct booking bookings[4];
    size_t booking_count;
};

static struct node *put_node(struct cluster *cluster, const char *name, const char *zone)
{
    struct node_spec spec = {.name = atom_get(name)};

    labels_set(&spec.labels, "zone", zone);
    resources_set(&spec.allocatable, RESOURCE_PODS, 4);
    return cluster_put_node(cluster, &spec, NULL);
}

static int setup(void **state)
{
    struct rig *rig = *state = xcalloc(1, sizeof(*rig));

    rig->cluster = cluster_create();
    put_node(rig->cluster, "a1", "a");
    put_node(rig->cluster, "a2", "a");
    put_node(rig->cluster, "b1", "b");
    labels_set(&rig->web, "app", "web");
    return 0;
}

static int teardown(void **state)
{
    struct rig *rig = *state;

    for (size_t i = 0; i < rig->booking_count; i++) {
        cluster_release(rig->cluster, &rig->bookings[i]);
        shape_release(rig->bookings[i].shape);
    }
    cluster_destroy(rig->cluster);
    labels_clear(&rig->web);
    free(rig);
    return 0;
}

static struct pod_shape draft_in(const char *namespace)
{
    struct pod_shape draft = {.namespace = atom_get(namespace)};

    resources_set(&draft.request, RESOURCE_PODS, 1);
    return draft;
}

static void select_web(struct selector *selector, const char **topology_key)
{
    selector_require(selector, "app", SELECT_IN, &(const char *){"web"}, 1);
    *topology_key = atom_get("zone");
}

static struct booking *run_web_pod(struct rig *rig, struct pod_shape draft, const char *node)
{
    struct booking *booking = &rig->bookings[rig->booking_count++];

    *booking = (struct booking){.shape = shape_intern(&draft), .labels = &rig->web};
    cluster_book(rig->cluster, booking, cluster_find_node(rig->cluster, node));
    return booking;
}

/* `allowed` has a y or an n for each node. */
static void assert_web_pod_may_use(struct rig *rig, struct pod_shape draft, const char *allowed)
{
    const struct pod_shape *shape = shape_intern(&draft);
    struct neighbours *neighbours = neighbours_create(rig->cluster, shape, &rig->web);
    char found[4] = "";

    for (size_t i = 0; i < 3; i++)
        found[i] = neighbours_check(neighbours, rig->cluster->nodes.items[i]) ? 'n' : 'y';
    assert_string_equal(found, allowed);
    neighbours_destroy(neighbours);
    shape_release(shape);
}

static struct pod_shape with_term(const char *namespace, bool anti)
{
    struct pod_shape draft = draft_in(namespace);
    struct pod_term *term = anti ? VEC_ADD(&draft.anti_affinity) : VEC_ADD(&draft.affinity);

    select_web(&term->pods, &term->topology_key);
    return draft;
}

static void test_affinity_lets_the_first_go_anywhere(void **state)
{
    assert_web_pod_may_use(*state, with_term("ns", false), "yyy");
    run_web_pod(*state, draft_in("other"), "b1");
    run_web_pod(*state, draft_in("ns"), "a1");
    assert_web_pod_may_use(*state, with_term("ns", false), "yyn");
}

static void test_anti_affinity_binds_both_ways(void **state)
{
    run_web_pod(*state, draft_in("ns"), "a1");
    assert_web_pod_may_use(*state, with_term("ns", true), "nny");
    run_web_pod(*state, with_term("ns", true), "b1");
    assert_web_pod_may_use(*state, draft_in("ns"), "yyn");
    assert_web_pod_may_use(*state, draft_in("other"), "yyy");
}

static struct pod_shape with_spread(int32_t min_domains)
{
    struct pod_shape draft = draft_in("ns");
    struct spread_rule *rule = VEC_ADD(&draft.spread);

    select_web(&rule->pods, &rule->topology_key);
    rule->max_skew = 1;
    rule->min_domains = min_domains;
    return draft;
}

static void test_spread_counts_pods_that_stay(void **state)
{
    run_web_pod(*state, draft_in("ns"), "a1");
    assert_web_pod_may_use(*state, with_spread(1), "nny");

    struct booking *second = run_web_pod(*state, draft_in("ns"), "b1");

    assert_web_pod_may_use(*state, with_spread(1), "yyy");
    assert_web_pod_may_use(*state, with_spread(3), "nnn");
    second->leaving = true;
    assert_web_pod_may_use(*state, with_spread(1), "nny");
}

static struct pod_shape with_port(const char *address, const char *protocol)
{
    struct pod_shape draft = draft_in("ns");

    VEC_PUSH(&draft.ports, (struct host_port){atom_get(address), atom_get(protocol), 80});
    return draft;
}

static void test_host_ports_clash_by_address_and_protocol(void **state)
{
    run_web_pod(*state, with_port(NULL, NULL), "a1");
    run_web_pod(*state, with_port("10.0.0.1", NULL), "a2");
    assert_web_pod_may_use(*state, with_port(NULL, NULL), "nny");
    assert_web_pod_may_use(*state, with_port("10.0.0.2", NULL), "nyy");
    assert_web_pod_may_use(*state, with_port(NULL, "UDP"), "yyy");
}

static void test_a_pod_outlasts_its_node(void **state)
{
    struct rig *rig = *state;
    struct booking *booking = run_web_pod(rig, draft_in("ns"), "a1");

    assert_int_equal(cluster_groups(rig->cluster)->len, 2);
    cluster_drop_node(rig->cluster, booking->node);
    cluster_sweep(rig->cluster);
    assert_int_equal(cluster_groups(rig->cluster)->len, 1);
    assert_int_equal(
        eligibility_check(eligibility_get(rig->cluster, booking->shape), booking->node),
        REFUSAL_GONE);
    assert_int_equal(resources_get(&put_node(rig->cluster, "a1", "a")->free, RESOURCE_PODS), 3);
}

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_terms_are_alternatives_and_an_empty_one_matches_nothing),
        RIG_TEST(test_affinity_lets_the_first_go_anywhere),
        RIG_TEST(test_anti_affinity_binds_both_ways),
        RIG_TEST(test_spread_counts_pods_that_stay),
        RIG_TEST(test_host_ports_clash_by_address_and_protocol),
        RIG_TEST(test_a_pod_outlasts_its_node),
    };

    return cmocka_run_group_tests(tests, NULL, NULL) + RUN_TABLE(test_selector, selector_cases) +
           RUN_TABLE(test_taint, taint_cases);
}
