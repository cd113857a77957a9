/* mirror_state.h - what the files of this folder share. Private to them. */
#ifndef MUSTER_KUBE_MIRROR_MIRROR_STATE_H
#define MUSTER_KUBE_MIRROR_MIRROR_STATE_H

#include "cluster/devices/forecast.h"
#include "cluster/storage.h"
#include "kube/mirror/mirror.h"
#include "net/loop.h"

#define DEVICE_KINDS 4
#define RULE_VERSIONS 3

enum {
    WATCH_NODES,
    WATCH_PODS,
    WATCH_NAMESPACES,
    WATCH_QUOTAS,
    WATCH_PRIORITIES,
    WATCH_STORAGE,                                 /* and on: one for each enum storage_kind */
    WATCH_DEVICES = WATCH_STORAGE + STORAGE_KINDS, /* and on; claims are the first */
    WATCH_COUNT = WATCH_DEVICES + DEVICE_KINDS,
};

/* A watch whose objects go to one function, which gets NULL for a deleted one. */
struct plain_watch {
    struct mirror *mirror;
    size_t slot; /* among the WATCH_ values */
    void (*put)(const struct plain_watch *watch, const struct object_ref *ref, json_object *object);
};

struct mirrored_devices {

    size_t synced_count;
    struct informer *rules[RULE_VERSIONS]; /* NULL until there is a slice */
    struct strmap templates;               /* "NAMESPACE/NAME" to a struct claim_spec */
    struct forecasts forecasts;
    struct timer review;
};

struct mirror {
    struct kube_client *client;
    struct driver *driver;
    struct recorder *recorder; /* or NULL */
    struct informer *informers[WATCH_COUNT];
    size_t synced_count;
    struct timer outage_check;
    VEC(struct mirror_listener) listeners;
    struct plain_watch plain_watches[WATCH_COUNT];
    struct mirrored_devices *devices;
    struct strmap priorities; /* name to struct priority_class */

    struct strmap with_claims; /* UID to the JSON of an unbound pod that has claims */
    struct strmap unconfirmed; /* UID to a pod known only from its creation */
    struct strmap deleted;     /* UID to when that pod's deletion was seen; oldest first */
};

/* Calls one callback of every listener that has it. */
#define MIRROR_NOTIFY(mirror, callback, ...)                          \
    do {                                                              \
        VEC_EACH (listener, &(mirror)->listeners) {                   \
            if (listener->callback)                                   \
                listener->callback(listener->context, ##__VA_ARGS__); \
        }                                                             \
    } while (0)

/* The pod informer's callbacks. */
void mirror_on_pod(void *context, json_object *pod);
void mirror_on_pod_deleted(void *context, const struct object_ref *ref);

/* Tells the core again of the unbound pods with claims. See `claims_changed` in mirror.h. */
void mirror_recheck_claims(struct mirror *mirror, const char *namespace, const char *source);
void mirror_recheck_pod(struct mirror *mirror, const char *uid);

void mirror_clear_pods(struct mirror *mirror);

/* Call it as each informer has its first list. */
void mirror_on_synced(struct mirror *mirror);

/* `spec` needs only its path, and whether the kind is optional. */
void mirror_watch_plain(struct plain_watch watch, struct informer_spec spec);

void mirror_watch_storage(struct mirror *mirror);
const struct storage *mirror_storage(const struct mirror *mirror);

/* A pod's shape rests on its claims, so pods are listed once those are in. */
void mirror_watch_devices(struct mirror *mirror);
void mirror_watch_pods(struct mirror *mirror);
void mirror_clear_devices(struct mirror *mirror);

/* Adds the pod's ResourceClaims to a draft that has its request. `uid` may be NULL. */
void mirror_add_claims(const struct mirror *mirror, json_object *pod, const char *uid,
                       struct pod_shape *draft);

#endif
