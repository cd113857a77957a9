/* queue_configmap.h - follows the ConfigMap muster-config, and carries the chart's `queues` value
 * into it.
 *
 * People edit muster-config, so the chart does not own it. The chart puts its value in a second
 * ConfigMap, and muster-config bears the digest of the last value that it took. So an unchanged
 * value leaves an edit alone. A changed one replaces the text, and an edit is saved beside it. */
#ifndef MUSTER_KUBE_QUEUES_QUEUE_CONFIGMAP_H
#define MUSTER_KUBE_QUEUES_QUEUE_CONFIGMAP_H

#include "net/json.h"

#define QUEUE_CONFIGMAP_NAME "muster-config"
#define CHART_QUEUES_NAME "muster-chart-queues"
#define REPLACED_QUEUES_KEY "replaced.yaml"

struct kube_client;
struct queue_configmap;

struct queue_configmap_listener {
    /* Called once both are known, and after each change. `configmap` is muster-config as it is or
     * is about to be, or NULL; it has no resourceVersion if it has yet to be created.
     * `chart_problem` says why the chart's new value is refused, or is NULL. Both are lent. */
    void (*changed)(void *context, json_object *configmap, const char *chart_problem);

    /* The chart's value has taken an edit's place. */
    void (*replaced_edit)(void *context);
    void *context;
};

/* `namespace` must outlive the result. Only a replica that may write carries the value over, but
 * every one reports it. */
struct queue_configmap *queue_configmap_create(struct kube_client *client, const char *namespace,
                                               const struct queue_configmap_listener *listener);

/* Accepts NULL. */
void queue_configmap_destroy(struct queue_configmap *follower);

#endif
