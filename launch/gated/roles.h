/* roles.h - a group's roles, and the planning that all groups of pods share. */
#ifndef MUSTER_LAUNCH_GATED_ROLES_H
#define MUSTER_LAUNCH_GATED_ROLES_H

#include "launch/gated/group.h"

struct headcount {
    uint32_t active;
    uint32_t bound; /* of the active */
    uint32_t succeeded;
    uint32_t failed;
    uint32_t live; /* the active and the terminating */
};

/* Of one set, or of all for NULL. */
struct headcount group_count(const struct group *group, const char *set);

/* The oldest active pod, else the oldest; NULL if it has none. */
struct group_pod *group_first_pod(const struct group *group);

/* Gives the role of that name, added if need be, with no members and this shape. `template`, which
 * has its labels and wishes, may be NULL. Valid until the next role is added. */
struct group_role *role_declare(struct group *group, const char *name,
                                const struct pod_shape *shape, json_object *template);

/* Whether it is active, or still has its node. */
bool pod_needs_role(const struct group_pod *pod);

/* Gives each such pod a role, one for each set and shape, with none required. */
void roles_from_pods(struct group *group);

/* Makes the oldest pods of the set, or of all for NULL, required until `count` are. */
void roles_require(struct group *group, const char *set, uint32_t count);

/* Lowers a running gang's minimum to the pods that it has bound, so that it is not sent back to the
 * queue for the lack of others. Those keep any room that they have. */
void roles_require_only_bound(struct group *group);

/* Takes its role from a pod that has one. Call it before any is required. */
void roles_leave_out(struct group *group, struct group_pod *pod);

/* Holds room for `count` more pods like the set's newest, or like `shape` if it has none. */
void roles_expect(struct group *group, const char *set, const struct pod_shape *shape,
                  uint32_t count);

void roles_forget(struct group *group);

/* What every group of pods shares: reads the request from `source`, takes the priority from the
 * pods, and finishes the gang when no pod lives. */
bool plan_terms(struct group *group, json_object *source, struct gang_spec *gang,
                struct error *why);

/* That, and then roles_from_pods(). */
bool plan_pods(struct group *group, json_object *source, struct gang_spec *gang, struct error *why);

/* Likewise for a group whose PodGroup may name the queue. False for bad input, as opposed to pods
 * that have yet to come. */
bool plan_pod_group(struct group *group, struct gang_spec *gang, struct error *why);

/* Takes the name of a Volcano Queue, which may be NULL, unless the request has a queue. */
void plan_volcano_queue(const struct group *group, const char *name, struct gang_spec *gang);

/* Whether two pods have the same label or annotation under `key`. */
bool pods_agree(const struct group_pod *first, const struct group_pod *pod, const char *key,
                struct error *err);

/* For a group with too few pods: says so in `why`, and after `patience_ms` in a warning. */
bool plan_incomplete(struct group *group, uint32_t have, uint32_t need, int64_t patience_ms,
                     struct error *why);

/* Whether its controller keeps it running for ever. */
bool pod_is_server(json_object *pod);

#endif
