/* interruptions.h - keeps the cluster's troubles from counting against a job. */
#ifndef MUSTER_LAUNCH_OWN_INTERRUPTIONS_H
#define MUSTER_LAUNCH_OWN_INTERRUPTIONS_H

#include "launch/own/job.h"

/* Notes the pods that the core has stranded, which their members no longer wait for. */
void job_note_stranded(struct job *job);

/* Judges the job, with any new interruption on record. A failure of its own is given only once
 * every node that could have caused it is known to be alive: until then, this returns false. */
bool job_reach_verdict(struct job *job, struct verdict *verdict);

/* The core has taken members away for `why`. */
void job_note_eviction(struct job *job, const char *why, bool goes_on);

/* Notes when the gang has been ready, which ends its recovery from an interruption. */
void job_note_readiness(struct job *job, const struct verdict *verdict);

/* Puts on record that a job which may run only once has been interrupted. */
void job_doom(struct job *job, const char *why);

/* Fails an interrupted job that may run only once, unless a pod may still be running on a silent
 * node. */
void job_meet_doom(struct job *job);

#endif
