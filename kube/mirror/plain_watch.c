/* plain_watch.c - the informers of storage and devices. */
#include "kube/mirror/mirror_state.h"

static void on_changed(void *context, json_object *object)
{
    const struct plain_watch *watch = context;
    const struct object_ref ref = object_ref_of(object);

    watch->put(watch, &ref, object);
}

static void on_deleted(void *context, const struct object_ref *ref)
{
    const struct plain_watch *watch = context;

    watch->put(watch, ref, NULL);
}

static void on_synced(void *context)
{
    const struct plain_watch *watch = context;
    struct mirror *mirror = watch->mirror;

    if (watch->slot >= WATCH_DEVICES && ++mirror->devices->synced_count == DEVICE_KINDS)
        mirror_watch_pods(mirror);
    mirror_on_synced(mirror);
}

void mirror_watch_plain(struct plain_watch watch, struct informer_spec spec)
{
    struct mirror *mirror = watch.mirror;

    mirror->plain_watches[watch.slot] = watch;
    spec.changed = on_changed;
    spec.deleted = on_deleted;
    spec.synced = on_synced;
    spec.context = &mirror->plain_watches[watch.slot];
    mirror->informers[watch.slot] = informer_create(mirror->client, &spec);
}
