/* idle_claims.h - frees the devices that an abandoned launch has left allocated.
 *
 * kube-scheduler allocates a pod's claims before it asks to bind the pod. If that is refused it
 * takes the pod off the claims and leaves their devices, and nothing in Kubernetes frees those. */
#ifndef MUSTER_LAUNCH_IDLE_CLAIMS_H
#define MUSTER_LAUNCH_IDLE_CLAIMS_H

struct cluster_link;
struct idle_claims;

/* Borrows the link. */
struct idle_claims *idle_claims_create(const struct cluster_link *link);

/* Accepts NULL. */
void idle_claims_destroy(struct idle_claims *claims);

#endif
