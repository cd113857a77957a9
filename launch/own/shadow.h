/* shadow.h - a job controller with the option `shadow` follows a cluster in which another muster
 * decides, so that its core can answer what-if questions about that cluster. It changes no job.
 *
 * Give it a link with no recorder, a client that refuses writes, and a core that neither preempts
 * nor times out. */
#ifndef MUSTER_LAUNCH_OWN_SHADOW_H
#define MUSTER_LAUNCH_OWN_SHADOW_H

#include "launch/own/controller.h"

/* A job that is not in the cluster, with its shapes as that cluster's dry runs give them. */
struct job_guest;

/* Whether the core holds room for the job with this UID, or has found that it must wait. */
bool shadow_counts_job(const struct job_controller *controller, const char *uid);

/* Whether any pod of the job has not ended. The job itself may be gone. */
bool shadow_has_live_pods(const struct job_controller *controller, const char *uid);

/* NULL if the job is not valid. Destroy it before the controller, and before making another from
 * an object with the same UID. */
struct job_guest *job_guest_create(struct job_controller *controller, const struct job_kind *kind,
                                   json_object *object, struct error *err);

/* Accepts NULL. */
void job_guest_destroy(struct job_guest *guest);

bool job_guest_awaits_shapes(const struct job_guest *guest);

int32_t job_guest_priority(const struct job_guest *guest);

/* Fills `gang`, for the caller to clear. Its `not_ready` points into `why`. */
void job_guest_describe(struct job_guest *guest, struct job_gang *gang, struct error *why);

#endif
