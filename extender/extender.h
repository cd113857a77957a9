/* extender.h - the server that kube-scheduler calls: /filter, /prioritize, /preempt and /bind. */
#ifndef MUSTER_EXTENDER_EXTENDER_H
#define MUSTER_EXTENDER_EXTENDER_H

#include "base/histogram.h"
#include "extender/binder.h"
#include "net/tls.h"

struct extender;
struct lease;

#define EXTENDER_BODY_MAX ((size_t)64 << 20)

/* Connections beyond the held bind calls, so that the other verbs always get in. */
#define EXTENDER_SPARE_CONNECTIONS 256

/* The name in the certificates that muster makes for the extender. */
#define EXTENDER_HOST "muster-extender"

struct extender_options {
    const char *listen;
    struct tls_options tls_paths;
    const char *client_name; /* if set, the common name that a client's certificate must have */
    struct binder_options binder;
};

/* Starts listening. The strings in `options` must outlive the result. */
struct extender *extender_create(struct loop *loop, const struct extender_options *options,
                                 struct error *err);

/* Also listens at `address` for other replicas, and relays to them, over mutual TLS with keys that
 * they share in a Secret of `namespace`. Without this, replicas use the port and the certificate
 * that kube-scheduler does. The strings must outlive the extender. */
bool extender_open_relay(struct extender *extender, struct kube_client *client,
                         const char *namespace, const char *address, struct error *err);

/* Why it does not have those keys yet, or NULL. */
const char *extender_problem(const struct extender *extender);

/* Until it is attached, it relays calls to the HOST:PORT that the Lease's holder has published. */
void extender_stand_by(struct extender *extender, const struct lease *lease);

/* Lets it answer once the driver is deciding. The parts must outlive it. Call this at most once,
 * and before the loop turns with the mirror. */
void extender_attach(struct extender *extender, const struct cluster_link *link);

/* How long the verb with this index took to answer, or bind to take its call; NULL past the last.
 */
const struct histogram *extender_latency(const struct extender *extender, size_t index,
                                         const char **verb);

/* From now on new calls get an error. Bindings under way go on. */
void extender_drain(struct extender *extender);

/* Fails the held calls. Destroy the mirror too before the loop turns again. Accepts NULL. */
void extender_destroy(struct extender *extender);

#endif
