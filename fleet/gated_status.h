/* gated_status.h - the status on the hub of a job whose pods another controller creates. It is in
 * that controller's terms, so the hub adds nothing to it but the failure of a lost copy.
 *
 * `stored` is the status that the hub's job has now, or NULL. The caller frees each result. */
#ifndef MUSTER_FLEET_GATED_STATUS_H
#define MUSTER_FLEET_GATED_STATUS_H

#include "workload/kind.h"

/* As much of a copy's status as the API server lets follow `stored`. With a NULL `of_copy` it is
 * that of a job that has no copy any more, which may be NULL. */
json_object *gated_status_follow(const struct kind *kind, json_object *stored, json_object *of_copy,
                                 int64_t now);

json_object *gated_status_fail(const struct kind *kind, json_object *stored, const char *reason,
                               const char *message, int64_t now);

#endif
