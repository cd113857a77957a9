/* mirror_storage.c - claims, volumes, classes and what CSI drivers report. */
#include "cluster/cluster.h"
#include "kube/decode/storage.h"
#include "kube/driver.h"
#include "kube/mirror/mirror_state.h"
#include "sched/view.h"

#define STORAGE_API "/apis/storage.k8s.io/v1/"

const struct storage *mirror_storage(const struct mirror *mirror)
{
    return &sched_cluster(driver_sched(mirror->driver))->storage;
}

/* Whether the shapes of pods that mount the claim could differ. Either may be NULL. */
static bool changes_shapes(const struct claim *old, const struct claim *new)
{
    return !old || !new || old->is_bound != new->is_bound || old->is_unusable != new->is_unusable;
}

static void put(const struct plain_watch *watch, const struct object_ref *ref, json_object *object)
{
    struct mirror *mirror = watch->mirror;
    enum storage_kind kind = (enum storage_kind)(watch->slot - WATCH_STORAGE);
    const struct object_key key = object_key(ref->namespace, ref->name);
    const char *name = *ref->namespace ? key.text : ref->name;
    void *decoded = object ? decode_storage(kind, object) : NULL;
    const char *affected = NULL;

    if (kind == STORAGE_VOLUME)
        affected = json_text(object ? object : ref->last, "spec.claimRef.namespace");
    if (kind == STORAGE_CLAIM &&
        changes_shapes(storage_get(mirror_storage(mirror), STORAGE_CLAIM, name), decoded))
        affected = ref->namespace;
    sched_put_storage(driver_change(mirror->driver), kind, name, decoded);
    if (affected && mirror_is_synced(mirror)) {
        mirror_recheck_claims(mirror, affected, NULL);
        MIRROR_NOTIFY(mirror, claims_changed, affected, NULL);
    }
}

void mirror_watch_storage(struct mirror *mirror)
{
    static const char *const paths[STORAGE_KINDS] = {
        [STORAGE_CLAIM] = "/api/v1/persistentvolumeclaims",
        [STORAGE_VOLUME] = "/api/v1/persistentvolumes",
        [STORAGE_CLASS] = STORAGE_API "storageclasses",
        [STORAGE_CAPACITY] = STORAGE_API "csistoragecapacities",
        [STORAGE_DRIVER] = STORAGE_API "csidrivers",
        [STORAGE_NODE_DRIVERS] = STORAGE_API "csinodes",
        [STORAGE_ATTACHMENT] = STORAGE_API "volumeattachments",
    };

    for (size_t kind = 0; kind < STORAGE_KINDS; kind++)
        mirror_watch_plain((struct plain_watch){mirror, WATCH_STORAGE + kind, put},
                           (struct informer_spec){.path = paths[kind]});
}
