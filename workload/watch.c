#include "workload/watch.h"

#include "base/text.h"
#include "base/vec.h"
#include "kube/watch/kind_watch.h"

struct source {
    const struct kind *kind;
    struct kind_watch *objects;
    VEC(struct workload_listener) listeners;
};

struct workload_watch {
    struct kube_client *client;
    VEC(struct source *) sources;
};

static void on_changed(void *context, json_object *object)
{
    const struct source *source = context;

    VEC_EACH (listener, &source->listeners)
        listener->changed(listener->context, source->kind, object);
}

static void on_deleted(void *context, const struct object_ref *ref)
{
    const struct source *source = context;

    VEC_EACH (listener, &source->listeners)
        listener->deleted(listener->context, source->kind, ref);
}

static struct source *source_of(const struct workload_watch *watch, const struct kind *kind)
{
    VEC_EACH (source, &watch->sources) {
        if (kind_equal((*source)->kind, kind))
            return *source;
    }
    return NULL;
}

static struct source *add_source(struct workload_watch *watch, const struct kind *kind)
{
    struct source *source = xcalloc(1, sizeof(*source));
    char *path = kind_path(kind, kind->versions[0], NULL, NULL);
    char *fallback = kind->versions[1] ? kind_path(kind, kind->versions[1], NULL, NULL) : NULL;
    const struct informer_spec spec = {
        .path = path, .changed = on_changed, .deleted = on_deleted, .context = source};

    source->kind = kind;
    source->objects = kind_watch_create(watch->client, &spec, fallback);
    VEC_PUSH(&watch->sources, source);
    free(fallback);
    free(path);
    return source;
}

struct workload_watch *workload_watch_create(struct kube_client *client)
{
    return xmemdup(&(struct workload_watch){.client = client}, sizeof(struct workload_watch));
}

void workload_watch_destroy(struct workload_watch *watch)
{
    if (!watch)
        return;
    VEC_EACH (source, &watch->sources) {
        kind_watch_destroy((*source)->objects);
        VEC_CLEAR(&(*source)->listeners);
        free(*source);
    }
    VEC_CLEAR(&watch->sources);
    free(watch);
}

void workload_watch_follow(struct workload_watch *watch, const struct kind *kind,
                           const struct workload_listener *listener)
{
    struct source *source = source_of(watch, kind);

    source = source ? source : add_source(watch, kind);
    VEC_PUSH(&source->listeners, *listener);
}

bool workload_watch_is_synced(const struct workload_watch *watch)
{
    VEC_EACH (source, &watch->sources) {
        if (!kind_watch_is_synced((*source)->objects))
            return false;
    }
    return true;
}

const char *workload_watch_problem(const struct workload_watch *watch)
{
    VEC_EACH (source, &watch->sources) {
        if (kind_watch_problem((*source)->objects))
            return kind_watch_problem((*source)->objects);
    }
    return NULL;
}

void workload_watch_replay(struct workload_watch *watch)
{
    VEC_EACH (source, &watch->sources)
        kind_watch_replay((*source)->objects);
}

const char *workload_watch_version(const struct workload_watch *watch, const struct kind *kind)
{
    const struct source *source = source_of(watch, kind);

    return source ? source->kind->versions[!kind_watch_serves(source->objects, true)] : NULL;
}

bool workload_watch_serves(const struct workload_watch *watch, const struct kind *kind)
{
    const struct source *source = source_of(watch, kind);

    return kind_watch_serves(source->objects,
                             text_equal(kind->versions[0], source->kind->versions[0]));
}

const char *workload_watch_uid(const struct workload_watch *watch, const struct kind *kind,
                               const char *namespace, const char *name)
{
    return kind_watch_uid(source_of(watch, kind)->objects, namespace, name);
}
