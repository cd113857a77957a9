/* api_port.h - the port for the UI, the API and probes, which the daemon and a hub both have. */
#ifndef MUSTER_CMD_API_PORT_H
#define MUSTER_CMD_API_PORT_H

#include "net/http_server.h"

struct api_port;
struct kube_client;

struct api_port_options {
    const char *listen;
    struct tls_options tls_paths;
    bool tls_auto; /* with a certificate of muster's own */
};

/* The rows of a table of flags that fill `options`. */
/* clang-format off */
#define API_PORT_FLAGS(options)                                                         \
    {"listen", "HOST:PORT", "For the UI, the API and probes", .text = &(options).listen}, \
    {"tls-cert", "FILE", "Serve those over TLS with this certificate",                  \
     .text = &(options).tls_paths.certificate},                                         \
    {"tls-key", "FILE", "The certificate's key", .text = &(options).tls_paths.key},     \
    {"tls-auto", NULL, "Or with one that muster keeps in the Secret muster-api",        \
     .toggle = &(options).tls_auto}
/* clang-format on */

/* The error names the flags. */
bool api_port_options_check(const struct api_port_options *options, struct error *err);

/* `namespace` is muster's own. It and the options' strings must outlive the result. */
struct api_port *api_port_open(const struct api_port_options *options, struct kube_client *client,
                               const char *namespace, http_handler *handle, void *context,
                               struct error *err);

/* Accepts NULL. */
void api_port_close(struct api_port *port);

#endif
