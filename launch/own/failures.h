/* failures.h - what follows when a member fails or does not get ready. */
#ifndef MUSTER_LAUNCH_OWN_FAILURES_H
#define MUSTER_LAUNCH_OWN_FAILURES_H

#include "launch/own/job.h"

void job_fail_for(struct job *job, const struct verdict *verdict);
void job_replace_members(struct job *job);

/* The first marks the attempt as over, and the second tells the core once that is stored. */
void job_restart_gang(struct job *job, const struct gang_status *gang,
                      const struct verdict *verdict);
void job_finish_gang_restart(struct job *job);

/* Returns whether it did. */
bool job_requeue_if_unready(struct job *job, const struct verdict *verdict);

#endif
