/* memory.h - keeps a job's record in step with the core and with its pods, and takes the job up
 * again from both after a restart.
 *
 * Admission writes nothing to the job, so until the record has caught up its pods stand in for it.
 */
#ifndef MUSTER_LAUNCH_OWN_MEMORY_H
#define MUSTER_LAUNCH_OWN_MEMORY_H

#include "launch/own/job.h"

/* Brings `record.gang` up to date with what the pods show, for a core that has not admitted the
 * job. */
void job_recall(struct job *job);

/* After the core has first been told of the job: accounts for the members whose pods have gone. */
void job_recall_members(struct job *job);

/* Marks the attempt as over, so that nothing more that its pods do counts. */
void job_forget_attempt(struct job *job, uint32_t attempt);

/* Puts what has changed on record. Call it before acting on the core's decisions, and before
 * saving. */
void job_remember(struct job *job);

#endif
