/* lease.h - leader election on a Lease. Candidates watch it, so they take a released one at once,
 * and an abandoned one when it has not changed for its duration by their own clock. */
#ifndef MUSTER_KUBE_REPLICA_LEASE_H
#define MUSTER_KUBE_REPLICA_LEASE_H

#include "kube/client/client.h"
#include "net/loop.h"

struct lease;

struct lease_options {
    const char *namespace;
    const char *name;
    const char *address; /* published for the other candidates while leading; may be NULL */
    int64_t duration_ms; /* whole seconds; the leader gives up after two thirds of it unrenewed */

    /* Each is called at most once. A lease that is lost is never sought again. */
    loop_callback *acquired;
    void (*lost)(void *context, const char *why);
    void *context;
};

/* Starts campaigning, as the host's name with a random suffix. Copies the strings. */
struct lease *lease_create(struct kube_client *client, const struct lease_options *options);

/* Accepts NULL. */
void lease_destroy(struct lease *lease);

/* Reads the clock, so it is right even just after the process has been stalled. */
bool lease_is_held(const struct lease *lease);

/* Who was last seen to hold it, or NULL. */
const char *lease_holder(const struct lease *lease);

/* The address that the holder has published, or NULL. */
const char *lease_holder_address(const struct lease *lease);

/* Stops campaigning, and frees the Lease for others if it is ours. No callback follows. The write
 * is among the client's unfinished requests until it ends. */
void lease_release(struct lease *lease);

#endif
