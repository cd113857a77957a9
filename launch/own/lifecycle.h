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

#endif
