#include "workload/watch.h"

#include <stdio.h>

#include "base/text.h"
#include "base/vec.h"
#include "launch/own/watch_kind.h"

struct source {
    const struct job_watch_handler *handler;
    const struct job_kind *kind;
    struct kind_watch *watch;
};

struct job_watch {
    struct job_watch_handler handler;
    VEC(struct source *) sources;
};

struct job_key job_key(const struct job_kind *kind, const char *namespace, const char *name)
{
    struct job_key key;

    snprintf(key.text, sizeof(key.text), "%s/%s/%s", kind->plural, namespace, name);
    return key;
}

const char *job_api_version(const struct job_kind *kind)
{
    return kind == &mpi_ssh_kind ? "kubeflow.org/v2beta1" : "kubeflow.org/v1";
}

static void on_changed(void *context, json_object *object)
{
    const struct source *source = context;

    source->handler->changed(source->handler->context, source->kind, object);
}

static void on_deleted(void *context, const struct object_ref *ref, json_object *last)
{
    const struct source *source = context;

    (void)last;
    source->handler->deleted(source->handler->context, source->kind, ref);
}

struct job_watch *job_watch_create(struct kube_client *client,
                                   const struct job_watch_handler *handler)
{
    struct job_watch *watch = xcalloc(1, sizeof(*watch));

    watch->handler = *handler;
    for (const struct job_kind *const *kind = job_kinds; *kind; kind++) {
        struct source *source = xcalloc(1, sizeof(*source));
        struct informer_spec spec = {
            .changed = on_changed, .deleted = on_deleted, .context = source};

        *source = (struct source){&watch->handler, *kind, job_kind_watch(client, *kind, spec)};
        VEC_PUSH(&watch->sources, source);
    }
    return watch;
}

void job_watch_destroy(struct job_watch *watch)
{
    if (!watch)
        return;
    VEC_EACH (source, &watch->sources) {
        kind_watch_destroy((*source)->watch);
        free(*source);
    }
    VEC_CLEAR(&watch->sources);
    free(watch);
}

bool job_watch_is_synced(const struct job_watch *watch)
{
    VEC_EACH (source, &watch->sources) {
        if (!kind_watch_is_synced((*source)->watch))
            return false;
    }
    return true;
}

const char *job_watch_problem(const struct job_watch *watch)
{
    VEC_EACH (source, &watch->sources) {
        if (kind_watch_problem((*source)->watch))
            return kind_watch_problem((*source)->watch);
    }
    return NULL;
}

/* Both kinds of MPIJob have one. */
static const struct kind_watch *watch_of(const struct job_watch *watch, const struct job_kind *kind)
{
    const struct kind_watch *found = NULL;

    VEC_EACH (source, &watch->sources) {
        if (text_equal((*source)->kind->plural, kind->plural))
            found = (*source)->watch;
    }
    return found;
}

bool job_watch_serves(const struct job_watch *watch, const struct job_kind *kind)
{
    return kind == &mpi_ssh_kind ? kind_watch_serves_fallback(watch_of(watch, kind))
                                 : kind_watch_serves_preferred(watch_of(watch, kind));
}

const char *job_watch_uid(const struct job_watch *watch, const struct job_kind *kind,
                          const char *namespace, const char *name)
{
    return kind_watch_uid(watch_of(watch, kind), namespace, name);
}
