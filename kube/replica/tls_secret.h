/* tls_secret.h - a certificate that muster makes and renews itself, in a Secret that all replicas
 * follow. Nothing secret then has to come from the chart, so rendering it twice gives the same. */
#ifndef MUSTER_KUBE_REPLICA_TLS_SECRET_H
#define MUSTER_KUBE_REPLICA_TLS_SECRET_H

#include "net/certificate.h"
#include "net/http_server.h"

struct kube_client;
struct tls_secret;

/* The strings must outlive the result. */
struct tls_secret_options {
    const char *namespace;
    const char *name;
    struct certificate_spec certificate;

    /* Replicas may want different hosts, and would then replace each other's certificates. Without
     * this any replica writes, so that a new one need not wait for an older leader. */
    bool only_leader_writes;

    loop_callback *changed; /* another certificate is in use; may be NULL */
    void *context;
};

/* NULL if no certificate can be made. */
struct tls_secret *tls_secret_create(struct kube_client *client,
                                     const struct tls_secret_options *options, struct error *err);

/* Accepts NULL. */
void tls_secret_destroy(struct tls_secret *secret);

/* Like http_server_create(), with the certificate in place of `options->tls`. Until the Secret has
 * been read the server shows one that nobody trusts. Destroy the two in the same turn. */
struct http_server *tls_secret_serve(struct tls_secret *secret,
                                     const struct http_server_options *options, struct error *err);

/* Why the certificate in use is not yet one from the Secret, or NULL. Accepts NULL. */
const char *tls_secret_problem(const struct tls_secret *secret);

/* What is in use, borrowed until the next turn. `client_ca` is always its authority. */
const struct tls_options *tls_secret_pem(const struct tls_secret *secret);

#endif
