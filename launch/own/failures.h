/* failures.h - what follows when a member fails, has to be replaced, or does not get ready. */
#ifndef MUSTER_LAUNCH_OWN_FAILURES_H
#define MUSTER_LAUNCH_OWN_FAILURES_H

#include "launch/own/job.h"

void job_fail_for(struct job *job, const struct verdict *verdict);
void job_replace_members(struct job *job, const struct verdict *verdict);

/* The first marks the attempt as over, and the second tells the core once that is stored. */
void job_restart_gang(struct job *job, const struct gang_status *gang,
                      const struct verdict *verdict);
void job_finish_gang_restart(struct job *job);

/* Returns whether it did. */
bool job_requeue_if_unready(struct job *job, const struct verdict *verdict);

/* Both tell the quarantine how the job has fared on its nodes. */
void job_blame_node(const struct job *job, const struct job_pod *pod, const char *story);
void job_clear_nodes(const struct job *job);

/* Holds back the next replacement, for longer after each `earlier` one. */
void job_delay_replacement(struct job *job, int64_t earlier);

#endif
