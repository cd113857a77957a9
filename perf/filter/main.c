/* main.c - measures the filter verb from request text to reply text, beside json-c's bare parse. */
#include <stdio.h>

#include "base/error.h"
#include "extender/verbs.h"
#include "kube/client/client.h"
#include "kube/client/credentials.h"
#include "kube/driver.h"
#include "kube/mirror/mirror.h"
#include "net/loop.h"
#include "perf/core/series.h"
#include "perf/core/workload.h"

#define NODES 5000
#define CALLS 200
#define RUNS 5

static const char pod[] =
    "{\"metadata\":{\"name\":\"notebook\",\"namespace\":\"team\",\"uid\":\"1\"},"
    "\"spec\":{\"schedulerName\":\"muster\",\"containers\":[{\"name\":\"main\",\"image\":\"a\","
    "\"resources\":{\"requests\":{\"cpu\":\"2\",\"memory\":\"4Gi\",\"nvidia.com/gpu\":\"1\"}}}]},"
    "\"status\":{\"phase\":\"Pending\"}}";

/* The loop never turns, so the client is never used. Half the nodes, at random, lack a GPU. */
static void set_up(struct cluster_link *link, struct buffer *body)
{
    struct credentials credentials = {.server = xstrdup("unused"), .namespace = xstrdup("")};
    struct sched_options options = sched_default_options();
    struct loop *loop = loop_create();
    struct random random = {1};
    size_t to_refuse = NODES / 2;

    link->client = kube_client_create(loop, xmemdup(&credentials, sizeof(credentials)));
    link->driver = driver_create(loop, &options);
    link->mirror = mirror_create(link->client, link->driver);
    buffer_printf(body, "{\"Pod\":%s,\"Nodes\":null,\"NodeNames\":[", pod);
    for (size_t i = 0; i < NODES; i++) {
        bool refused = random_below(&random, NODES - i) < to_refuse;

        to_refuse -= refused;
        bench_add_node(driver_sched(link->driver), i, (struct pod_size){64, 512, refused ? 0 : 8},
                       1);
        buffer_printf(body, "%s\"node-%zu\"", i ? "," : "", i);
    }
    buffer_puts(body, "]}");
}

static void filter(const struct cluster_link *link, const struct buffer *body, struct buffer *reply)
{
    struct verb_request request;
    struct error err;

    buffer_clear(reply);
    if (!verb_request_parse(&request, body->data, body->len, &err) ||
        !verb_filter(link, &request, reply, &err)) {
        (void)fprintf(stderr, "%s\n", err.text);
        exit(EXIT_FAILURE);
    }
    verb_request_clear(&request);
}

static void print_spread(const char *label, const struct series *series)
{
    printf("  %-24s %.2f (%.2f-%.2f)\n", label, series_median(series), series->values[0],
           series->values[series->len - 1]);
}

int main(void)
{
    struct cluster_link link = {0};
    struct buffer body = {0};
    struct buffer reply = {0};
    struct series filtering = {0};
    struct series parsing = {0};
    struct series ratios = {0};

    set_up(&link, &body);
    for (size_t run = 0; run < RUNS; run++) {
        double began = cpu_seconds();

        for (size_t i = 0; i < CALLS; i++)
            filter(&link, &body, &reply);

        double filter_ms = (cpu_seconds() - began) * 1000 / CALLS;

        began = cpu_seconds();
        for (size_t i = 0; i < CALLS; i++)
            json_object_put(json_tokener_parse(body.data));

        double parse_ms = (cpu_seconds() - began) * 1000 / CALLS;

        series_add(&filtering, filter_ms);
        series_add(&parsing, parse_ms);
        series_add(&ratios, filter_ms / parse_ms);
    }

    json_object *answer = json_parse(reply.data, reply.len, NULL);

    printf("\nfilter, with %d node names of which it refuses %zu\n", NODES,
           json_len(json_map(answer, "FailedAndUnresolvableNodes")));
    print_spread("The verb, ms", &filtering);
    print_spread("json-c's parse, ms", &parsing);
    print_spread("Ratio", &ratios);
    json_free(answer);
    buffer_clear(&body);
    buffer_clear(&reply);
    return 0;
}
