/* replica.h - the planning, acting and reporting that the styles of a parent's groups share. */
#ifndef MUSTER_LAUNCH_GATED_REPLICAS_REPLICA_H
#define MUSTER_LAUNCH_GATED_REPLICAS_REPLICA_H

#include "launch/gated/replicas/parent.h"

/* All of a style's plan() but the roles, which a vacant group keeps as they are. */
bool replica_plan(struct group *group, struct gang_spec *gang, struct error *why);

void replica_act(struct group *group, const struct gang_status *status);

/* Says in `why` that the parent's object is needed. Returns false. */
bool replica_lacks_parent(const struct group *group, struct error *why);

/* Adds what the API needs to show the group under its parent. */
void replica_describe(const struct group *group, struct workload *workload);

#endif
