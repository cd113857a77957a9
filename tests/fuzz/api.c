/* A request to the API, over loopback: its path on the first line, then a body for a POST. */
#include "api/api.h"

#include "base/atom.h"
#include "base/log.h"
#include "kube/client/client.h"
#include "kube/client/credentials.h"
#include "kube/driver.h"
#include "kube/queues/queue_source.h"
#include "net/http_client.h"
#include "net/http_server.h"
#include "queue/config.h"
#include "tests/fuzz/fuzz.h"

static struct {
    struct loop *loop;
    struct cluster_link link;
    struct api *api;
    struct http_server *server;
    struct http_client *client;
    char *url;
    bool done;
} rig;

static void handle(void *context, struct http_exchange *exchange)
{
    (void)context;
    api_handle(rig.api, exchange);
}

static void add_job(void)
{
    struct pod_shape draft = {.namespace = atom_get("ns")};

    resources_set(&draft.request, RESOURCE_PODS, 1);

    struct role_spec role = {"worker", 0, 2, 2, .shape = shape_intern(&draft)};

    sched_put_gang(driver_change(rig.link.driver),
                   &(struct gang_spec){"uid", "TFJob", "ns", "j", .queued_at = 1, .roles = &role,
                                       .role_count = 1});
    shape_release(role.shape);
}

static void start(void)
{
    static const struct queue_source_status file = {.origin = "none", .loaded_at = 1};
    struct sched_options options = sched_default_options();
    struct http_server_options server = {"127.0.0.1:0", API_BODY_MAX, API_CONNECTIONS_MAX, 60000,
                                         .handle = handle};

    log_set_level(LOG_LEVEL_ERROR);
    rig.loop = loop_create();
    rig.client = http_client_create(rig.loop);
    rig.server = http_server_create(rig.loop, &server, NULL);
    rig.url = xasprintf("http://127.0.0.1:%d", http_server_port(rig.server));

    /* What the API asks of Kubernetes comes back to this server, and finds no route. */
    struct credentials own = {.server = xstrdup(rig.url), .namespace = xstrdup("ns")};

    rig.link.client = kube_client_create(rig.loop, xmemdup(&own, sizeof(own)));
    rig.link.driver = driver_create(rig.loop, &options);
    rig.api = api_create(rig.link.client,
                         &(struct api_options){.on_loopback = true, .queue_file = &file});
    api_attach(rig.api, &rig.link);
    sched_set_queues(driver_change(rig.link.driver), queue_config_create_default());
    add_job();
    while (!api_is_ready(rig.api))
        loop_turn(rig.loop);
}

static void on_done(void *context, struct http_response *response)
{
    (void)context;
    assert(response->status != 500);
    rig.done = true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    const char *end = memchr(text, '\n', size);
    size_t path_len = end ? (size_t)(end - text) : size;
    /* The slash keeps the input out of the URL's host. */
    char *path = xasprintf("/%.*s", (int)path_len, text);

    if (!rig.loop)
        start();

    /* The event stream never ends by itself. */
    struct http_request request = {
        .origin = &(struct http_origin){.url = rig.url, .proxy = ""},
        .method = end ? "POST" : "GET",
        .path = path,
        .body = end ? end + 1 : NULL,
        .body_len = end ? size - path_len - 1 : 0,
        .timeout_ms = 200,
        .done = on_done,
    };

    rig.done = false;
    http_client_start(rig.client, &request);
    while (!rig.done)
        loop_turn(rig.loop);
    free(path);
    return 0;
}
