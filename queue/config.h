/* config.h - a queue file as plain structs, already checked and with inheritance worked out. */
#ifndef MUSTER_QUEUE_CONFIG_H
#define MUSTER_QUEUE_CONFIG_H

#include <stdbool.h>
#include <stdint.h>

#include "base/calendar.h"
#include "base/resources.h"
#include "base/strmap.h"
#include "base/vec.h"
#include "queue/acl.h"
#include "queue/window.h"

#define QUEUE_NAME_MAX 64
#define QUEUE_NAME_RULE "1 to 64 letters, digits or characters of _:#/@-"
/* Levels in a path, root included. */
#define QUEUE_DEPTH_MAX 16

#define DEFAULT_HALF_LIFE (168 * HOUR_MS)

enum queue_sort {
    QUEUE_SORT_FIFO,
    QUEUE_SORT_FAIR,
};

enum queue_preemption {
    QUEUE_PREEMPTION_DEFAULT,
    QUEUE_PREEMPTION_FENCE,    /* jobs below this queue take no victims outside it */
    QUEUE_PREEMPTION_DISABLED, /* jobs below this queue are never victims */
};

/* Whom a job within its queue's guarantee may evict from other queues. */
enum queue_reclaim {
    QUEUE_RECLAIM_ANY,
    QUEUE_RECLAIM_NEVER,
    QUEUE_RECLAIM_LOWER, /* jobs of lower priority */
    QUEUE_RECLAIM_NOT_HIGHER,
};

enum queue_gpu_sharing {
    QUEUE_GPU_ANY,
    QUEUE_GPU_EXCLUSIVE,
    QUEUE_GPU_SHARED,
};

/* A queue's properties, typed. Times are in milliseconds. */
struct queue_policy {
    enum queue_sort sort;
    bool sort_by_priority;
    int32_t priority_offset; /* not inherited */
    int32_t priority_max;    /* the highest that counts for a job */
    bool priority_fence;     /* not inherited */
    double weight;           /* above 0; not inherited */
    bool hold;               /* admits nothing; true for every queue below a held one */

    int64_t half_life; /* of the past use of its children, or users; TIME_NEVER = off */
    bool has_budget;   /* not inherited */
    double budget;     /* GPU-milliseconds for each period */
    enum period budget_period;

    enum queue_preemption preemption; /* a fence is not inherited */
    enum queue_reclaim reclaim;
    bool preempt_within_queue;      /* higher priority may evict lower in the same leaf */
    int64_t preemption_delay;       /* how long a job waits before it evicts */
    int64_t quota_preemption_delay; /* how long use may stay above max; TIME_NEVER = off */
    int64_t min_runtime;            /* a job that has run for less is not evicted */
    int64_t max_grace;              /* its victims are gone within this long */

    int64_t reservation_delay; /* TIME_NEVER = off */
    bool evictable_backfill;   /* jobs may use reserved room, and leave when it is needed */
    int64_t autoscale_delay;   /* how long a job waits before it asks for nodes; TIME_NEVER = off */

    enum queue_gpu_sharing gpu_sharing;

    int64_t runtime_default; /* the limit of a job that declares no run time; 0 = none */
    int64_t runtime_max;     /* 0 = none */
};

struct queue_property {
    char *key;
    char *value;
};

/* What a configured queue and a queue that a rule creates both have. */
struct queue_settings {
    struct resources guaranteed;
    struct resources max;     /* no entry means no cap, and 0 forbids the resource */
    int64_t max_applications; /* 0 = no cap */
    struct queue_policy policy;
    VEC(struct queue_property) properties; /* as written, inherited ones included; for display */
};

/* Caps what users or groups may run in a queue and below it. The user "*" caps each user who is
 * not named; the group "*" is one pool for all who have no named group. */
struct queue_limit {
    char *description; /* may be NULL */
    struct names users;
    struct names groups;
    struct resources max;
    int64_t max_applications; /* 0 = no cap */
};

/* A Kueue LocalQueue's name for a leaf. */
struct queue_alias {
    char *namespace;
    char *name;
};

struct queue_spec {
    char *name; /* lower case */
    char *path; /* such as "root.team.a" */
    int line;   /* in the file; 0 if the queue is implied */
    bool is_parent;
    struct queue_spec *parent; /* NULL for root */
    size_t index;              /* among its parent's children */
    VEC(struct queue_spec *) children;
    struct strmap by_name; /* the same children */

    struct queue_settings settings;
    struct acl submit_acl;
    struct acl admin_acl;
    VEC(struct queue_limit) limits;
    VEC(struct queue_alias) aliases;

    /* For a parent: what a leaf created below it gets. This is the nearest child template laid
     * over the parent's policy, and is filled in even if no ancestor has a template. */
    struct queue_settings child_template;
    bool has_child_template; /* this queue or an ancestor declares one */
};

enum placement_rule_kind {
    PLACEMENT_RULE_PROVIDED,
    PLACEMENT_RULE_USER,
    PLACEMENT_RULE_FIXED,
    PLACEMENT_RULE_TAG,
};

struct placement_rule {
    enum placement_rule_kind kind;
    char *value; /* may be NULL */
    bool create;
    struct user_filter filter;
    struct placement_rule *parent; /* may be NULL */
};

enum node_sort {
    NODE_SORT_FRAGMENTATION,
    NODE_SORT_BINPACKING,
    NODE_SORT_FAIR,
};

struct resource_weight {
    uint32_t id;
    double weight;
};

struct queue_config {
    bool is_default; /* stands in for a queue file */
    struct queue_spec *root;
    VEC(struct placement_rule *) rules; /* never empty */
    bool preemption_enabled;            /* false pauses every eviction */
    bool quota_preemption_enabled;
    enum node_sort node_sort;
    VEC(struct resource_weight) node_sort_weights; /* empty if the file gives none */
    struct names topology_levels;                  /* node labels, widest first */
    VEC(struct window) windows;
};

/* A config with a bare root, no rules yet and default settings. The caller destroys it. */
struct queue_config *queue_config_create(void);

/* What holds with no queue file: anyone may submit, a named queue is created on demand, and a job
 * that names none goes to root.<namespace>. The caller destroys it. */
struct queue_config *queue_config_create_default(void);

/* The caller destroys the copy. */
struct queue_config *queue_config_copy(const struct queue_config *config);

/* Accepts NULL. */
void queue_config_destroy(struct queue_config *config);

/* Whether any queue has a guarantee, or lets priority evict within it. */
bool queue_config_has_claims(const struct queue_config *config);

/* The configured queue at `path`, in any case, or NULL. */
const struct queue_spec *queue_config_find(const struct queue_config *config, const char *path);

/* The deepest configured queue on the way to `path`; root at the least. */
const struct queue_spec *queue_config_nearest(const struct queue_config *config, const char *path);

/* Adds a queue with its parent's inheritable policy. `parent` owns it. */
struct queue_spec *queue_spec_add_child(struct queue_spec *parent, const char *name);

/* The queue after `spec` in a walk that visits parents first, or NULL at the end. */
const struct queue_spec *queue_spec_next(const struct queue_spec *spec);

/* The limit of this one queue that names the user or group, which may be "*"; else NULL. */
const struct queue_limit *queue_spec_limit(const struct queue_spec *spec, bool is_group,
                                           const char *name);

/* True if the name follows QUEUE_NAME_RULE. */
bool queue_name_is_valid(const char *name);

/* Checks each name of a path such as "root.a.b", and its depth. */
bool queue_path_check(const char *path, struct error *err);

struct queue_policy queue_policy_default(void);

/* The policy of a child that sets no properties. */
struct queue_policy queue_policy_inherit(const struct queue_policy *parent);

/* Adds or replaces a property for display. The policy stays as it is. */
void queue_settings_put(struct queue_settings *settings, const char *key, const char *value);

/* Makes `to`, which must be initialised or zeroed, the same as `from`. */
void queue_settings_copy(struct queue_settings *to, const struct queue_settings *from);
void queue_settings_clear(struct queue_settings *settings);

/* The words of the queue file, such as "provided" and "binpacking". */
const char *placement_rule_kind_name(enum placement_rule_kind kind);
const char *node_sort_name(enum node_sort sort);

#endif
