/* queue_backup.h - the last good queue file, kept in a ConfigMap so that it outlasts a restart. */
#ifndef MUSTER_KUBE_QUEUES_QUEUE_BACKUP_H
#define MUSTER_KUBE_QUEUES_QUEUE_BACKUP_H

#include <stdbool.h>

#define QUEUE_BACKUP_NAME "muster-last-good-queues"

struct kube_client;
struct queue_backup;

/* `origin` says where the queue file comes from. A copy from elsewhere counts as absent. */
struct queue_backup *queue_backup_create(struct kube_client *client, const char *namespace,
                                         const char *origin);

/* Accepts NULL. */
void queue_backup_destroy(struct queue_backup *backup);

/* `text` is lent, and NULL if there is no copy. Unless `is_sure`, the server gave no answer. */
typedef void queue_backup_loaded(void *context, const char *text, bool is_sure);

/* Tries once. Call it again only after the callback. */
void queue_backup_load(struct queue_backup *backup, queue_backup_loaded *loaded, void *context);

/* Keeps trying until the latest text is stored. */
void queue_backup_save(struct queue_backup *backup, const char *text);

#endif
