/* extras.h - a job's other objects, such as MPI's host file. */
#ifndef MUSTER_LAUNCH_OWN_EXTRAS_H
#define MUSTER_LAUNCH_OWN_EXTRAS_H

#include "launch/own/job.h"

/* Creates or updates the job's extra objects. Returns whether they all exist. */
bool job_extras_ensure(struct job *job);
void job_extras_stop_autoscaler(struct job *job);

#endif
