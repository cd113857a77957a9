/* fleet.c - `muster fleet`: the hub's flags, and its life as a process. */
#include <signal.h>

#include "api/api.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "cmd/api_port.h"
#include "cmd/commands.h"
#include "cmd/flags.h"
#include "fleet/fleet.h"
#include "kube/client/credentials.h"
#include "kube/replica/lease.h"
#include "net/address.h"

#define LEASE_NAME "muster-fleet"
#define RELEASE_MS (3 * SECOND_MS)

struct hub {
    const char *kubeconfig;
    const char *context;
    const char *log_level;
    struct api_port_options port_options;
    struct api_options api_options;
    struct fleet_options options;
    bool leader_elect;
    int64_t lease_duration_ms;

    char *namespace;
    struct loop *loop;
    struct kube_client *client;
    struct api_port *port;
    struct api *api;
    struct lease *lease;
    struct fleet *fleet;  /* once this replica leads */
    struct error failure; /* why it has to stop, or "" */
};

static void read_flags(struct hub *hub, int argc, char **argv)
{
    const struct flag flags[] = {
        {"kubeconfig", "FILE", "The hub's cluster; else KUBECONFIG, else the pod's service account",
         .text = &hub->kubeconfig},
        {"context", "NAME", "The kubeconfig's context", .text = &hub->context},
        {"namespace", "NAME", "Where the members' Secrets are; else the pod's, or muster-system",
         .text = &hub->options.namespace},
        API_PORT_FLAGS(hub->port_options),
        {"allowed-hosts", "NAME,...", "Further host names by which people reach the UI and the API",
         .text = &hub->api_options.allowed_hosts},
        {"anonymous-read", NULL, "Allow reading without a token beyond loopback too",
         .toggle = &hub->api_options.anonymous_read},
        {"dispatch-all", "KIND,...",
         "Kinds whose controller does not run on the hub, so that their jobs need no managedBy",
         .text = &hub->options.dispatch_all},
        {"admit-timeout", "DURATION", "How long a member may take to admit a job that it was sent",
         .duration_ms = &hub->options.admit_timeout},
        {"member-timeout", "DURATION", "How long a member may be silent before it is unhealthy",
         .duration_ms = &hub->options.member_timeout},
        {"reserve-after", "DURATION",
         "How long a job waits before later ones leave it a member; 0 for never",
         .duration_ms = &hub->options.reserve_after},
        {"leader-elect", NULL, "Dispatch only while holding a Lease, so that replicas can stand by",
         .toggle = &hub->leader_elect},
        {"lease-duration", "DURATION", "How long a silent leader keeps the Lease",
         .duration_ms = &hub->lease_duration_ms},
        {"log-level", "LEVEL", "debug, info, warn or error", .text = &hub->log_level},
        {0},
    };
    const struct usage usage = {
        .synopsis = "fleet [FLAGS]",
        .about = "Runs a fleet's hub: sends each job to a member cluster that has room for it.\n"
                 "Each member runs 'muster serve', and is named by a Secret on the hub.",
        .examples = "  muster fleet --kubeconfig hub.kubeconfig\n",
        .flags = flags,
    };

    flags_parse(&usage, argc, argv);
}

static bool check_flags(const struct hub *hub, struct error *err)
{
    if (!api_port_options_check(&hub->port_options, err) ||
        !fleet_options_check(&hub->options, err))
        return false;
    if (hub->lease_duration_ms == 0 || hub->lease_duration_ms % SECOND_MS != 0)
        return error_set(err, "--lease-duration must be a whole number of seconds, above 0");
    return log_set_level_named(hub->log_level, err) || error_wrap(err, "--log-level");
}

static void start_leading(void *context)
{
    struct hub *hub = context;

    hub->fleet = fleet_create(hub->client, &hub->options);
    api_attach_fleet(hub->api, hub->fleet);
}

static void on_lease_lost(void *context, const char *why)
{
    struct hub *hub = context;

    error_set(&hub->failure, "lost the Lease: %s", why);
    loop_stop(hub->loop);
}

static const char *guard_write(void *context)
{
    const struct hub *hub = context;

    return !hub->lease || lease_is_held(hub->lease) ? NULL : "this hub is not the leader";
}

static void on_request(void *context, struct http_exchange *exchange)
{
    const struct hub *hub = context;
    const char *unready = hub->fleet ? fleet_unreadiness(hub->fleet) : "waiting for the Lease";
    bool asks_readiness = text_equal(http_path(exchange), "/readyz");

    if (asks_readiness && unready)
        http_reply_error(exchange, 503, "not ready: %s", unready);
    else if (asks_readiness || text_equal(http_path(exchange), "/healthz"))
        http_reply_text(exchange, 200, "ok\n");
    else
        api_handle(hub->api, exchange);
}

static bool open_port(struct hub *hub)
{
    hub->api_options.is_hub = true;
    hub->api_options.on_loopback = address_is_loopback(hub->port_options.listen);
    hub->api = api_create(hub->client, &hub->api_options);
    hub->port = api_port_open(&hub->port_options, hub->client, hub->options.namespace, on_request,
                              hub, &hub->failure);
    return hub->port != NULL;
}

static bool start(struct hub *hub)
{
    struct credentials *credentials =
        credentials_load(hub->kubeconfig, hub->context, &hub->failure);

    if (!credentials)
        return false;
    if (!hub->options.namespace)
        hub->options.namespace = hub->namespace =
            xstrdup(credentials->in_cluster ? credentials->namespace : FLEET_DEFAULT_NAMESPACE);
    hub->client = kube_client_create(hub->loop, credentials);
    kube_client_guard_writes(hub->client, guard_write, hub);
    if (!open_port(hub))
        return false;
    log_info("muster " MUSTER_VERSION " as the hub of a fleet, for %s: listening on %s",
             kube_client_server(hub->client), hub->port_options.listen);
    if (hub->leader_elect)
        hub->lease =
            lease_create(hub->client, &(struct lease_options){.namespace = hub->options.namespace,
                                                              .name = LEASE_NAME,
                                                              .duration_ms = hub->lease_duration_ms,
                                                              .acquired = start_leading,
                                                              .lost = on_lease_lost,
                                                              .context = hub});
    else
        start_leading(hub);
    return true;
}

static void on_signal(void *loop)
{
    log_info("stopping");
    loop_stop(loop);
}

/* Any step may be cut short, so only the Lease's release is awaited. */
static void stop(struct hub *hub)
{
    api_port_close(hub->port);
    api_destroy(hub->api);
    fleet_destroy(hub->fleet);
    if (hub->lease && !hub->failure.text[0]) {
        lease_release(hub->lease);
        kube_client_await(hub->client, RELEASE_MS);
    }
    lease_destroy(hub->lease);
    kube_client_destroy(hub->client);
    loop_destroy(hub->loop);
    free(hub->namespace);
}

int cmd_fleet(int argc, char **argv)
{
    struct hub hub = {
        .port_options.listen = "127.0.0.1:9080",
        .log_level = "info",
        .options = fleet_default_options(),
        .lease_duration_ms = 15 * SECOND_MS,
    };

    read_flags(&hub, argc, argv);
    if (!check_flags(&hub, &hub.failure)) {
        command_fail("%s", hub.failure.text);
        return EXIT_USAGE;
    }
    hub.loop = loop_create();
    loop_on_signal(hub.loop, SIGTERM, on_signal, hub.loop);
    loop_on_signal(hub.loop, SIGINT, on_signal, hub.loop);
    if (start(&hub)) {
        hub.failure.text[0] = '\0';
        loop_run(hub.loop);
    }
    stop(&hub);
    return hub.failure.text[0] ? command_fail("%s", hub.failure.text) : EXIT_SUCCESS;
}
