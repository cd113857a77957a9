/* recorder.h - Kubernetes Events, written at the lowest priority. Unless a warning has come after
 * them, they wait up to ten seconds for a lull in other writes. One that repeats its object's last
 * within ten minutes is left out.
 *
 * In a burst, warnings go first, and an object's waiting events are merged. A write that fails for
 * a passing cause is tried again for an hour. A warning that cannot be written, or finds no room to
 * wait, goes to the log. Of other events, the oldest is dropped when there is no room. */
#ifndef MUSTER_KUBE_RECORDER_H
#define MUSTER_KUBE_RECORDER_H

#include "kube/watch/informer.h"

/* From so many waiting events on, it is a burst. */
#define RECORDER_BURST 256

/* So many warnings may wait, and as many other events. */
#define RECORDER_WAITING_MAX 16384

struct recorder;

struct recorder *recorder_create(struct kube_client *client);

/* Logs the warnings that are not known to be written. Accepts NULL. */
void recorder_destroy(struct recorder *recorder);

struct event {
    const char *api_version; /* of the object */
    const char *kind;
    struct object_ref object;
    bool warning;
    const char *reason; /* one CamelCase word */
};

/* Has `watcher` see each event that is to be written. There is one at a time, and NULL stops it. */
typedef void event_watcher(void *context, const struct event *event, const char *message);
void recorder_watch(struct recorder *recorder, event_watcher *watcher, void *context);

/* Copies what it needs. A NULL recorder drops the event. */
void recorder_emit(struct recorder *recorder, const struct event *event, const char *format, ...)
    PRINTF_LIKE(3, 4);

#endif
