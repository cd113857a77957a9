/* lost_nodes.h - frees a job from the pods of a node that will never answer. */
#ifndef MUSTER_LAUNCH_OWN_LOST_NODES_H
#define MUSTER_LAUNCH_OWN_LOST_NODES_H

#include "launch/own/job.h"

/* `context` is the controller, and `node` is NULL for one that has been deleted. */
void lost_nodes_note(void *context, const char *name, json_object *node);
void job_leave_lost_nodes(struct job *job);

#endif
