/* kind_watch.h - an informer for a kind that the server may offer in either of two API versions,
 * or in both. The fallback reports an object only while the preferred version lacks it or fails.
 * A deletion is reported once, and before any newer object of that name. */
#ifndef MUSTER_KUBE_WATCH_KIND_WATCH_H
#define MUSTER_KUBE_WATCH_KIND_WATCH_H

#include "kube/watch/informer.h"

struct kind_watch;

/* `spec->path` is the preferred version's, and `fallback_path` may be NULL. Both are optional,
 * whatever `spec` says, and it must have no selector. `synced` is called once both are listed. */
struct kind_watch *kind_watch_create(struct kube_client *client, const struct informer_spec *spec,
                                     const char *fallback_path);

/* Accepts NULL. */
void kind_watch_destroy(struct kind_watch *watch);

/* Whether the server offers the preferred version, or else the fallback. */
bool kind_watch_serves(const struct kind_watch *watch, bool preferred);

/* As their namesakes in informer.h, for both versions. */
bool kind_watch_is_synced(const struct kind_watch *watch);
const char *kind_watch_problem(const struct kind_watch *watch);
const char *kind_watch_uid(const struct kind_watch *watch, const char *namespace, const char *name);
void kind_watch_replay(struct kind_watch *watch);

#endif
