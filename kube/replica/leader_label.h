/* leader_label.h - keeps the label muster/leader on the pod of the replica that holds a Lease, and
 * off the others, so that a Service can select the leader. Its value is the Lease's name. */
#ifndef MUSTER_KUBE_REPLICA_LEADER_LABEL_H
#define MUSTER_KUBE_REPLICA_LEADER_LABEL_H

#include "kube/replica/lease.h"

struct leader_label;

/* `pod` is this replica's, in the Lease's namespace. Borrows everything. */
struct leader_label *leader_label_create(struct kube_client *client, const struct lease *lease,
                                         const struct lease_options *names, const char *pod);

/* Looks again at once, as after taking the Lease. Both accept NULL. */
void leader_label_refresh(struct leader_label *label);
void leader_label_destroy(struct leader_label *label);

#endif
