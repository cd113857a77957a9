/* webhook.h - the admission webhook: its server, its certificate, and its registration. Every
 * replica answers; only the leader writes. */
#ifndef MUSTER_WEBHOOK_WEBHOOK_H
#define MUSTER_WEBHOOK_WEBHOOK_H

#include "net/tls.h"
#include "workload/routing.h"

struct kube_client;
struct queue_source;
struct review_policy;
struct scope;
struct webhook;

/* The strings must outlive the webhook. */
struct webhook_options {
    const char *listen;  /* NULL for no webhook */
    const char *service; /* in muster's namespace, on port 443; NULL to be called at `url` */
    const char *url;     /* "https://HOST:PORT"; NULL for the address that it listens on */

    /* Files that somebody else renews. Without them muster makes its own. */
    struct tls_options tls_paths;
    const char *ca_path;
    int64_t lifetime_ms; /* of a certificate of its own */
};

/* The error names the flags. */
bool webhook_options_check(const struct webhook_options *options, const struct routing *routing,
                           struct error *err);

struct webhook_setting {
    struct kube_client *client;
    struct scope *scope;
    const char *namespace; /* muster's own */
    struct routing routing;
    const struct queue_source *queues;
};

/* All that `setting` points at must outlive the result. NULL if it cannot listen, or
 * supplied files are unusable. */
struct webhook *webhook_create(const struct webhook_options *options,
                               const struct webhook_setting *setting, struct error *err);

/* Once this replica leads and the scope is known: keeps the registration.
 * Accepts NULL, like the rest. */
void webhook_lead(struct webhook *webhook);

/* Why it does not answer yet, or has never been registered by this leader; else NULL. */
const char *webhook_problem(const struct webhook *webhook);

/* How it changes what it reviews; NULL for a NULL webhook. */
const struct review_policy *webhook_policy(const struct webhook *webhook);

void webhook_destroy(struct webhook *webhook);

#endif
