#include "kube/kind_watch.h"

#include "base/strmap.h"
#include "base/text.h"

struct kind_watch {
    struct informer_spec owner; /* only its callbacks */
    struct informer *preferred;
    struct informer *fallback; /* may be NULL */
    struct strmap deleted;     /* the UIDs of objects that only the fallback still has */
};

static bool has(const struct informer *informer, const struct object_ref *ref)
{
    return informer && text_equal(informer_uid(informer, ref->namespace, ref->name), ref->uid);
}

static void report_change(void *context, json_object *object)
{
    const struct kind_watch *watch = context;

    if (watch->owner.changed)
        watch->owner.changed(watch->owner.context, object);
}

static void report_deletion(const struct kind_watch *watch, const struct object_ref *ref,
                            json_object *last)
{
    if (watch->owner.deleted)
        watch->owner.deleted(watch->owner.context, ref, last);
}

static void on_preferred_deleted(void *context, const struct object_ref *ref, json_object *last)
{
    struct kind_watch *watch = context;
    bool lingers = has(watch->fallback, ref);

    /* It may be only the version that has gone. */
    if (lingers && !informer_is_served(watch->preferred)) {
        informer_replay(watch->fallback);
        return;
    }
    if (lingers)
        strmap_put(&watch->deleted, ref->uid, watch);
    report_deletion(watch, ref, last);
}

static void on_fallback_changed(void *context, json_object *object)
{
    struct kind_watch *watch = context;
    struct object_ref ref = object_ref_of(object);

    if (!informer_uid(watch->preferred, ref.namespace, ref.name) &&
        !strmap_get(&watch->deleted, ref.uid))
        report_change(watch, object);
}

static void on_fallback_deleted(void *context, const struct object_ref *ref, json_object *last)
{
    struct kind_watch *watch = context;

    if (!strmap_remove(&watch->deleted, ref->uid) && !has(watch->preferred, ref))
        report_deletion(watch, ref, last);
}

static void on_synced(void *context)
{
    const struct kind_watch *watch = context;

    if (kind_watch_is_synced(watch) && watch->owner.synced)
        watch->owner.synced(watch->owner.context);
}

struct kind_watch *kind_watch_create(struct kube_client *client, const struct informer_spec *spec,
                                     const char *fallback_path)
{
    struct kind_watch *watch = xcalloc(1, sizeof(*watch));
    struct informer_spec own = *spec;

    watch->owner = *spec;
    own.optional = true;
    own.changed = report_change;
    own.deleted = on_preferred_deleted;
    own.synced = on_synced;
    own.context = watch;
    watch->preferred = informer_create(client, &own);
    if (fallback_path) {
        own.path = fallback_path;
        own.changed = on_fallback_changed;
        own.deleted = on_fallback_deleted;
        watch->fallback = informer_create(client, &own);
    }
    return watch;
}

void kind_watch_destroy(struct kind_watch *watch)
{
    if (!watch)
        return;
    informer_destroy(watch->preferred);
    informer_destroy(watch->fallback);
    strmap_clear(&watch->deleted, NULL);
    free(watch);
}

bool kind_watch_serves_preferred(const struct kind_watch *watch)
{
    return informer_is_served(watch->preferred);
}

bool kind_watch_serves_fallback(const struct kind_watch *watch)
{
    return watch->fallback && informer_is_served(watch->fallback);
}

bool kind_watch_is_synced(const struct kind_watch *watch)
{
    return informer_is_synced(watch->preferred) &&
           (!watch->fallback || informer_is_synced(watch->fallback));
}

const char *kind_watch_problem(const struct kind_watch *watch)
{
    const char *problem = informer_problem(watch->preferred);

    return problem || !watch->fallback ? problem : informer_problem(watch->fallback);
}

const char *kind_watch_uid(const struct kind_watch *watch, const char *namespace, const char *name)
{
    const char *uid = informer_uid(watch->preferred, namespace, name);

    return uid || !watch->fallback ? uid : informer_uid(watch->fallback, namespace, name);
}

void kind_watch_replay(struct kind_watch *watch)
{
    informer_replay(watch->preferred);
    if (watch->fallback)
        informer_replay(watch->fallback);
}
