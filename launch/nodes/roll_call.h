/* roll_call.h - finds out whether a node was still alive after some moment.
 *
 * Kubernetes takes most of a minute to notice a dead node, and by then its pods' peers have failed.
 * A node's Lease tells within seconds. It is read twice, so no two clocks are compared. */
#ifndef MUSTER_LAUNCH_NODES_ROLL_CALL_H
#define MUSTER_LAUNCH_NODES_ROLL_CALL_H

#include <stdint.h>

#include "kube/link.h"

struct roll_call;

/* Call it before the loop first turns. */
struct roll_call *roll_call_create(const struct cluster_link *link);
void roll_call_destroy(struct roll_call *roll_call);

enum node_answer {
    NODE_PRESENT, /* it is Ready, and has renewed its Lease since, or has none */
    NODE_AWAITED, /* ask again in a moment */
    NODE_ABSENT,  /* it is gone or not Ready, or has only become Ready again since the failure */
};

/* `failed_at` is when a member failed, by the cluster's clocks, and `seen_at` when muster saw that.
 */
enum node_answer roll_call_ask(struct roll_call *roll_call, const char *node, int64_t failed_at,
                               int64_t seen_at);

/* Since when its kubelet has said that it is not Ready, as in a shutdown; else 0. */
int64_t roll_call_leaving_since(const struct roll_call *roll_call, const char *node);

#endif
