/* recorder.h - Kubernetes Events, written at the lowest priority. Unless there is a warning among
 * them, they wait up to ten seconds for a lull in other writes. One that repeats its object's last
 * within ten minutes is dropped, and so is the oldest once 4,096 wait. */
#ifndef MUSTER_KUBE_RECORDER_H
#define MUSTER_KUBE_RECORDER_H

#include "kube/watch/informer.h"

struct recorder;

struct recorder *recorder_create(struct kube_client *client);

/* Accepts NULL. */
void recorder_destroy(struct recorder *recorder);

struct event {
    const char *api_version; /* of the object */
    const char *kind;
    struct object_ref object;
    bool warning;
    const char *reason; /* one CamelCase word */
};

/* Copies what it needs. A NULL recorder drops the event. */
void recorder_emit(struct recorder *recorder, const struct event *event, const char *format, ...)
    PRINTF_LIKE(3, 4);

#endif
