/* watches.h - follows jobs, and their pods and services. */
#ifndef MUSTER_LAUNCH_OWN_WATCHES_H
#define MUSTER_LAUNCH_OWN_WATCHES_H

#include "launch/own/job.h"

void job_watches_start(struct job_controller *controller);
void member_watches_start(struct job_controller *controller);
void member_watches_replay_early(struct job_controller *controller);
void job_forget_pod(struct job *job, struct job_pod *pod);
void job_forget_service(struct job *job, const char *name);

#endif
