/* presence.h - finds out which node autoscalers the cluster has. A managed one has no Deployment to
 * be seen, but the Cluster Autoscaler keeps a ConfigMap of its status, and Karpenter has NodePools.
 */
#ifndef MUSTER_CAPACITY_PRESENCE_H
#define MUSTER_CAPACITY_PRESENCE_H

#include "net/json.h"

struct cluster_link;
struct presence;

struct autoscalers {
    bool cluster_autoscaler;
    bool karpenter;
};

#define AUTOSCALER_STATUS_PATH \
    "/api/v1/configmaps?fieldSelector=metadata.name%3Dcluster-autoscaler-status"
#define NODE_POOLS_PATH "/apis/karpenter.sh/v1/nodepools?limit=1"

/* Whether the list at AUTOSCALER_STATUS_PATH shows one that runs. */
bool shows_cluster_autoscaler(json_object *list, int64_t now);

/* Looks at once, and then every minute. `answered` is called after each look, failed or not. */
struct presence *presence_create(const struct cluster_link *link, void (*answered)(void *context),
                                 void *context);

/* Accepts NULL. */
void presence_destroy(struct presence *presence);

/* Accepts NULL. A look that fails leaves what the last one found. */
struct autoscalers presence_found(const struct presence *presence);

/* Whether the server has ever answered both questions. */
bool presence_is_known(const struct presence *presence);

#endif
