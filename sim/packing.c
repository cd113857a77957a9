/* packing.c - runs the packing experiment for each seed, and averages the results. */
#include "sim/packing.h"

#include "base/error.h"
#include "sim/random.h"

struct planning {
    struct planner *planner;
    struct plan plan;
};

static void *planning_begin(const struct placer *placer, struct cluster *cluster,
                            const struct openb *openb)
{
    struct planning *planning = xcalloc(1, sizeof(*planning));

    (void)openb;
    planning->planner = planner_create(cluster);
    planner_set_packing(planning->planner, (enum packing)placer->variant, NULL);
    return planning;
}

static struct node *planning_choose(void *state, const struct pod_shape *shape)
{
    struct planning *planning = state;
    struct plan_role role = {.shape = shape, .count = 1};
    struct plan_request request = {.roles = &role, .role_count = 1};

    planner_observe(planning->planner, &role);
    planner_review(planning->planner);
    if (!planner_plan(planning->planner, &request, &planning->plan))
        return NULL;
    return planning->plan.nodes.items[0];
}

static void planning_end(void *state)
{
    struct planning *planning = state;

    planner_destroy(planning->planner);
    plan_clear(&planning->plan);
    free(planning);
}

const struct placer planner_placers[3] = {
    {"fragmentation", planning_begin, planning_choose, planning_end, PACKING_FRAGMENTATION},
    {"binpacking", planning_begin, planning_choose, planning_end, PACKING_BINPACKING},
    {"fair", planning_begin, planning_choose, planning_end, PACKING_FAIR},
};

/* One seed's experiment. Each arrival is a booking, which gets a node if the pod is placed. */
struct run {
    const struct openb *openb;
    struct random random;
    struct cluster *cluster;
    int64_t capacity; /* in slices */
    VEC(struct booking) arrivals;

    /* For each load: the allocated percentages at the steps that round to it. */
    double sums[PACKING_LOAD_MAX + 1];
    size_t steps[PACKING_LOAD_MAX + 1];
    double
        fallback[PACKING_LOAD_MAX + 1]; /* the last before it, for a load that was stepped over */
};

/* The numbers below `count` in random order. The caller frees them. */
static size_t *shuffled(struct random *random, size_t count)
{
    size_t *order = xcalloc(count, sizeof(*order));

    for (size_t i = 0; i < count; i++) {
        size_t other = random_below(random, i + 1);

        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

/* Ties go to the earlier node, so the order of the nodes is part of the seed. */
static void add_nodes(struct run *run)
{
    size_t *order = shuffled(&run->random, run->openb->nodes.len);

    for (size_t i = 0; i < run->openb->nodes.len; i++) {
        struct node_spec spec = {0};

        openb_node_spec(run->openb, &run->openb->nodes.items[order[i]], &spec);
        cluster_put_node(run->cluster, &spec, gpu_model_get(&spec));
    }
    run->capacity = resources_get(&run->cluster->allocatable, RESOURCE_GPU);
    free(order);
}

/* The shuffled list, cut short or topped up with random draws to reach the highest load. */
static bool draw_arrivals(struct run *run, struct error *err)
{
    size_t listed = run->openb->pods.len;
    size_t *order = shuffled(&run->random, listed);
    int64_t left = run->capacity * PACKING_LOAD_MAX / 100;

    for (size_t i = 0; i < PACKING_ARRIVALS_MAX; i++) {
        size_t pod = i < listed ? order[i] : random_below(&run->random, listed);
        const struct pod_shape *shape = run->openb->pods.items[pod].shape;

        left -= shape->container_devices;
        if (left < 0)
            break;
        VEC_PUSH(&run->arrivals, (struct booking){.shape = shape});
    }
    free(order);
    return left < 0 || error_set(err, "it would take more than %d of these pods to fill the GPUs",
                                 PACKING_ARRIVALS_MAX);
}

static void note_step(struct run *run, int64_t arrived, int64_t allocated)
{
    int64_t load = (arrived * 200 + run->capacity) / (run->capacity * 2);
    double percent = 100.0 * (double)allocated / (double)run->capacity;

    run->sums[load] += percent;
    run->steps[load]++;
    run->fallback[load] = percent;
}

static bool offer_pods(struct run *run, const struct placer *placer, struct error *err)
{
    void *state = placer->begin(placer, run->cluster, run->openb);
    int64_t arrived = 0;
    int64_t allocated = 0;
    bool lawful = true;

    VEC_EACH (booking, &run->arrivals) {
        const struct pod_shape *shape = booking->shape;
        struct node *node = placer->choose(state, shape);

        if (node) {
            lawful &= !resources_first_short(&node->free, &shape->request) &&
                      !node_rules_check(&shape->rules, &node->spec);
            cluster_book(run->cluster, booking, node);
            allocated += shape->container_devices;
        }
        arrived += shape->container_devices;
        note_step(run, arrived, allocated);
    }
    placer->end(state);
    return lawful || error_set(err, "%s put a pod where it may not go", placer->name);
}

/* A load that no step rounds to takes its neighbours' steps, else the last value before it. */
static double allocated_at(const struct run *run, size_t load)
{
    size_t reach = run->steps[load] ? 0 : 1;
    size_t steps = 0;
    double sum = 0;

    for (size_t i = load - MIN(load, reach); i <= MIN(load + reach, PACKING_LOAD_MAX); i++) {
        sum += run->sums[i];
        steps += run->steps[i];
    }
    if (steps)
        return sum / (double)steps;
    while (load && !run->steps[load])
        load--;
    return run->fallback[load];
}

static void run_clear(struct run *run)
{
    VEC_EACH (booking, &run->arrivals)
        cluster_release(run->cluster, booking);
    VEC_EACH (node, &run->cluster->nodes)
        gpu_model_release((*node)->gpus);
    cluster_destroy(run->cluster);
    VEC_CLEAR(&run->arrivals);
}

bool packing_run(const struct openb *openb, const struct placer *placer, uint64_t first_seed,
                 size_t seeds, struct packing_result *result, struct error *err)
{
    bool ok = true;

    *result = (struct packing_result){.name = placer->name, .lowest = 100};
    for (size_t i = 0; ok && i < seeds; i++) {
        struct run run = {openb, {first_seed + i}, .cluster = cluster_create()};

        add_nodes(&run);
        ok = draw_arrivals(&run, err) && offer_pods(&run, placer, err);
        for (size_t load = 0; load <= PACKING_LOAD_MAX; load++)
            result->allocated[load] += allocated_at(&run, load) / (double)seeds;
        result->lowest = MIN(result->lowest, allocated_at(&run, 100));
        result->highest = MAX(result->highest, allocated_at(&run, 100));
        run_clear(&run);
    }
    return ok;
}
