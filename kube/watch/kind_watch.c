#include "kube/watch/kind_watch.h"

#include "base/strmap.h"
#include "base/text.h"

/* Far more than one watch trails the other by. */
#define DELETIONS_REMEMBERED 1024

struct kind_watch {
    struct informer_spec owner; /* only its callbacks */
    struct informer *preferred;
    struct informer *fallback; /* may be NULL */
    struct strmap reported;    /* "namespace/name" to the UID that the owner knows */
    struct strmap deleted;     /* UIDs, oldest first */
};

static void report_deletion(struct kind_watch *watch, const struct object_ref *ref)
{
    struct object_key key = object_key(ref->namespace, ref->name);

    if (text_equal(strmap_get(&watch->reported, key.text), ref->uid)) {
        char *uid = strmap_remove(&watch->reported, key.text);

        if (watch->owner.deleted)
            watch->owner.deleted(watch->owner.context, ref);
        free(uid);
    }
}

static void report_change(void *context, json_object *object)
{
    struct kind_watch *watch = context;
    struct object_ref ref = object_ref_of(object);

    if (strmap_get(&watch->deleted, ref.uid))
        return;

    struct object_key key = object_key(ref.namespace, ref.name);
    const char *known = strmap_get(&watch->reported, key.text);

    if (!text_equal(known, ref.uid)) {
        if (known)
            report_deletion(watch, &(struct object_ref){ref.namespace, ref.name, known, NULL});
        strmap_put(&watch->reported, key.text, xstrdup(ref.uid));
    }
    if (watch->owner.changed)
        watch->owner.changed(watch->owner.context, object);
}

/* A deletion that a watch has shown holds for both versions. */
static void bury(struct kind_watch *watch, const struct object_ref *ref)
{
    strmap_put(&watch->deleted, ref->uid, watch);
    STRMAP_EACH (each, &watch->deleted) {
        if (strmap_len(&watch->deleted) <= DELETIONS_REMEMBERED)
            break;
        strmap_remove(&watch->deleted, each.key);
    }
    report_deletion(watch, ref);
}

static void on_preferred_deleted(void *context, const struct object_ref *ref)
{
    struct kind_watch *watch = context;
    const char *in_fallback = informer_uid(watch->fallback, ref->namespace, ref->name);
    bool version_has_gone = in_fallback && !informer_is_served(watch->preferred);

    if (version_has_gone)
        informer_replay(watch->fallback);
    if (ref->last)
        bury(watch, ref);
    else if (!version_has_gone || !text_equal(in_fallback, ref->uid))
        report_deletion(watch, ref);
}

/* A preferred version that fails, as for want of a conversion webhook, speaks for nothing. */
static bool preferred_speaks_for(const struct kind_watch *watch, const struct object_ref *ref)
{
    return informer_uid(watch->preferred, ref->namespace, ref->name) &&
           !informer_problem(watch->preferred);
}

static void on_fallback_changed(void *context, json_object *object)
{
    struct object_ref ref = object_ref_of(object);

    if (!preferred_speaks_for(context, &ref))
        report_change(context, object);
}

static void on_fallback_deleted(void *context, const struct object_ref *ref)
{
    struct kind_watch *watch = context;

    if (ref->last)
        bury(watch, ref);
    else if (!text_equal(informer_uid(watch->preferred, ref->namespace, ref->name), ref->uid))
        report_deletion(watch, ref);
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
    struct informer_spec preferred = *spec;

    watch->owner = *spec;
    preferred.optional = true;
    if (fallback_path) {
        const struct informer_spec fallback = {
            .path = fallback_path,
            .optional = true,
            .parse = spec->parse,
            .changed = on_fallback_changed,
            .deleted = on_fallback_deleted,
            .synced = on_synced,
            .context = watch,
        };

        watch->fallback = informer_create(client, &fallback);
        preferred.changed = report_change;
        preferred.deleted = on_preferred_deleted;
        preferred.synced = on_synced;
        preferred.context = watch;
    }
    watch->preferred = informer_create(client, &preferred);
    return watch;
}

void kind_watch_destroy(struct kind_watch *watch)
{
    if (!watch)
        return;
    informer_destroy(watch->preferred);
    informer_destroy(watch->fallback);
    strmap_clear(&watch->reported, free);
    strmap_clear(&watch->deleted, NULL);
    free(watch);
}

bool kind_watch_serves(const struct kind_watch *watch, bool preferred)
{
    const struct informer *informer = preferred ? watch->preferred : watch->fallback;

    return informer && informer_is_served(informer);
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
