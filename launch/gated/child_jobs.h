/* child_jobs.h - how far each Job of a JobSet with exclusive topology has got. The JobSet's status
 * does not say which of them have finished, and their pods may have been collected. */
#ifndef MUSTER_LAUNCH_GATED_CHILD_JOBS_H
#define MUSTER_LAUNCH_GATED_CHILD_JOBS_H

#include "launch/gated/group.h"

/* Call it before the loop first turns. */
struct child_jobs *child_jobs_create(struct gated_controller *controller);
void child_jobs_destroy(struct child_jobs *jobs);

/* How many pods have succeeded of the Job that has this set; INT32_MAX once it is complete. */
int64_t child_job_successes(const struct child_jobs *jobs, json_object *jobset, const char *set);

#endif
