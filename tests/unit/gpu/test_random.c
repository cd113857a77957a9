/* Seeded random clusters and gangs. Each plan is checked by a recount that shares no code with the
 * planner's search, and against a planner that has kept nothing from earlier plans. */
#include <stdio.h>

#include "cluster/fit.h"
#include "tests/unit/check.h"
#include "tests/unit/gpu/rig.h"

#define SEEDS 12
#define STEPS 250
#define NODES 14

static unsigned short seed[3];

static int below(int limit)
{
    return (int)(nrand48(seed) % limit);
}

#define ONE_OF(...) \
    ((const char *[]){__VA_ARGS__})[below((int)ARRAY_LEN(((const char *[]){__VA_ARGS__})))]

static void put_random_node(struct rig *rig, int number)
{
    char text[256];
    const char *gpus = ONE_OF("", "gpus=2", "gpus=8", "gpus=4 product=A100", "gpus=2 slices=4",
                              "gpus=8 layout=numa=4,4;policy=single-numa-node");

    (void)snprintf(text, sizeof(text), "n%d cpu=%d %s rack=%d disk=%s", number, 16 << number % 3,
                   gpus, number % 4, number % 5 ? "hdd" : "ssd");
    rig_nodes(rig, text);
}

/* Returns whether the gang is one role that only room and budget can stop. */
static bool ask_at_random(struct rig *rig)
{
    struct buffer roles = {0};
    int count = below(3) ? 1 : 2 + below(2);
    bool simple = count == 1;

    for (int i = 0; i < count; i++) {
        const char *rule = ONE_OF("", "", "", "", "spread=rack", "apart=name:w", "port=80",
                                  "kueue.x-k8s.io/podset-required-topology=rack");

        simple &= !*rule;
        buffer_printf(&roles, "%sapp=w n=%d %s", i ? "|" : "", 1 + below(6), rule);
        buffer_printf(&roles, " gpu=%s", ONE_OF("0", "1", "1", "1", "2", "4"));
        buffer_printf(&roles, " cpu=%s", ONE_OF("1", "3", "8"));
        buffer_printf(&roles, " %s",
                      ONE_OF("", "", "select=disk:hdd", "muster/gpu-sharing=exclusive"));
    }
    rig_ask(rig, roles.data, ONE_OF(NULL, NULL, "muster/gpu=2.5", "muster/gpu.T4=3"));
    buffer_clear(&roles);
    return simple;
}

static void check_member(struct rig *rig, const struct plan_role *role, struct node *node)
{
    struct neighbours *neighbours = neighbours_create(rig->cluster, role->shape, role->labels);

    assert_int_equal(node_rules_check(&role->shape->rules, &node->spec), REFUSAL_NONE);
    assert_int_equal(planner_refusal(rig->planner, role, node), REFUSAL_NONE);
    assert_null(resources_first_short(&node->free, &role->shape->request));

    /* Spread holds in the order of placing, which across roles the plan does not tell. */
    enum refusal refusal = neighbours_check(neighbours, node);

    assert_true(!refusal || (refusal == REFUSAL_SPREAD && rig->request.role_count > 1));
    neighbours_destroy(neighbours);
}

static void check_found(struct rig *rig)
{
    struct booking *bookings = xcalloc(rig->plan.nodes.len, sizeof(*bookings));
    struct resources cost = {0};
    size_t member = 0;

    for (const struct plan_role *role = rig->roles; role < rig->roles + rig->request.role_count;
         role++) {
        const struct node *first = rig->plan.nodes.items[member];

        for (uint32_t i = 0; i < role->count; i++, member++) {
            struct node *node = rig->plan.nodes.items[member];

            check_member(rig, role, node);
            if (role->wishes.required_topology) {
                assert_ptr_equal(labels_get(&node->spec.labels, "rack"),
                                 labels_get(&first->spec.labels, "rack"));
            }
            bookings[member] = (struct booking){.shape = role->shape, .labels = role->labels};
            cluster_book(rig->cluster, &bookings[member], node);
            gpu_add_worth(&cost, node->gpus, &role->shape->request);
        }
    }
    assert_int_equal(member, rig->plan.nodes.len);
    assert_null(resources_first_over(&rig->gpu_quota, NULL, &cost));
    while (member)
        cluster_release(rig->cluster, &bookings[--member]);
    resources_clear(&cost);
    free(bookings);
}

static int64_t room_for_role(struct rig *rig, const struct plan_role *role)
{
    struct neighbours *neighbours = neighbours_create(rig->cluster, role->shape, role->labels);
    int64_t room = 0;

    VEC_EACH (node, &rig->cluster->nodes) {
        if (!planner_refusal(rig->planner, role, *node) && !neighbours_check(neighbours, *node))
            room += resources_copies(&(*node)->free, &role->shape->request, 1000);
    }
    neighbours_destroy(neighbours);
    return room;
}

/* The rankings that are kept must give a lone pod what weighing every node would. */
static void check_best_node(struct rig *rig, const struct plan_role *role)
{
    struct neighbours *neighbours = neighbours_create(rig->cluster, role->shape, role->labels);
    struct node *nodes[NODES];
    int scores[NODES];

    for (size_t i = 0; i < NODES; i++) {
        nodes[i] = rig->cluster->nodes.items[i];
        if (planner_refusal(rig->planner, role, nodes[i]) || neighbours_check(neighbours, nodes[i]))
            nodes[i] = NULL;
    }
    planner_score(rig->planner, role->shape, nodes, NODES, scores);
    assert_int_equal(scores[rig->plan.nodes.items[0]->index], 10);
    neighbours_destroy(neighbours);
}

static void check_against_fresh_planner(struct rig *rig, enum packing packing)
{
    struct planner *fresh = planner_create(rig->cluster);
    struct plan plan = {0};

    planner_set_packing(fresh, packing, NULL);
    planner_plan(fresh, &rig->request, &plan);
    assert_int_equal(plan.outcome, rig->plan.outcome);
    assert_int_equal(plan.nodes.len, rig->plan.nodes.len);
    for (size_t i = 0; i < plan.nodes.len; i++)
        assert_ptr_equal(plan.nodes.items[i], rig->plan.nodes.items[i]);
    plan_clear(&plan);
    planner_destroy(fresh);
}

static void run_step(struct rig *rig, enum packing packing, bool learns, int *outcomes)
{
    bool simple = ask_at_random(rig);

    if (learns) {
        planner_observe(rig->planner, rig->roles);
        planner_review(rig->planner);
    }
    rig_plan(rig);
    outcomes[rig->plan.outcome]++;
    if (!learns)
        check_against_fresh_planner(rig, packing);
    if (simple) {
        assert_int_equal(rig->plan.outcome == PLAN_NO_ROOM,
                         room_for_role(rig, rig->roles) < rig->roles->count);
    }
    if (rig->plan.outcome == PLAN_FOUND) {
        if (simple && rig->roles->count == 1 && !rig->gpu_quota.len && !rig->roles->wishes.sharing)
            check_best_node(rig, rig->roles);
        check_found(rig);
        rig_keep(rig);
    }
    for (int i = below(7); i > 0 && rig->bookings.len; i--)
        rig_end(rig, (size_t)below((int)rig->bookings.len));
    if (!below(25))
        put_random_node(rig, below(NODES));
}

static void test_plans_hold_up(void **state)
{
    int outcomes[PLAN_NO_DOMAIN + 1] = {0};

    (void)state;
    for (unsigned short run = 0; run < SEEDS; run++) {
        struct rig *rig = rig_create();
        enum packing packing = run % 2 ? PACKING_FRAGMENTATION : (enum packing)(run / 2 % 3);

        seed[0] = seed[1] = seed[2] = run;
        planner_set_packing(rig->planner, packing, NULL);
        for (int i = 0; i < NODES; i++)
            put_random_node(rig, i);
        for (int i = 0; i < STEPS; i++)
            run_step(rig, packing, run % 2, outcomes);
        rig_destroy(rig);
    }
    for (size_t i = 0; i < ARRAY_LEN(outcomes); i++)
        assert_true(outcomes[i] > 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_plans_hold_up)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
