/* shapes.h - the shapes of roles, learned from dry-run pods so that defaults, LimitRanges and
 * injected sidecars count. Roles with equal probes share one entry and one dry run. */
#ifndef MUSTER_WORKLOAD_SHAPES_H
#define MUSTER_WORKLOAD_SHAPES_H

#include "base/list.h"
#include "net/json.h"

struct kube_client;
struct mirror;
struct pod_shape;
struct shape_cache;
struct shape_entry;

enum shape_state {
    SHAPE_ASKED,   /* no answer yet */
    SHAPE_KNOWN,   /* from a dry run */
    SHAPE_GUESSED, /* a full ResourceQuota refuses the dry run, so it is from the template alone */
    SHAPE_REFUSED, /* for a cause that may pass, such as a missing service account */
    SHAPE_INVALID,
};

struct role_shape {
    enum shape_state state;
    const struct pod_shape *shape; /* the best there is; NULL only if the template is unreadable */
    const char *problem;           /* the server's message, in the last three states */
    int32_t priority;
    bool never_preempts;
    int64_t asked_at; /* when the dry run behind `state` was sent */
};

/* One role's hold on an entry. A zeroed struct holds nothing; it must not move. */
struct shape_use {
    struct shape_entry *entry;
    struct link link;
    void *owner;
    int role;
};

struct shape_client {
    /* The pod to dry-run, for the cache to free. Entries keep none, to stay small. */
    json_object *(*build_probe)(const struct shape_use *use);

    /* A dry run has been answered. It must not take or release any use. */
    void (*answered)(const struct shape_use *use, bool changed);
};

/* `client` must outlive the cache. */
struct shape_cache *shape_cache_create(struct kube_client *kube, const struct mirror *mirror,
                                       const struct shape_client *client);

/* Release every use first. Accepts NULL. */
void shape_cache_destroy(struct shape_cache *cache);

/* Points `use`, whose owner and role are set, at the entry for `probe`. */
void shape_cache_use(struct shape_cache *cache, struct shape_use *use, json_object *probe);
void shape_use_release(struct shape_use *use);

/* NULL if `use` holds nothing. Valid within this loop turn. */
const struct role_shape *shape_use_get(const struct shape_use *use);

/* Whether pods may be made on the strength of the shape. If not, a dry run is sent ahead of all
 * others, and any answer to one sent after `since` will do. */
bool shape_use_confirm(const struct shape_use *use, int64_t since);

/* A real pod has turned out unlike its shape: asks again. */
void shape_use_doubt(const struct shape_use *use);

/* Asks again for the entries of a namespace, or only for those that mount claims. */
void shape_cache_expire(struct shape_cache *cache, const char *namespace, bool only_claims);

/* How many dry runs are waiting or under way. */
size_t shape_cache_pending(const struct shape_cache *cache);

#endif
