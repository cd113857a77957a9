/* credentials.h - where an API server is and how to log in, from a kubeconfig or a pod's own
 * service account. */
#ifndef MUSTER_KUBE_CLIENT_CREDENTIALS_H
#define MUSTER_KUBE_CLIENT_CREDENTIALS_H

#include <stdbool.h>

#include "base/vec.h"
#include "net/http_client.h"

struct error;

struct exec_plugin {
    VEC(char *) argv; /* empty if there is no plugin */
    VEC(char *) env;  /* "NAME=value" */
    char *api_version;
    char *install_hint;
    bool wants_cluster;
};

/* Owns its strings. Certificates and keys are PEM text. Any but the first two may be NULL. */
struct credentials {
    char *server;
    char *namespace; /* of the context or the pod; "default" if neither says */
    bool in_cluster;
    char *ca;
    char *server_name;
    char *proxy;
    bool insecure;
    char *daemon; /* muster's own address, from the cluster's extension named "muster" */

    char *certificate;
    char *key;
    char *token;
    char *token_file; /* read again as it changes */
    struct exec_plugin exec;
};

/* Reads `path`; if that is NULL, the files in KUBECONFIG, else the pod's service account, else
 * ~/.kube/config. A NULL `context` means the current one. The caller destroys the result. */
struct credentials *credentials_load(const char *path, const char *context, struct error *err);

/* For a kubeconfig that someone else wrote: refuses one that names a file or a command. */
struct credentials *credentials_parse_untrusted(const char *text, size_t len, struct error *err);

/* `directory` holds token, ca.crt and namespace. */
struct credentials *credentials_in_cluster(const char *host, const char *port,
                                           const char *directory, struct error *err);

/* Reads `token_file` into `token`, which stays as it was on failure. */
bool credentials_read_token(struct credentials *credentials, struct error *err);

/* How to connect to the server. It borrows from `credentials`. */
struct http_origin credentials_origin(const struct credentials *credentials);

/* Accepts NULL. */
void credentials_destroy(struct credentials *credentials);

#endif
