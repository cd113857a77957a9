/* last_valid.h - lets a running job go on as it was after an edit that muster cannot read. Its
 * record then keeps the labels, annotations and spec that it had before. */
#ifndef MUSTER_WORKLOAD_LAST_VALID_H
#define MUSTER_WORKLOAD_LAST_VALID_H

#include "net/json.h"

/* Both give an atom, for the caller to release. */

/* The job's labels and annotations as JSON, without the long ones that say nothing to muster. */
const char *job_settings_text(json_object *job);

/* Those and the text of a spec, for the record. NULL if that would be too long for an annotation.
 */
const char *last_valid_text(const char *settings, const char *spec);

/* A copy of the job with what `last_valid` has in place of its own, for the caller to free. */
json_object *last_valid_restore(json_object *job, const char *last_valid);

#endif
