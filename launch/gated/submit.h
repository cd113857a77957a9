/* submit.h - tells the core of a group: its gang, and which member each pod is. */
#ifndef MUSTER_LAUNCH_GATED_SUBMIT_H
#define MUSTER_LAUNCH_GATED_SUBMIT_H

#include "launch/gated/group.h"

struct role_specs {
    struct role_spec *items;
    size_t len;
    size_t cap;
};

/* The group as the core is to be told of it. Both borrow from the group, and `not_ready` points
 * into `why`. */
void group_describe(struct group *group, struct gang_spec *gang, struct role_specs *roles,
                    struct error *why);

/* Fills in what the style has not: the gang's names, its request and its place in line. */
void gang_from_group(const struct group *group, struct gang_spec *gang);

void group_submit(struct group *group);

/* Tells the core of the pod, with this member. */
void pod_submit(struct group_pod *pod, uint32_t index);

#endif
