/* job_mark.h - ties objects and pods to a job that is not their direct owner.
 *
 * The webhook writes one annotation on such a job and in its templates, and the controllers copy it
 * to all that they make. The admission policy guards it. */
#ifndef MUSTER_WORKLOAD_JOB_MARK_H
#define MUSTER_WORKLOAD_JOB_MARK_H

#include "workload/kind.h"

/* "TOKEN/KIND/NAME". A job has no UID yet when it is marked, so a random token tells it from an
 * earlier one of its name. */
#define JOB_MARK_KEY "muster/job"

/* Of an object, a pod or a template; NULL if it has none. */
const char *job_mark_of(json_object *object);

/* NULL removes it. */
void job_mark_set(json_object *object, const char *mark);

/* Gives a new job its own mark, and a name if it has only `generateName`. */
void job_mark_new(const struct kind *kind, json_object *job);

/* The job's name, borrowed, if the mark is of that kind. Accepts NULL for either. */
const char *job_mark_name(const char *mark, const char *kind_name);

/* Whether the job has a mark of its own. */
bool job_is_marked(const struct kind *kind, json_object *job);

/* Whether the object has the mark of its controller, as a RayJob's cluster and submitter do. */
bool job_is_part(json_object *object);

#endif
