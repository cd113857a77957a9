/* sweep.h - deletes and stops the pods and services that a job no longer needs. */
#ifndef MUSTER_LAUNCH_OWN_SWEEP_H
#define MUSTER_LAUNCH_OWN_SWEEP_H

#include "launch/own/job.h"

/* Deletes dismissed pods, and services that have no use, and forgets pods that are gone. */
void job_sweep(struct job *job, bool keep_services);

/* Applies cleanPodPolicy. */
void job_clean_up(struct job *job);

/* For a pod whose kubelet will never answer. */
void job_force_delete_pod(struct job *job, struct job_pod *pod);

/* DeleteOptions that spare a newer object of the same name. */
json_object *delete_options(const char *uid);

/* lost_nodes.c: frees a job from the pods of a node that will never answer. */

/* `context` is the controller, and `node` is NULL for one that has been deleted. */
void lost_nodes_note(void *context, const char *name, json_object *node);
void job_leave_lost_nodes(struct job *job);

/* That of its spec, except that no pod outlasts a run-time limit. */
enum clean_policy job_clean_policy(const struct job *job);

#endif
