/* informer.h - follows one collection of API objects: a list, then a watch that resumes, and
 * a new list when it cannot. It keeps only each object's name, UID and version. */
#ifndef MUSTER_KUBE_WATCH_INFORMER_H
#define MUSTER_KUBE_WATCH_INFORMER_H

#include "net/json.h"

struct informer;
struct kube_client;

struct object_ref {
    const char *namespace; /* "" for an object of the whole cluster */
    const char *name;
    const char *uid;
    json_object *last; /* only of a deletion: see `deleted` below */
};

/* "namespace/name". It has room for the longest that Kubernetes allows. */
struct object_key {
    char text[320];
};
struct object_key object_key(const char *namespace, const char *name);

/* Borrowed from `object`, with "" for what it lacks. */
struct object_ref object_ref_of(json_object *object);

/* Objects are lent for the call, without their managedFields; json_hold() keeps one. Items of a
 * list of a built-in kind have no `kind` or `apiVersion`. A callback must not destroy its own
 * informer, and any may be NULL. */
struct informer_spec {
    const char *path; /* "/api/v1/pods", "/apis/kubeflow.org/v1/tfjobs" */
    const char *label_selector;
    const char *field_selector;

    /* Its CRD may be absent. It then counts as synced and empty until the CRD appears. */
    bool optional;

    /* NULL means kube_parse_object(). */
    json_object *(*parse)(const char *text, size_t len, struct error *err);

    /* The object is new or has a new version. */
    void (*changed)(void *context, json_object *object);

    /* `ref->last` is its final state, or NULL if the deletion was missed. When a name is reused,
     * the old UID is deleted before the new one is seen. */
    void (*deleted)(void *context, const struct object_ref *ref);

    /* Once, when the first whole list has been delivered. */
    void (*synced)(void *context);
    void *context;
};

/* Copies `spec` and its strings, and starts listing. */
struct informer *informer_create(struct kube_client *client, const struct informer_spec *spec);

/* Accepts NULL. */
void informer_destroy(struct informer *informer);

bool informer_is_synced(const struct informer *informer);

/* False while an optional resource is not served. */
bool informer_is_served(const struct informer *informer);

/* Whether a list other than the first has ended since then, by the loop's clock. If not, the watch
 * has skipped nothing since, however far behind it is. */
bool informer_relisted_since(const struct informer *informer, int64_t time);

/* Why the last list or watch failed, or NULL while all is well. */
const char *informer_problem(const struct informer *informer);

/* The UID of the object with that name, or NULL. Valid until the next loop turn. */
const char *informer_uid(const struct informer *informer, const char *namespace, const char *name);

/* Lists again and delivers every object, changed or not. */
void informer_replay(struct informer *informer);

#endif
