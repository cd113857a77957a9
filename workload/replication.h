/* replication.h - what muster knows of a kind that keeps replicas of its pods running, such as a
 * Deployment. Such an object is their parent. It is never suspended and never ends: its pods wait
 * behind the gate, and each replica is a gang. */
#ifndef MUSTER_WORKLOAD_REPLICATION_H
#define MUSTER_WORKLOAD_REPLICATION_H

#include "workload/kind.h"

#define OBJECT_NAME_MAX 253
#define NO_ORDINAL (-1)
#define TEMPLATES_MAX 2

/* Which replica a pod is of. Anybody can write what this is read from, so it grants nothing. */
struct replica_id {
    char parent[OBJECT_NAME_MAX + 1];
    int64_t ordinal; /* NO_ORDINAL where any replica may stand for another */
};

struct replication {
    /* False if the pod is of no such parent. */
    bool (*identify)(json_object *pod, struct replica_id *id);

    const char *templates[TEMPLATES_MAX]; /* the paths of its pod templates */
    bool has_leaders; /* each replica is a leader and its workers, and not one pod */

    /* Of the map that has maxUnavailable and maxSurge. NULL if an update never adds a replica. */
    const char *rolling_update_path;

    /* Reads it as a job of what would be admitted first, for what-if. */
    const struct kind *as_job;
};

/* Declares `template` as each one that the parent has. */
#define TEMPLATES_EACH(template, kind, parent)                                                 \
    for (const char *const *template##_path = (kind)->replication->templates;                  \
         template##_path < (kind)->replication->templates + TEMPLATES_MAX && *template##_path; \
         template##_path++)                                                                    \
        for (json_object *template = json_map(parent, *template##_path); template;             \
             (template) = NULL)

/* The name of the pod's controller, if that is of this kind of the group `apps`; else NULL. */
const char *apps_controller_name(json_object *pod, const char *kind_name);

/* N, if `name` is "PREFIX-N"; else NO_ORDINAL. Accepts NULL for either. */
int64_t ordinal_in(const char *name, const char *prefix);

/* False if the name is too long for an object. */
bool replica_id_set(struct replica_id *id, const char *parent, size_t parent_len, int64_t ordinal);

int64_t replicas_wanted(json_object *parent);

/* Whether the number is of a replica that the parent wants. */
bool ordinal_is_wanted(json_object *parent, int64_t ordinal);

/* From the change of a template until all the new replicas are ready. Accepts NULL. */
bool update_is_under_way(json_object *parent);

/* If a rolling update is under way that stops no old replica before a new one is ready: constant
 * sentences that say so, and what to change. Else NULL. */
const char *update_obstacle(const struct kind *kind, json_object *parent);

/* Whether a pod or a template says that its parent's replicas are one gang, or tries to. */
bool replicas_are_a_gang(json_object *pod);

/* How many of them must start together. `parent` may be NULL. */
bool replicas_read_minimum(json_object *pod, json_object *parent, int64_t *minimum,
                           struct error *err);

/* The read() of `as_job`, for a parent with one template under `spec`. */
bool replicas_read_as_job(const struct kind *kind, json_object *parent, struct outline *outline,
                          struct error *err);

#endif
