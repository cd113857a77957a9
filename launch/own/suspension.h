/* suspension.h - tells Kueue's handshake from a pause by the job's owner. */
#ifndef MUSTER_LAUNCH_OWN_SUSPENSION_H
#define MUSTER_LAUNCH_OWN_SUSPENSION_H

#include "launch/own/job.h"

/* After each valid edit. */
void job_note_suspension(struct job *job, json_object *object);

/* Finds out who has suspended a job that was created suspended. */
void job_clarify_suspension(struct job *job);

#endif
