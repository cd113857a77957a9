#include "cmd/serve_daemon.h"

#include <signal.h>

#include "api/api.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/client/credentials.h"
#include "kube/driver.h"
#include "kube/mirror/gpu_notices.h"
#include "kube/mirror/mirror.h"
#include "kube/queues/queue_source.h"
#include "kube/recorder.h"
#include "kube/replica/leader_label.h"
#include "kube/replica/lease.h"
#include "launch/launcher.h"
#include "net/address.h"
#include "usage/budget_notices.h"
#include "usage/store.h"

#define DEFAULT_NAMESPACE "muster-system"

/* How long a stop waits for the writes under way, and then for the Lease's release. */
#define DRAIN_MS (3 * SECOND_MS)

struct daemon {
    const struct serve_options *options;
    char *namespace;
    struct loop *loop;
    struct api_port *port;
    char *advertised; /* the --advertise address, as in a URL; may be NULL */
    struct api *api;
    struct extender *extender;
    struct lease *lease;
    struct leader_label *leader_label;
    struct queue_source *queues;
    struct webhook *webhook;
    bool may_lead;
    bool stopping;
    struct error failure; /* why it has to stop, or "" */

    /* All but the client and the scope exist only once this replica leads. */
    struct cluster_link link;
    struct launcher *launcher;
    struct provisioner *provisioner;
    struct gpu_notices *gpu_notices;
    struct usage_store *usage;
    struct budget_notices *budget_notices;
};

static void fail(void *context, const struct error *err)
{
    struct daemon *daemon = context;

    daemon->failure = *err;
    loop_stop(daemon->loop);
}

/* Every list starts here, so a new leader decides on nothing older than its Lease. */
static void start_leading(void *context)
{
    struct daemon *daemon = context;
    struct cluster_link *link = &daemon->link;
    struct job_options jobs = daemon->options->jobs;
    struct provisioner_options capacity = daemon->options->capacity;

    if (!daemon->may_lead || !scope_is_known(link->scope))
        return;
    link->driver = driver_create(daemon->loop, &daemon->options->sched);
    link->recorder = recorder_create(link->client);
    link->mirror = mirror_create(link->client, link->driver);
    mirror_report_to(link->mirror, link->recorder);
    api_attach(daemon->api, link);
    daemon->usage = usage_store_create(link, daemon->namespace);
    daemon->budget_notices = budget_notices_create(link, daemon->namespace);
    api_attach_usage(daemon->api, daemon->usage);
    jobs.namespace = daemon->namespace;
    daemon->launcher = launcher_create(link, &jobs, &daemon->options->routing);
    api_attach_launcher(daemon->api, daemon->launcher, webhook_policy(daemon->webhook));
    capacity.namespace = daemon->namespace;
    capacity.pod_name = daemon->options->pod_name;
    if (!daemon->options->scope.observe)
        daemon->provisioner = provisioner_create(link, &capacity);
    api_attach_provisioner(daemon->api, daemon->provisioner);
    webhook_lead(daemon->webhook);
    daemon->gpu_notices = gpu_notices_create(link);
    extender_attach(daemon->extender, link);
    queue_source_attach(daemon->queues, link);
}

static void on_lease_acquired(void *context)
{
    struct daemon *daemon = context;

    daemon->may_lead = true;
    leader_label_refresh(daemon->leader_label);
    start_leading(daemon);
}

/* Leaves only the client and the Lease. */
static void stop_serving(struct daemon *daemon)
{
    leader_label_destroy(daemon->leader_label);
    api_port_close(daemon->port);
    api_destroy(daemon->api);
    extender_destroy(daemon->extender);
    queue_source_destroy(daemon->queues);
    webhook_destroy(daemon->webhook);
    provisioner_destroy(daemon->provisioner);
    launcher_destroy(daemon->launcher);
    mirror_destroy(daemon->link.mirror);
    gpu_notices_destroy(daemon->gpu_notices);
    budget_notices_destroy(daemon->budget_notices);
    usage_store_destroy(daemon->usage);
    recorder_destroy(daemon->link.recorder);
    driver_destroy(daemon->link.driver);
    scope_destroy(daemon->link.scope);
}

static void on_lease_lost(void *context, const char *why)
{
    struct error err;

    error_set(&err, "lost the Lease: %s", why);
    fail(context, &err);
}

static const char *guard_write(void *context)
{
    const struct daemon *daemon = context;

    if (daemon->options->scope.observe)
        return "muster is only observing";
    return !daemon->lease || lease_is_held(daemon->lease) ? NULL : "muster is not the leader";
}

static void on_signal(void *context)
{
    struct daemon *daemon = context;

    daemon->stopping = true;
    loop_stop(daemon->loop);
}

static const char *unreadiness(const struct daemon *daemon)
{
    const struct cluster_link *link = &daemon->link;
    const char *problem = kube_client_problem(link->client);

    if (daemon->stopping)
        return "stopping";
    if (!scope_is_known(link->scope)) {
        problem = problem ? problem : scope_problem(link->scope);
        return problem ? problem : "loading the cluster";
    }
    if (webhook_problem(daemon->webhook))
        return webhook_problem(daemon->webhook);
    if (extender_problem(daemon->extender))
        return extender_problem(daemon->extender);
    /* A replica that stands by is of use only if it can relay calls. */
    if (!link->driver && lease_holder_address(daemon->lease))
        return NULL;
    if (!link->driver)
        return problem ? problem : "waiting for the Lease";
    /* It stays ready through an outage of the API server, when its view is the best there is. */
    if (api_is_ready(daemon->api))
        return NULL;
    if (!problem)
        problem = mirror_problem(link->mirror);
    return problem ? problem : "loading the cluster";
}

/* A bad queue file is no cause to restart muster, so the status stays 200. */
static void reply_health(const struct daemon *daemon, struct http_exchange *exchange)
{
    const char *problem = queue_source_status(daemon->queues)->problem;
    char *text = problem ? xasprintf("degraded: the queue file is refused: %s\n", problem) : NULL;

    http_reply_text(exchange, 200, text ? text : "ok\n");
    free(text);
}

static void on_request(void *context, struct http_exchange *exchange)
{
    const char *path = http_path(exchange);
    const char *unready = unreadiness(context);

    if (text_equal(path, "/healthz"))
        reply_health(context, exchange);
    else if (text_equal(path, "/readyz") && !unready)
        http_reply_text(exchange, 200, "ok\n");
    else if (text_equal(path, "/readyz"))
        http_reply_error(exchange, 503, "not ready: %s", unready);
    else
        api_handle(((struct daemon *)context)->api, exchange);
}

static bool connect_cluster(struct daemon *daemon, struct error *err)
{
    const struct serve_options *options = daemon->options;
    struct credentials *credentials = credentials_load(options->kubeconfig, options->context, err);

    if (!credentials)
        return false;
    if (options->namespace)
        daemon->namespace = xstrdup(options->namespace);
    else
        daemon->namespace =
            xstrdup(credentials->in_cluster ? credentials->namespace : DEFAULT_NAMESPACE);
    daemon->link.client = kube_client_create(daemon->loop, credentials);
    kube_client_guard_writes(daemon->link.client, guard_write, daemon);
    daemon->link.scope = scope_create(daemon->link.client, &options->scope, daemon->namespace,
                                      start_leading, daemon);
    return true;
}

static bool open_ports(struct daemon *daemon, struct error *err)
{
    const struct serve_options *options = daemon->options;
    struct kube_client *client = daemon->link.client;

    daemon->port =
        api_port_open(&options->port, client, daemon->namespace, on_request, daemon, err);
    if (!daemon->port)
        return false;
    daemon->advertised = options->advertise ? address_for_url(options->advertise) : NULL;
    daemon->extender = extender_create(daemon->loop, &options->extender, err);
    if (!daemon->extender)
        return error_wrap(err, "extender");
    return !options->relay_tls ||
           extender_open_relay(daemon->extender, client, daemon->namespace, daemon->advertised,
                               err) ||
           error_wrap(err, "--relay-tls");
}

static const struct histogram *verb_latency(void *extender, size_t index, const char **verb)
{
    return extender_latency(extender, index, verb);
}

static void create_api(struct daemon *daemon)
{
    const struct serve_options *options = daemon->options;
    const struct api_options api = {
        .on_loopback = address_is_loopback(options->port.listen),
        .anonymous_read = options->anonymous_read,
        .allowed_hosts = options->allowed_hosts,
        .namespace = options->queues ? NULL : daemon->namespace,
        .queue_file = queue_source_status(daemon->queues),
        .verb_latency = verb_latency,
        .context = daemon->extender,
    };

    daemon->api = api_create(daemon->link.client, &api);
}

static bool open_webhook(struct daemon *daemon, struct error *err)
{
    const struct serve_options *options = daemon->options;
    const struct webhook_setting setting = {daemon->link.client, daemon->link.scope,
                                            daemon->namespace, options->routing, daemon->queues};

    if (!options->webhook.listen)
        return true;
    daemon->webhook = webhook_create(&options->webhook, &setting, err);
    return daemon->webhook || error_wrap(err, "webhook");
}

static void campaign(struct daemon *daemon)
{
    const char *pod = daemon->options->pod_name;
    struct lease_options lease = {
        .namespace = daemon->namespace,
        .name = daemon->options->lease_name,
        .address = daemon->advertised,
        .duration_ms = daemon->options->lease_duration_ms,
        .acquired = on_lease_acquired,
        .lost = on_lease_lost,
        .context = daemon,
    };

    daemon->lease = lease_create(daemon->link.client, &lease);
    extender_stand_by(daemon->extender, daemon->lease);
    if (pod)
        daemon->leader_label = leader_label_create(daemon->link.client, daemon->lease, &lease, pod);
}

static bool start(struct daemon *daemon, struct error *err)
{
    const struct serve_options *options = daemon->options;

    if (!connect_cluster(daemon, err) || !open_ports(daemon, err))
        return false;
    daemon->queues = queue_source_create(
        daemon->link.client,
        &(struct queue_source_options){daemon->namespace, options->queues, fail, daemon});
    if (!open_webhook(daemon, err))
        return false;
    create_api(daemon);
    log_info("muster " MUSTER_VERSION " for %s: listening on %s, extender on %s",
             kube_client_server(daemon->link.client), options->port.listen,
             options->extender.listen);
    if (options->leader_elect)
        campaign(daemon);
    else
        on_lease_acquired(daemon);
    return true;
}

/* Decides nothing more, but lets the writes that have begun end, a gang's Bindings above all. */
static void drain(struct daemon *daemon)
{
    log_info("stopping");
    extender_drain(daemon->extender);
    if (!daemon->link.driver) {
        if (daemon->lease)
            lease_release(daemon->lease);
        return;
    }
    driver_hold(daemon->link.driver);
    if (!driver_is_deciding(daemon->link.driver))
        return;
    usage_store_save_now(daemon->usage);
    kube_client_await(daemon->link.client, DRAIN_MS);
}

bool serve_daemon(const struct serve_options *options, struct error *err)
{
    struct daemon daemon = {.options = options, .loop = loop_create()};

    loop_on_signal(daemon.loop, SIGTERM, on_signal, &daemon);
    loop_on_signal(daemon.loop, SIGINT, on_signal, &daemon);
    if (start(&daemon, &daemon.failure)) {
        daemon.failure.text[0] = '\0';
        loop_run(daemon.loop);
    }
    if (daemon.stopping)
        drain(&daemon);
    stop_serving(&daemon);
    if (daemon.stopping && daemon.lease) {
        lease_release(daemon.lease);
        kube_client_await(daemon.link.client, DRAIN_MS);
    }
    lease_destroy(daemon.lease);
    kube_client_destroy(daemon.link.client);
    loop_destroy(daemon.loop);
    free(daemon.advertised);
    free(daemon.namespace);
    *err = daemon.failure;
    return !err->text[0];
}
