#include "cmd/api_port.h"

#include "api/api.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/log.h"
#include "kube/client/client.h"
#include "kube/replica/tls_secret.h"
#include "net/address.h"
#include "net/tls_files.h"

struct api_port {
    struct http_server *server;
    struct tls_files files;
    struct tls_secret *secret;
    char *service_host;
    char *full_service_host;
};

bool api_port_options_check(const struct api_port_options *options, struct error *err)
{
    if (!options->tls_paths.certificate != !options->tls_paths.key)
        return error_set(err, "--tls-cert and --tls-key go together");
    if (options->tls_auto && options->tls_paths.certificate)
        return error_set(err, "give --tls-cert or --tls-auto, not both");
    return true;
}

/* The certificate is for the Service `muster`, and for a port that is forwarded to it. */
static struct http_server *serve_own_certificate(struct api_port *port, struct kube_client *client,
                                                 const char *namespace,
                                                 const struct http_server_options *http,
                                                 struct error *err)
{
    port->service_host = xasprintf("muster.%s.svc", namespace);
    port->full_service_host = xasprintf("%s.cluster.local", port->service_host);

    const struct tls_secret_options options = {
        .namespace = namespace,
        .name = "muster-api",
        .certificate.name = "muster API",
        .certificate.hosts = {port->service_host, port->full_service_host, "muster", "localhost",
                              "127.0.0.1", "::1"},
        .certificate.lifetime_ms = YEAR_MS,
    };

    port->secret = tls_secret_create(client, &options, err);
    return port->secret ? tls_secret_serve(port->secret, http, err) : NULL;
}

struct api_port *api_port_open(const struct api_port_options *options, struct kube_client *client,
                               const char *namespace, http_handler *handle, void *context,
                               struct error *err)
{
    struct api_port *port = xcalloc(1, sizeof(*port));
    const struct http_server_options http = {
        .listen = options->listen,
        .max_body = API_BODY_MAX,
        .max_connections = API_CONNECTIONS_MAX,
        .idle_timeout_ms = MINUTE_MS,
        .handle = handle,
        .context = context,
    };

    port->server = options->tls_auto ? serve_own_certificate(port, client, namespace, &http, err)
                                     : tls_files_serve(&port->files, &options->tls_paths,
                                                       kube_client_loop(client), &http, err);
    if (!port->server) {
        api_port_close(port);
        return NULL;
    }
    if (!address_is_loopback(options->listen) && !options->tls_auto &&
        !options->tls_paths.certificate)
        log_warn("without --tls-cert or --tls-auto, callers' tokens reach %s as plain text",
                 options->listen);
    return port;
}

void api_port_close(struct api_port *port)
{
    if (!port)
        return;
    http_server_destroy(port->server);
    tls_files_clear(&port->files);
    tls_secret_destroy(port->secret);
    free(port->service_host);
    free(port->full_service_host);
    free(port);
}
