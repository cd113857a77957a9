/* submit.h - tells the core of a job: its shapes, its priority, and what a restart must remember.
 */
#ifndef MUSTER_LAUNCH_OWN_SUBMIT_H
#define MUSTER_LAUNCH_OWN_SUBMIT_H

#include "launch/own/job.h"

extern const struct shape_client job_shape_client;
extern const struct class_client job_class_client;

/* Brings the core up to date with the job. Returns whether that changed anything. */
bool job_submit(struct job *job);

/* The job as the core is to be told of it. Starts its dry runs, unless that has been done. The
 * caller clears `gang`, whose `not_ready` points into `why`. */
void job_describe(struct job *job, struct job_gang *gang, struct error *why);

/* False if the API server has called one of its templates invalid. */
bool job_check_templates(const struct job *job, struct error *err);

/* A job that is only ever described, for the caller to destroy. NULL if it is not valid. */
struct job *job_propose(struct job_controller *controller, const struct kind *kind,
                        json_object *object, struct error *err);

#endif
