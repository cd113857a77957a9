/* roles.h - owns a gang's roles and their members. Members exist only while the gang is
 * admitted. */
#ifndef MUSTER_SCHED_GANG_ROLES_H
#define MUSTER_SCHED_GANG_ROLES_H

#include "sched/state.h"

bool roles_match(const struct gang *gang, const struct gang_spec *spec);

/* An admitted gang's members keep their pods and seats, and those scaled away give them up. */
void roles_replace(struct sched *sched, struct gang *gang, const struct gang_spec *spec);

/* Gives each role its members, all open. */
void roles_open(struct gang *gang);

/* Takes every member's seat and pod away, and frees the members. `why` is for held bind calls. */
void roles_close(struct sched *sched, struct gang *gang, const char *why);

/* The roles must have no members. */
void roles_clear(struct gang *gang);

/* The role as the planner sees it, with the queue's defaults filled in. */
struct plan_role role_for_planner(const struct gang *gang, const struct role *role);

/* What it asks for, or else its queue's default. */
enum gpu_sharing role_sharing(const struct gang *gang, const struct role *role);

/* Whether a role names a ResourceClaim. The gang must have its shapes. */
bool gang_shares_claims(const struct gang *gang);

#endif
