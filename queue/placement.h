/* placement.h - which leaf a job belongs in, and which limits cover its submitter. It only reads:
 * tree.h creates the queues. */
#ifndef MUSTER_QUEUE_PLACEMENT_H
#define MUSTER_QUEUE_PLACEMENT_H

#include "base/error.h"
#include "queue/config.h"

/* What a namespace's annotations ask for the leaves that its jobs create. Zeroed asks nothing. */
struct namespace_quota {
    struct resources guaranteed;
    struct resources max;
    int64_t max_applications;
};

/* Borrows everything. */
struct placement_request {
    const char *queue; /* as the job names it; NULL or "" for none */
    bool is_kueue_name;
    const char *namespace;
    const char *parent_queue;            /* the namespace's parentqueue annotation, or NULL */
    const struct namespace_quota *quota; /* may be NULL */
    struct submitter submitter;
};

enum queue_presence {
    QUEUE_ABSENT,
    QUEUE_IS_LEAF,
    QUEUE_IS_PARENT,
    QUEUE_IS_DRAINING,
};

/* Tells what the live tree has at a lower-case path. */
typedef enum queue_presence queue_lookup(void *context, const char *path);

enum placement_outcome {
    PLACEMENT_FOUND,
    PLACEMENT_CREATE, /* the caller creates the leaf, and any parent that it lacks */
    PLACEMENT_UNKNOWN_QUEUE,
    PLACEMENT_NOT_A_LEAF,
    PLACEMENT_DRAINING,
    PLACEMENT_DENIED,
    PLACEMENT_INVALID_NAME,
};

struct placement {
    enum placement_outcome outcome;
    char path[QUEUE_DEPTH_MAX * (QUEUE_NAME_MAX + 1)]; /* lower case; set when the job is placed */
    struct error why;                                  /* set when it is refused, or is a detour */
    bool is_detour; /* the queue that it names was refused, and a later rule placed it */
};

/* Tries Kueue aliases, then the rules in order. Returns whether the job has a leaf. With a NULL
 * `lookup`, the configured queues are all that exist. */
bool placement_find(const struct queue_config *config, const struct placement_request *request,
                    queue_lookup *lookup, void *context, struct placement *result);

/* Fills `out`, which must be initialised or zeroed, for a queue at `path` that the file does not
 * have: one that a rule creates, or one that running jobs name after a restart. A leaf gets the
 * nearest child template and then `quota`, which may be NULL; a parent only inherits policy. */
void placement_settings(const struct queue_config *config, const char *path, bool is_leaf,
                        const struct namespace_quota *quota, struct queue_settings *out);

/* The limit of this one queue that caps `who` as a user, or NULL. */
const struct queue_limit *placement_user_limit(const struct queue_spec *spec,
                                               const struct submitter *who);

/* The group that a job of `who` is charged to in `spec` and every queue above it. The nearest queue
 * with a limit on one of their groups, or failing that on "*", decides. NULL if there is none.
 * Borrowed from the config. */
const char *placement_charged_group(const struct queue_spec *spec, const struct submitter *who);

/* The limit of this one queue on a group that placement_charged_group() gave, or NULL. */
const struct queue_limit *placement_group_limit(const struct queue_spec *spec, const char *group);

void namespace_quota_clear(struct namespace_quota *quota);

#endif
