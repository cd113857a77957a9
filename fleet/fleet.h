/* fleet.h - the hub: sends each job to a member cluster that has room for it, and follows it there.
 *
 * The hub's API server and the members are the only store. See docs/fleet.md. */
#ifndef MUSTER_FLEET_FLEET_H
#define MUSTER_FLEET_FLEET_H

#include "base/list.h"
#include "base/strmap.h"
#include "kinds/kubeflow/spec.h"

#define FLEET_DEFAULT_NAMESPACE "muster-system"

struct fleet;
struct kube_client;

/* Its strings must outlive the fleet. */
struct fleet_options {
    const char *namespace;    /* where the members' Secrets are */
    int64_t admit_timeout;    /* after which a job that its member has not admitted is withdrawn */
    int64_t member_timeout;   /* after which a silent member is unhealthy */
    int64_t reserve_after;    /* after which later jobs leave a waiting one a member; 0 for never */
    const char *dispatch_all; /* kinds that need no `managedBy`, joined by commas; may be NULL */
};

/* The error names the flag. */
bool fleet_options_check(const struct fleet_options *options, struct error *err);

/* Without a namespace. */
struct fleet_options fleet_default_options(void);

/* `hub` must outlive the result. */
struct fleet *fleet_create(struct kube_client *hub, const struct fleet_options *options);

/* Accepts NULL. */
void fleet_destroy(struct fleet *fleet);

/* Why it is not dispatching yet, or NULL. */
const char *fleet_unreadiness(const struct fleet *fleet);

/* Whoever uses a member's client beyond the present turn. */
struct fleet_borrower {
    struct link link; /* unlink it when done */

    /* The client is about to be destroyed: close its streams, and cancel its requests. */
    void (*recall)(struct fleet_borrower *borrower);
};

#endif
