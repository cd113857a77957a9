/* serve.c - the daemon's flags. */
#include <inttypes.h>
#include <sys/resource.h>

#include "base/duration.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/flags.h"
#include "cmd/serve_daemon.h"
#include "kinds/table.h"
#include "net/address.h"
#include "workload/autoscaling.h"

#define MEMBER_RESOURCE "muster/member" /* as in deploy/own-kube-scheduler.yaml */
#define MAX_HELD_BINDS 100000
#define DNS_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-."

/* Open files for all but held calls: the other connections of the servers, and the client's. */
#define OTHER_FILES 896

struct serve_flags {
    struct serve_options options;
    const char *log_level;
    const char *autoscaler;
    int64_t max_held_binds;
    bool extender_open;
    bool mark_members;
};

/* clang-format off */
#define WEBHOOK_FLAGS(options)                                                                 \
    {"webhook-listen", "HOST:PORT", "Serve the admission webhook", .text = &(options).listen}, \
    {"webhook-service", "NAME", "The Service through which the API server calls it",           \
     .text = &(options).service},                                                              \
    {"webhook-url", "URL", "Where else the API server calls it; else at --webhook-listen",     \
     .text = &(options).url},                                                                  \
    {"webhook-cert", "FILE", "Its certificate; else muster makes and renews one",              \
     .text = &(options).tls_paths.certificate},                                                \
    {"webhook-key", "FILE", "The certificate's key", .text = &(options).tls_paths.key},        \
    {"webhook-ca", "FILE", "The CA that the API server is to trust for it",                    \
     .text = &(options).ca_path},                                                              \
    {"webhook-cert-lifetime", "DURATION", "Of a certificate that muster makes",                \
     .duration_ms = &(options).lifetime_ms}
/* clang-format on */

static void read_flags(struct serve_flags *given, int argc, char **argv)
{
    struct serve_options *options = &given->options;
    struct extender_options *extender = &options->extender;
    struct build_options *build = &options->jobs.build;
    const struct flag flags[] = {
        {"kubeconfig", "FILE", "The cluster; else KUBECONFIG, else the pod's service account",
         .text = &options->kubeconfig},
        {"context", "NAME", "The kubeconfig's context", .text = &options->context},
        {"namespace", "NAME",
         "Where the ConfigMap and the Lease are; else the pod's, or muster-system",
         .text = &options->namespace},
        {"queues", "FILE", "The queue file; else queues.yaml in the ConfigMap muster-config",
         .text = &options->queues},
        API_PORT_FLAGS(options->port),
        {"allowed-hosts", "NAME,...", "Further host names by which people reach the UI and the API",
         .text = &options->allowed_hosts},
        {"anonymous-read", NULL, "Allow reading without a token beyond loopback too",
         .toggle = &options->anonymous_read},
        {"launch-timeout", "DURATION", "How long a gang may take to bind, plus time for its size",
         .duration_ms = &options->sched.launch_timeout},
        {"replace-timeout", "DURATION",
         "How long a lost member may fit nowhere before its gang is requeued",
         .duration_ms = &options->sched.replace_timeout},
        {"ready-timeout", "DURATION", "How long a bound gang may take to get ready; 0 for no limit",
         .duration_ms = &options->jobs.ready_timeout},
        {"scheduler-name", "NAME", "The kube-scheduler profile that calls the extender",
         .text = &build->scheduler_name},
        {"mark-members", NULL,
         "Give members a limit of " MEMBER_RESOURCE ": 0, for the cluster's own scheduler",
         .toggle = &given->mark_members},
        {"cluster-domain", "DOMAIN", "Written after .svc in TF_CONFIG, such as cluster.local",
         .text = &build->cluster_domain},
        {"pytorch-init-image", "IMAGE", "In which PyTorch workers wait for their master",
         .text = &build->pytorch_init_image},
        {"kubectl-delivery-image", "IMAGE", "Which gives an MPIJob v1 launcher its kubectl",
         .text = &build->kubectl_delivery_image},
        {"namespace-selector", "SELECTOR",
         "The namespaces to manage, or * for all; else those that opt in beside an operator",
         .text = &options->scope.selector},
        {"kinds", "KIND=MODE,...", "Make kinds managed, admit-only or off",
         .text = &options->scope.kinds},
        {"observe", NULL, "Show what muster would decide, and write nothing",
         .toggle = &options->scope.observe},
        {"scheduler-aliases", "NAME,...",
         "Also take pods that name these, such as yunikorn,volcano",
         .text = &options->routing.aliases},
        {"route-gpu-pods", NULL, "With the webhook, queue every GPU pod of the managed namespaces",
         .toggle = &options->routing.gpu_pods},
        {"autoscaler", "WAY",
         "How gangs ask for nodes: auto, off, provisioning-request or placeholders",
         .text = &given->autoscaler},
        {"provisioning-class", "CLASS", "Of ProvisioningRequests, such as " QUEUED_CLASS,
         .text = &options->capacity.class},
        WEBHOOK_FLAGS(options->webhook),
        {"log-level", "LEVEL", "debug, info, warn or error", .text = &given->log_level},
        {"extender-listen", "HOST:PORT", "For kube-scheduler", .text = &extender->listen},
        {"extender-cert", "FILE", "Serve the extender over TLS with this certificate",
         .text = &extender->tls_paths.certificate},
        {"extender-key", "FILE", "The certificate's key", .text = &extender->tls_paths.key},
        {"extender-client-ca", "FILE", "Require a client certificate from this CA",
         .text = &extender->tls_paths.client_ca},
        {"extender-client-name", "NAME", "Require that it has this common name",
         .text = &extender->client_name},
        {"extender-allow-anyone", NULL, "Allow an extender beyond loopback without a client CA",
         .toggle = &given->extender_open},
        {"bind-hold", "DURATION",
         "How long to hold a bind call; below kube-scheduler's httpTimeout",
         .duration_ms = &extender->binder.hold_ms},
        {"max-held-binds", "COUNT", "How many bind calls to hold at once",
         .number = &given->max_held_binds},
        {"leader-elect", NULL, "Decide only while holding a Lease, so that replicas can stand by",
         .toggle = &options->leader_elect},
        {"advertise", "HOST:PORT", "Where other replicas reach this one's extender",
         .text = &options->advertise},
        {"relay-tls", NULL,
         "Listen there for them, with keys that muster keeps in the Secret muster-extender",
         .toggle = &options->relay_tls},
        {"pod-name", "NAME",
         "This replica's pod, which gets the label muster/leader while it leads",
         .text = &options->pod_name},
        {"lease-name", "NAME", "The Lease's name", .text = &options->lease_name},
        {"lease-duration", "DURATION", "How long a silent leader keeps the Lease",
         .duration_ms = &options->lease_duration_ms},
        {0},
    };
    const struct usage usage = {
        .synopsis = "serve [FLAGS]",
        .about = "Runs the scheduler: queues jobs, creates their pods, and answers kube-scheduler.",
        .examples = "  muster serve --kubeconfig ~/.kube/config --queues queues.yaml\n",
        .flags = flags,
    };

    flags_parse(&usage, argc, argv);
}

static bool set_log_level(const char *name, struct error *err)
{
    return log_set_level_named(name, err) || error_wrap(err, "--log-level");
}

static bool check_extender(const struct serve_flags *given, struct error *err)
{
    const struct extender_options *extender = &given->options.extender;

    if (!extender->tls_paths.certificate != !extender->tls_paths.key)
        return error_set(err, "--extender-cert and --extender-key go together");
    if (extender->tls_paths.client_ca && !extender->tls_paths.certificate)
        return error_set(err, "--extender-client-ca needs --extender-cert");
    if (extender->client_name && !extender->tls_paths.client_ca)
        return error_set(err, "--extender-client-name needs --extender-client-ca");
    if (!address_is_loopback(extender->listen) && !extender->tls_paths.client_ca &&
        !given->extender_open)
        return error_set(err,
                         "--extender-listen %s would let anyone who reaches it bind pods; pass "
                         "--extender-client-ca, or --extender-allow-anyone",
                         extender->listen);
    if (given->options.relay_tls && (!given->options.advertise || extender->client_name))
        return error_set(err, "--relay-tls needs --advertise, and no --extender-client-name");
    if (given->options.advertise && !given->options.relay_tls && extender->tls_paths.certificate &&
        !extender->tls_paths.client_ca)
        return error_set(err, "--advertise over TLS needs --extender-client-ca");
    if (given->max_held_binds < 1 || given->max_held_binds > MAX_HELD_BINDS)
        return error_set(err, "--max-held-binds must be from 1 to %d", MAX_HELD_BINDS);
    return true;
}

static bool check_domain(const char *domain, struct error *err)
{
    if (domain && domain[strspn(domain, DNS_LETTERS)] != '\0')
        return error_set(err, "--cluster-domain: \"%s\" is not a DNS name", domain);
    return true;
}

static bool check_times(const struct serve_options *options, struct error *err)
{
    if (options->sched.launch_timeout == 0)
        return error_set(err, "--launch-timeout must be above 0");
    if (options->extender.binder.hold_ms == 0)
        return error_set(err, "--bind-hold must be above 0");
    if (options->lease_duration_ms == 0 || options->lease_duration_ms % SECOND_MS != 0)
        return error_set(err, "--lease-duration must be a whole number of seconds, above 0");
    return true;
}

static bool settle_scope(struct serve_options *options, struct error *err)
{
    options->routing.scheduler_name = options->jobs.build.scheduler_name;
    if (options->scope.observe && (options->leader_elect || options->webhook.listen))
        return error_set(err, "--observe writes nothing, so it cannot go with --leader-elect or "
                              "--webhook-listen");
    /* Nothing is launched, so a gang that would have started must keep its room. */
    if (options->scope.observe)
        options->sched.launch_timeout = options->sched.replace_timeout = YEAR_MS;
    return scope_options_check(&options->scope, kind_table, err) &&
           webhook_options_check(&options->webhook, &options->routing, err);
}

static bool check_class(const char *class, struct error *err)
{
    if (!*class || class[strspn(class, DNS_LETTERS)] != '\0')
        return error_set(err, "--provisioning-class: \"%s\" is not a DNS name", class);
    return !text_starts_with(class, "check-capacity.") ||
           error_set(err, "--provisioning-class: %s adds no nodes", class);
}

static bool settle_autoscaler(struct serve_flags *given, struct error *err)
{
    struct serve_options *options = &given->options;
    enum autoscaler_mode mode = 0;

    while (autoscaler_modes[mode] && !text_equal(autoscaler_modes[mode], given->autoscaler))
        mode++;
    if (!autoscaler_modes[mode])
        return error_set(
            err, "--autoscaler: \"%s\" is not auto, off, provisioning-request or placeholders",
            given->autoscaler);
    options->capacity.mode = mode;
    options->jobs.guards_nodes = mode != AUTOSCALER_OFF;
    options->jobs.dedicates_nodes = (mode == AUTOSCALER_AUTO || mode == AUTOSCALER_REQUESTS) &&
                                    text_equal(options->capacity.class, QUEUED_CLASS);
    if (options->jobs.dedicates_nodes) {
        options->sched.dedicated_taint = QUEUED_TAINT;
        options->sched.dedicated_label = QUEUED_LABEL;
    }
    return check_class(options->capacity.class, err);
}

/* Raises the limit on open files, and returns how many calls can be held under it. */
static size_t make_room_for_calls(int64_t wanted)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = MIN(limit.rlim_max, MAX(limit.rlim_cur, (rlim_t)wanted + OTHER_FILES));
    setrlimit(RLIMIT_NOFILE, &limit);

    int64_t room = MAX((int64_t)limit.rlim_cur - OTHER_FILES, 1);

    if (room < wanted)
        log_warn("the limit on open files leaves room for only %" PRId64 " held bind calls", room);
    return (size_t)MIN(room, wanted);
}

int cmd_serve(int argc, char **argv)
{
    struct serve_flags given = {
        .options.port.listen = "127.0.0.1:9080",
        .options.sched = sched_default_options(),
        .options.jobs = job_default_options(),
        .options.extender.listen = "127.0.0.1:8888",
        .options.extender.binder.hold_ms = 25 * SECOND_MS,
        .options.lease_name = "muster-controller",
        .options.lease_duration_ms = 15 * SECOND_MS,
        .options.webhook.lifetime_ms = YEAR_MS,
        .options.routing.gpu_pods = true,
        .log_level = "info",
        .options.capacity.class = ATOMIC_CLASS,
        .autoscaler = "auto",
        .max_held_binds = 4096,
    };
    struct error err;

    read_flags(&given, argc, argv);
    if (given.mark_members)
        given.options.jobs.build.member_resource = given.options.routing.member_resource =
            MEMBER_RESOURCE;
    if (!set_log_level(given.log_level, &err) || !check_extender(&given, &err) ||
        !check_times(&given.options, &err) || !api_port_options_check(&given.options.port, &err) ||
        !settle_scope(&given.options, &err) || !settle_autoscaler(&given, &err) ||
        !check_domain(given.options.jobs.build.cluster_domain, &err)) {
        command_fail("%s", err.text);
        return EXIT_USAGE;
    }
    given.options.extender.binder.max_held = make_room_for_calls(given.max_held_binds);
    return serve_daemon(&given.options, &err) ? EXIT_SUCCESS : command_fail("%s", err.text);
}
