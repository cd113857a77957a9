/* shadow.h - a job controller with the option `shadow` follows a cluster in which another muster
 * decides, so that its core can answer what-if questions about that cluster. It changes no job.
 *
 * Give it a link with no recorder, a client that refuses writes, and a core that neither preempts
 * nor times out. */
#ifndef MUSTER_LAUNCH_OWN_SHADOW_H
#define MUSTER_LAUNCH_OWN_SHADOW_H

#include "launch/own/controller.h"

struct job;

/* Whether the core holds room for the job with this UID, or has found that it must wait. */
bool shadow_counts_job(const struct job_controller *controller, const char *uid);

/* Whether any pod of the job has not ended. The job itself may be gone. */
bool shadow_has_live_pods(const struct job_controller *controller, const char *uid);

/* The rest is for the controller. */

void shadow_visit(struct job *job);
void shadow_name_gang(struct job *job, struct gang_spec *gang);
void shadow_take_status(struct job *job, const struct kind *kind, json_object *object);

/* The gang that the pods of this attempt belong to. Valid until the next call. */
const char *shadow_gang_uid(struct job_controller *controller, const char *uid, uint32_t attempt);

#endif
