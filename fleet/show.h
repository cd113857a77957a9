/* show.h - the status of a job on the hub. Each function returns whether it has sent a write.
 *
 * A kind without a recipe has its own controller's status. What the hub has to say of such a job is
 * in events, as on a single cluster. */
#ifndef MUSTER_FLEET_SHOW_H
#define MUSTER_FLEET_SHOW_H

#include "fleet/view.h"

#define UNREACHABLE_CONDITION "Unreachable"
#define UNREACHABLE_REASON "MemberUnreachable"

/* Whether the job has failed only for being invalid, which an edit mends. */
bool shows_invalid(const struct hub_job *job);

bool show_invalid(struct hub_job *job);
bool show_suspended(struct hub_job *job);

/* A message in which only figures have changed is written now and then. */
bool show_queued(struct hub_job *job, const char *reason, const char *message);

/* For a kind without a recipe: the status of the copy. */
bool show_gated_copy(struct hub_job *job, const struct copy *copy);

/* For a job that has no member: clears what an earlier copy's controller had said. */
bool show_no_copy(struct hub_job *job);

bool show_copy_deleted(struct hub_job *job);

/* Adds a condition to the status as it stands. */
bool show_unreachable(struct hub_job *job, const char *why);

#endif
