/* main.c - measures the API's routes on a large cluster, with server and client in this process. */
#include <stdio.h>

#include "api/api.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/log.h"
#include "cmd/flags.h"
#include "kube/client/client.h"
#include "kube/client/credentials.h"
#include "kube/driver.h"
#include "kube/queues/queue_source.h"
#include "net/http_client.h"
#include "net/http_server.h"
#include "perf/core/workload.h"

#define RUNS 9

struct bench {
    int64_t nodes;
    int64_t jobs;
    int64_t queues;
    int64_t resource_names;
    struct loop *loop;
    struct http_client *client;
    struct http_origin origin;
    struct buffer queue_text;
};

struct fetch {
    bool done;
    int status;
    size_t bytes;
};

static void add_queues(struct bench *bench, struct sched *sched)
{
    for (int64_t i = 0; i < bench->queues; i++)
        buffer_printf(&bench->queue_text,
                      "{name: q%lld, resources: {max: {nvidia.com/gpu: %lld}}}, ", (long long)i,
                      (long long)(bench->nodes * 16 / bench->queues));
    bench_set_queues(sched, bench->queue_text.data, false);
}

static uint32_t numbered_resource(int64_t number)
{
    char *name = xasprintf("example.com/device-%lld", (long long)number);
    uint32_t id = resource_id(name);

    free(name);
    return id;
}

static void add_job(const struct bench *bench, struct sched *sched, int64_t number)
{
    long long queue = number % bench->queues;
    char *uid = xasprintf("%08llx-0000-4000-8000-000000000000", (long long)number);
    char *name = xasprintf("train-%lld", (long long)(number * 7919 % bench->jobs));
    char *namespace = xasprintf("team-%lld", queue);
    char *path = xasprintf("root.q%lld", queue);
    struct pod_shape draft = bench_draft(namespace, (struct pod_size){4, 32, 1});

    if (number < bench->resource_names / 2)
        resources_set(&draft.request, numbered_resource(2 * number + 1), 1);

    struct role_spec role = {.name = "worker", .shape = shape_intern(&draft)};

    role.count = role.required = 1U << (number / bench->queues % 4);
    sched_put_gang(sched, &(struct gang_spec){.uid = uid,
                                              .kind = "TFJob",
                                              .namespace = namespace,
                                              .name = name,
                                              .queue = path,
                                              .queued_at = loop_now(bench->loop) - HOUR_MS + number,
                                              .runtime = HOUR_MS + number * SECOND_MS,
                                              .roles = &role,
                                              .role_count = 1});
    shape_release(role.shape);
    free(uid);
    free(name);
    free(namespace);
    free(path);
}

/* Every other name is on all nodes, and each of the rest is asked for by a job that waits. */
static void add_node(const struct bench *bench, struct sched *sched, int64_t number)
{
    struct node_spec spec = bench_node((size_t)number, (struct pod_size){96, 768, 8}, 1);

    for (int64_t i = 0; i < bench->resource_names; i += 2)
        resources_set(&spec.capacity, numbered_resource(i), 4);
    resources_copy(&spec.allocatable, &spec.capacity);
    sched_put_node(sched, &spec);
}

static void handle(void *api, struct http_exchange *exchange)
{
    api_handle(api, exchange);
}

/* The Kubernetes client is never used, and no pod is made, so all room is held room. */
static bool start(struct bench *bench, struct error *err)
{
    static const struct queue_source_status file = {.origin = "none", .loaded_at = 1};
    struct credentials credentials = {.server = xstrdup("unused"), .namespace = xstrdup("")};
    struct sched_options options = sched_default_options();
    struct cluster_link link = {0};

    options.launch_timeout = 100 * HOUR_MS;
    link.client = kube_client_create(bench->loop, xmemdup(&credentials, sizeof(credentials)));
    link.driver = driver_create(bench->loop, &options);

    struct api *api =
        api_create(link.client, &(struct api_options){.on_loopback = true, .queue_file = &file});
    struct http_server_options http = {"127.0.0.1:0", API_BODY_MAX,     API_CONNECTIONS_MAX,
                                       MINUTE_MS,     .handle = handle, .context = api};
    const struct http_server *server = http_server_create(bench->loop, &http, err);
    struct sched *sched = driver_change(link.driver);

    if (!server)
        return false;
    bench->origin.url = xasprintf("http://127.0.0.1:%d", http_server_port(server));
    api_attach(api, &link);
    for (int64_t i = 0; i < bench->resource_names; i++)
        numbered_resource(i);
    add_queues(bench, sched);
    for (int64_t i = 0; i < bench->nodes; i++)
        add_node(bench, sched, i);
    for (int64_t i = 0; i < bench->jobs; i++)
        add_job(bench, sched, i);
    while (!api_is_ready(api))
        loop_turn(bench->loop);
    driver_hold(link.driver);
    return true;
}

static void on_data(void *fetch, const char *bytes, size_t len)
{
    (void)bytes;
    ((struct fetch *)fetch)->bytes += len;
}

static void on_done(void *context, struct http_response *response)
{
    struct fetch *fetch = context;

    fetch->done = true;
    fetch->status = response->status;
}

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static double median_ms(double seconds[RUNS])
{
    qsort(seconds, RUNS, sizeof(*seconds), compare_doubles);
    return seconds[RUNS / 2] * 1000;
}

static void measure(struct bench *bench, const char *path, const char *body)
{
    double waited[RUNS];
    double spent[RUNS];
    double longest[RUNS] = {0};
    struct fetch fetch;

    for (int run = 0; run < RUNS; run++) {
        fetch = (struct fetch){0};
        waited[run] = -loop_stopwatch();
        spent[run] = -cpu_seconds();
        http_client_start(bench->client, &(struct http_request){.origin = &bench->origin,
                                                                .method = body ? "POST" : "GET",
                                                                .path = path,
                                                                .body = body,
                                                                .body_len = body ? strlen(body) : 0,
                                                                .data = on_data,
                                                                .done = on_done,
                                                                .context = &fetch});
        while (!fetch.done) {
            double began = cpu_seconds();

            loop_turn(bench->loop);
            longest[run] = MAX(longest[run], cpu_seconds() - began);
        }
        waited[run] += loop_stopwatch();
        spent[run] += cpu_seconds();
    }
    printf("%-62s %6d %9zu %9.1f %9.1f %9.1f\n", path, fetch.status, (fetch.bytes + 999) / 1000,
           median_ms(waited), median_ms(spent), median_ms(longest));
    (void)fflush(stdout);
}

static void measure_job(struct bench *bench, int64_t number)
{
    char *path =
        xasprintf("/api/v1/jobs/team-%lld/tfjob/train-%lld", (long long)(number % bench->queues),
                  (long long)(number * 7919 % bench->jobs));

    measure(bench, path, NULL);
    free(path);
}

int main(int argc, char **argv)
{
    static const char *const paths[] = {
        "/api/v1/overview",
        "/api/v1/queues?limit=1000",
        "/api/v1/jobs",
        "/api/v1/jobs?offset=25000&limit=1000",
        "/api/v1/jobs?sort=name&offset=25000",
        "/api/v1/jobs?search=train-77",
        "/api/v1/nodes",
        "/api/v1/nodes?limit=1000&queue=root&sort=-freeGpus",
        "/metrics",
        "/ws/v1/partition/default/queues",
        "/ws/v1/partition/default/nodes",
        "/ws/v1/partition/default/applications/active",
        "/ws/v1/partition/default/usage/users",
        "/ws/v1/scheduler/node-utilizations",
    };
    static struct bench bench = {.nodes = 5000, .jobs = 50000, .queues = 200};
    bool serve = false;
    const struct flag flags[] = {
        {"nodes", "COUNT", "Of 8 GPUs each.", .number = &bench.nodes},
        {"jobs", "COUNT", "Of 1 to 8 members with a GPU each.", .number = &bench.jobs},
        {"queues", "COUNT", "Leaves, which share the jobs evenly.", .number = &bench.queues},
        {"resource-names", "COUNT", "Beyond the usual. Nodes have half, and jobs ask for the rest.",
         .number = &bench.resource_names},
        {"serve", NULL, "Print the address and keep serving, to time the UI.", .toggle = &serve},
        {0},
    };
    struct error err;

    flags_parse(
        &(struct usage){"api-bench [FLAGS]", "Measures the API's routes.", NULL, flags, 0, 0}, argc,
        argv);
    if (bench.nodes < 1 || bench.jobs < 1 || bench.queues < 1)
        return command_fail("each count must be at least 1");
    log_set_level(LOG_LEVEL_WARN);
    bench.loop = loop_create();
    bench.client = http_client_create(bench.loop);
    if (!start(&bench, &err))
        return command_fail("%s", err.text);
    if (serve) {
        puts(bench.origin.url);
        (void)fflush(stdout);
        loop_run(bench.loop);
    }

    printf("%-62s %6s %9s %9s %9s %9s\n", "Median, in kB and ms", "Status", "Size", "Wait", "CPU",
           "Turn");
    for (size_t i = 0; i < ARRAY_LEN(paths); i++)
        measure(&bench, paths[i], NULL);
    /* About 50th in its line, so its estimate is played out. */
    measure_job(&bench, MIN(bench.nodes * 8 * 4 / 15 + 50 * bench.queues, bench.jobs - 1));

    char *edit = xasprintf("{\"text\": \"partitions: [{name: default, queues: [{name: root, "
                           "submitacl: '*', queues: [%s]}]}]\"}",
                           bench.queue_text.data);

    measure(&bench, "/api/v1/queue-file/preview", edit);
    free(edit);
    return 0;
}
