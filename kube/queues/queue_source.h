/* queue_source.h - keeps the core's queues in step with a file or a ConfigMap.
 *
 * A bad version leaves the last good one in force, also across a restart. The default, unlimited
 * queues apply only while there is no ConfigMap and never was a good one. */
#ifndef MUSTER_KUBE_QUEUES_QUEUE_SOURCE_H
#define MUSTER_KUBE_QUEUES_QUEUE_SOURCE_H

#include <stdint.h>

#include "kube/link.h"
#include "kube/queues/queue_configmap.h"
#include "queue/acl.h"

struct queue_config;
struct queue_source;

struct queue_source_options {
    const char *namespace;
    const char *path; /* NULL for the ConfigMap */

    /* The file is bad from the start, and there is no good copy to use instead. */
    void (*failed)(void *context, const struct error *err);
    void *context;
};

/* Starts reading at once, and copies the strings. */
struct queue_source *queue_source_create(struct kube_client *client,
                                         const struct queue_source_options *options);

/* Accepts NULL. */
void queue_source_destroy(struct queue_source *source);

/* Once this replica leads: holds the driver until there are queues, and feeds it from then on.
 * `link` must outlive the source. */
void queue_source_attach(struct queue_source *source, const struct cluster_link *link);

struct queue_source_status {
    char *origin;          /* "/etc/queues.yaml", or "ConfigMap muster-system/muster-config" */
    char *text;            /* the queue file in force, in UTF-8; NULL if there is none */
    struct names warnings; /* about that text */
    char *problem;         /* why the latest version is not in force; NULL if it is */
    char *version;         /* the ConfigMap's resourceVersion; NULL if there is no ConfigMap */
    char *stored_text;     /* the queue file in that version, good or bad; NULL if it has none */
    int64_t loaded_at;     /* 0 until the queues are known */
    uint64_t loads;
    uint64_t rejections;
};

/* Borrowed, and changes between turns of the loop. */
const struct queue_source_status *queue_source_status(const struct queue_source *source);

/* The queues in force, or NULL until they are known. Borrowed likewise. */
const struct queue_config *queue_source_config(const struct queue_source *source);

#endif
