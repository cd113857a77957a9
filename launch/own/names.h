/* names.h - a pod has its member's name, unless a stranded pod still has that. It then gets a
 * number as well, as in "train-worker-3-r1", and keeps the member's host name, labels and service.
 */
#ifndef MUSTER_LAUNCH_OWN_NAMES_H
#define MUSTER_LAUNCH_OWN_NAMES_H

#include "launch/own/job.h"

/* The first name that no stranded pod of the job has; with `of_none`, that none of its pods has. */
struct member_name job_free_pod_name(const struct job *job, int role, int32_t index, bool of_none);

/* Fills an empty map for `job_build.pod_names`. The caller frees its values. */
void job_list_pod_names(const struct job *job, struct strmap *names);

#endif
