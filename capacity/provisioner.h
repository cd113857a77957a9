/* provisioner.h - tells a node autoscaler of the core's scale-ups, and the core of its answers.
 *
 * All that it makes is named after a scale-up, and labelled. After a restart it finds those objects
 * again, goes on with the ones that the core still wants, and removes the rest. */
#ifndef MUSTER_CAPACITY_PROVISIONER_H
#define MUSTER_CAPACITY_PROVISIONER_H

#include "capacity/presence.h"
#include "kube/link.h"

struct provisioner;
struct error;

enum autoscaler_mode {
    AUTOSCALER_AUTO,
    AUTOSCALER_OFF,
    AUTOSCALER_REQUESTS,
    AUTOSCALER_PLACEHOLDERS,
};

/* As the flag has them, and then NULL. */
extern const char *const autoscaler_modes[];

#define ATOMIC_CLASS "best-effort-atomic-scale-up.autoscaling.x-k8s.io"

/* Its strings must outlive the result. */
struct provisioner_options {
    enum autoscaler_mode mode;
    const char *class;     /* of ProvisioningRequests */
    const char *namespace; /* muster's own */
    const char *pod_name;  /* this replica's; may be NULL */
};

/* Holds the driver until it knows whether there is an autoscaler. Call it before the loop next
 * turns. */
struct provisioner *provisioner_create(const struct cluster_link *link,
                                       const struct provisioner_options *options);

/* Accepts NULL. */
void provisioner_destroy(struct provisioner *provisioner);

struct provisioner_status {
    enum autoscaler_mode mode; /* as it was given */
    enum autoscaler_mode way;  /* how the next gang would ask: never AUTOSCALER_AUTO */
    const char *class;
    struct autoscalers found;
    bool ignores_requests; /* one was not accepted, so placeholders are used for now */
};

struct provisioner_status provisioner_status(const struct provisioner *provisioner);

#endif
