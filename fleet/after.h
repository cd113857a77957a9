/* after.h - muster/after at the hub. The jobs that it names may run on any member, so the hub keeps
 * the job until they have succeeded, and its copy has no such annotation. */
#ifndef MUSTER_FLEET_AFTER_H
#define MUSTER_FLEET_AFTER_H

#include "fleet/state.h"

/* Follows the job's latest version, and notes its success in the jobs that wait for it. */
void hub_after_take(struct hub_job *job);

/* Whether the job must still wait. If so, appends a sentence on why. */
bool hub_after_awaits(struct hub_job *job, struct buffer *why);

void hub_after_clear(struct hub_job *job);

#endif
