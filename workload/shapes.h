/* shapes.h - the shapes of roles, learned from dry-run pods so that defaults, LimitRanges and
 * injected sidecars count. Roles with equal probes share one entry and one dry run. */
#ifndef MUSTER_WORKLOAD_SHAPES_H
#define MUSTER_WORKLOAD_SHAPES_H

#include "base/list.h"
#include "net/json.h"
#include "net/loop.h"

struct gang_spec;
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
    bool is_transient;             /* that problem is the server's, and says nothing of the pod */
    int32_t priority;
    bool never_preempts;
    int64_t asked_at; /* when the dry run behind `state` was sent */
};

/* One role's hold on an entry. A zeroed struct holds nothing; it must not move. */
struct shape_use {
    struct shape_entry *entry;
    struct link link;
    const struct shape_client *client;
    void *owner;
    int role;
};

struct shape_client {
    /* The pod to dry-run, for the cache to free. Entries keep none, to stay small. */
    json_object *(*build_probe)(const struct shape_use *use);

    /* A dry run has been answered. It must not take or release any use. */
    void (*answered)(const struct shape_use *use, bool changed);
};

/* Call it before the loop first turns. */
struct shape_cache *shape_cache_create(struct kube_client *kube, struct mirror *mirror);

/* Release every use first. Accepts NULL. */
void shape_cache_destroy(struct shape_cache *cache);

/* Points `use`, whose client, owner and role are set, at the entry for `probe`. */
void shape_cache_use(struct shape_cache *cache, struct shape_use *use, json_object *probe);
void shape_use_release(struct shape_use *use);

/* NULL if `use` holds nothing. Valid within this loop turn. */
const struct role_shape *shape_use_get(const struct shape_use *use);

/* False, with the cause, unless a gang may be admitted with this shape for its `role_name` pods. */
bool shape_use_is_ready(const struct shape_use *use, const char *role_name, struct error *why);

/* A real pod has turned out unlike its shape: asks again. */
void shape_use_doubt(const struct shape_use *use);

/* The uses of all of one job's roles. Any may hold nothing. */
struct shape_uses {
    struct shape_use *items;
    size_t len;
};

void shape_uses_release(struct shape_uses uses);

/* Whether the first dry run of some role is still unanswered. */
bool shape_uses_are_awaited(struct shape_uses uses);

/* Whether pods may be made on the strength of the shapes. If not, dry runs are sent ahead of all
 * others, and any answer to one sent after `since` will do. */
bool shape_uses_confirm(struct shape_uses uses, int64_t since);

/* Likewise, but only an answer to one sent after `since` will do. */
bool shape_uses_renew(struct shape_uses uses, int64_t since);

/* A gang has the priority of its most important pods. */
void shape_uses_set_priority(struct shape_uses uses, struct gang_spec *gang);

/* Its task is scheduled after each dry run, until its link is removed. */
struct shape_listener {
    struct task task;
    struct link link;
};

void shape_cache_listen(struct shape_cache *cache, struct shape_listener *listener);

/* How many dry runs are waiting or under way. */
size_t shape_cache_pending(const struct shape_cache *cache);

#endif
