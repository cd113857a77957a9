/* lifecycle.h - takes a job from one stage to the next. */
#ifndef MUSTER_LAUNCH_OWN_LIFECYCLE_H
#define MUSTER_LAUNCH_OWN_LIFECYCLE_H

#include "launch/own/save.h"

void job_reconcile(struct job *job);

/* job_status_enter(), and the status is to be written. */
void job_enter(struct job *job, enum job_stage stage, const char *reason, enum urgency urgency,
               const char *format, ...) PRINTF_LIKE(5, 6);

/* Ends the job for good, with `reason` after the kind's name. */
void job_fail(struct job *job, const char *reason, const char *format, ...) PRINTF_LIKE(3, 4);

/* failures.c: what follows when a member fails or does not get ready. */

void job_fail_for(struct job *job, const struct verdict *verdict);
void job_replace_members(struct job *job);

/* The first marks the attempt as over, and the second tells the core once that is stored. */
void job_restart_gang(struct job *job, const struct gang_status *gang,
                      const struct verdict *verdict);
void job_finish_gang_restart(struct job *job);

/* Returns whether it did. */
bool job_requeue_if_unready(struct job *job, const struct verdict *verdict);

#endif
