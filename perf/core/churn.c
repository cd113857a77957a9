#include "perf/core/churn.h"

#include <stdio.h>

#include "base/buffer.h"
#include "base/duration.h"
#include "perf/core/claims.h"
#include "perf/core/workload.h"
#include "sched/view.h"

#define LEAVES_PER_PARENT 25
#define JOBS_ENDED 3000
#define TIME_BETWEEN_ENDS 100

#define PICK(random, array) ((array)[random_below(random, ARRAY_LEN(array))])

struct job {
    char uid[24];
    size_t running_at; /* its place among the running, from 1; 0 while it waits */
};

struct churn {
    struct churn_size size;
    struct sched *sched;
    struct random random;
    int64_t now;
    VEC(struct job *) jobs;
    VEC(struct job *) running;
    size_t waiting;
    size_t placed;
    double seconds;
    uint64_t digest;
    struct forecasts forecasts;
};

/* Returns how many GPU units the nodes have. */
static int64_t add_nodes(struct churn *churn)
{
    static const struct {
        struct pod_size size;
        int slices;
    } kinds[] = {
        {{96, 768, 8}, 1}, {{128, 1024, 8}, 1}, {{96, 768, 8}, 1}, {{64, 512, 4}, 1},
        {{32, 256, 2}, 1}, {{64, 256, 2}, 4},   {{64, 256, 0}, 1}, {{32, 128, 0}, 1},
    };
    int64_t units = 0;

    if (churn->size.kind == NODES_CLAIMED)
        bench_add_device_class(churn->sched);

    for (size_t i = 0; i < churn->size.nodes; i++) {
        size_t kind = churn->size.kind ? 0 : random_below(&churn->random, ARRAY_LEN(kinds));

        if (churn->size.kind == NODES_CLAIMED)
            bench_add_claimed_node(churn->sched, i, kinds[kind].size);
        else
            bench_add_node(churn->sched, i, kinds[kind].size, kinds[kind].slices);
        units += kinds[kind].size.gpus * kinds[kind].slices;
    }
    return units;
}

/* Each leaf is guaranteed half of an even share, and may have four. */
static void add_queues(struct churn *churn, int64_t units)
{
    long long even = units / (int64_t)churn->size.queues;
    struct buffer yaml = {0};

    for (size_t i = 0; i < churn->size.queues; i++) {
        if (i % LEAVES_PER_PARENT == 0)
            buffer_printf(&yaml, "%s{name: p%zu, queues: [", i ? "]}, " : "",
                          i / LEAVES_PER_PARENT);
        buffer_printf(&yaml,
                      "{name: q%zu, resources: {guaranteed: {nvidia.com/gpu: %lld}, "
                      "max: {nvidia.com/gpu: %lld}}}, ",
                      i, MAX(even / 2, 1), MAX(even * 4, 8));
    }
    buffer_puts(&yaml, "]}");
    bench_set_queues(churn->sched, yaml.data, churn->size.reclaims);
    buffer_clear(&yaml);
}

/* 75 shapes of pod in six sizes of gang, with a namespace for each queue. */
static void submit(struct churn *churn)
{
    static const int64_t cpus[] = {1, 2, 4, 8, 12};
    static const int64_t gib_per_cpu[] = {2, 4, 8};
    static const int64_t gpus[] = {0, 1, 1, 1, 1, 2, 4, 8};
    static const uint32_t counts[] = {1, 1, 1, 1, 2, 2, 4, 4, 8, 16, 32};
    struct job *job = xcalloc(1, sizeof(*job));
    size_t queue = random_below(&churn->random, churn->size.queues);
    struct pod_size size = {.cpu = PICK(&churn->random, cpus)};
    char namespace[24];
    char path[64];

    size.gib = size.cpu * PICK(&churn->random, gib_per_cpu);
    size.gpus = PICK(&churn->random, gpus);
    (void)snprintf(job->uid, sizeof(job->uid), "%zu", churn->jobs.len);
    (void)snprintf(namespace, sizeof(namespace), "q%zu", queue);
    (void)snprintf(path, sizeof(path), "root.p%zu.q%zu", queue / LEAVES_PER_PARENT, queue);

    struct role_spec role = {
        .name = "Worker",
        .shape = churn->size.kind == NODES_CLAIMED
                     ? bench_claiming_shape(churn->sched, &churn->forecasts, namespace, size)
                     : bench_shape(namespace, size)};

    role.count = role.required = PICK(&churn->random, counts);
    sched_put_gang(churn->sched, &(struct gang_spec){.uid = job->uid,
                                                     .namespace = namespace,
                                                     .name = job->uid,
                                                     .owner = job,
                                                     .queue = path,
                                                     .queued_at = churn->now,
                                                     .roles = &role,
                                                     .role_count = 1});
    shape_release(role.shape);
    VEC_PUSH(&churn->jobs, job);
    churn->waiting++;
}

static void stop_running(struct churn *churn, struct job *job)
{
    struct job *last = VEC_POP(&churn->running);

    churn->running.items[job->running_at - 1] = last;
    last->running_at = job->running_at;
    job->running_at = 0;
}

static void digest_text(struct churn *churn, const char *text)
{
    for (; *text; text++)
        churn->digest = (churn->digest ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
}

static void follow(struct churn *churn, struct job *job)
{
    struct gang_status status;

    sched_gang_status(churn->sched, job->uid, &status);
    if (status.phase == GANG_LAUNCHING && !job->running_at) {
        VEC_PUSH(&churn->running, job);
        job->running_at = churn->running.len;
        churn->placed += status.seated;
        churn->waiting--;
        digest_text(churn, job->uid);
        for (uint32_t i = 0; i < status.seated; i++)
            digest_text(churn, sched_member_node(churn->sched, job->uid, "Worker", i));
    } else if (status.phase == GANG_WAITING && job->running_at) {
        stop_running(churn, job);
        churn->waiting++;
        digest_text(churn, job->uid);
    }
}

static void run(struct churn *churn)
{
    double began = cpu_seconds();

    sched_run(churn->sched, churn->now);
    churn->seconds += cpu_seconds() - began;
    for (struct action action; sched_next_action(churn->sched, &action);)
        follow(churn, action.owner);
}

static void top_up(struct churn *churn)
{
    while (churn->waiting < churn->size.waiting)
        submit(churn);
}

/* Returns the cost of each pod since the last call. */
static double take_cost(struct churn *churn)
{
    double cost = churn->seconds * 1e6 / (double)MAX(churn->placed, 1);

    churn->seconds = 0;
    churn->placed = 0;
    return cost;
}

static void end_a_job(struct churn *churn)
{
    struct job *job = churn->running.items[random_below(&churn->random, churn->running.len)];

    stop_running(churn, job);
    sched_drop_gang(churn->sched, job->uid);
}

struct churn_cost churn_measure(struct churn_size size, uint64_t seed)
{
    struct churn churn = {
        .size = size, .sched = bench_sched_create(), .random = {seed}, .now = START_TIME};
    struct churn_cost cost = {0};
    int64_t units = add_nodes(&churn);

    add_queues(&churn, units);
    do {
        top_up(&churn);
        run(&churn);
    } while (churn.waiting < size.waiting / 2);
    cost.filling = take_cost(&churn);

    /* From here on, waiting jobs may reserve and preempt. */
    churn.now += 10 * MINUTE_MS;
    for (size_t i = 0; i < JOBS_ENDED && churn.running.len; i++) {
        churn.now += TIME_BETWEEN_ENDS;
        end_a_job(&churn);
        top_up(&churn);
        run(&churn);
    }
    cost.churning = take_cost(&churn);
    cost.gpu_use = (double)resources_get(&sched_tree(churn.sched)->root->meter.used, RESOURCE_GPU) /
                   (double)units;

    cost.digest = churn.digest;
    cost.bytes = heap_in_use();
    sched_destroy(churn.sched);
    forecasts_clear(&churn.forecasts);
    cost.bytes -= heap_in_use();
    VEC_EACH (job, &churn.jobs)
        free(*job);
    VEC_CLEAR(&churn.jobs);
    VEC_CLEAR(&churn.running);
    return cost;
}
