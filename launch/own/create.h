/* create.h - creates the pods that the core has planned, and their services. */
#ifndef MUSTER_LAUNCH_OWN_CREATE_H
#define MUSTER_LAUNCH_OWN_CREATE_H

#include "launch/own/job.h"

void job_launch(struct job *job, const struct gang_status *gang);

/* Something that the gang needs cannot be made. A launch then goes back to the queue: at once, or
 * if the cause `may_pass`, once it has lasted a few seconds. */
void job_launch_refused(struct job *job, bool may_pass, const char *why);

enum batch_kind {
    PODS_CREATED,
    SERVICES_CREATED,
    PODS_DELETED,
    SERVICES_DELETED
};
void job_batch_add(struct job *job, enum batch_kind kind, const char *name);
void job_batches_report(struct job *job);

/* extras.c: a job's other objects, such as MPI's host file. */

/* Creates or updates the job's extra objects. Returns whether they all exist. */
bool job_extras_ensure(struct job *job);
void job_extras_stop_autoscaler(struct job *job);

#endif
