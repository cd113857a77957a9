/* watch.h - follows the objects of several kinds in one cluster, in whichever version is served.
 * Each kind has one watch, however many listen to it. A kind whose CRD is absent counts as empty.
 */
#ifndef MUSTER_WORKLOAD_WATCH_H
#define MUSTER_WORKLOAD_WATCH_H

#include "kube/watch/informer.h"
#include "workload/kind.h"

struct workload_watch;

/* As in struct informer_spec. */
struct workload_listener {
    void (*changed)(void *context, const struct kind *kind, json_object *object);
    void (*deleted)(void *context, const struct kind *kind, const struct object_ref *ref);
    void *context;
};

struct workload_watch *workload_watch_create(struct kube_client *client);

/* Accepts NULL. */
void workload_watch_destroy(struct workload_watch *watch);

/* Copies `listener`. Call it before the loop next turns, or objects will be missed. */
void workload_watch_follow(struct workload_watch *watch, const struct kind *kind,
                           const struct workload_listener *listener);

bool workload_watch_is_synced(const struct workload_watch *watch);

/* Why some list or watch is failing, or NULL. */
const char *workload_watch_problem(const struct workload_watch *watch);

/* Lists every kind again, and reports each object as if it had changed. */
void workload_watch_replay(struct workload_watch *watch);

/* The version in which the kind is watched, or NULL if it is not. */
const char *workload_watch_version(const struct workload_watch *watch, const struct kind *kind);

/* The last two take a kind that is followed, or its variant. */

/* Whether the cluster serves the kind's preferred version. */
bool workload_watch_serves(const struct workload_watch *watch, const struct kind *kind);

/* The UID of the object with that name, or NULL. */
const char *workload_watch_uid(const struct workload_watch *watch, const struct kind *kind,
                               const char *namespace, const char *name);

#endif
