/* writes.h - the requests that a job's steps are made of. Each wakes the job when it has ended. */
#ifndef MUSTER_FLEET_WRITES_H
#define MUSTER_FLEET_WRITES_H

#include "fleet/view.h"

/* Sends `request` to the job or copy `object`, or to a subresource such as "/status". */
void send_for_job(struct kube_client *client, const struct kube_request *request,
                  const struct kind *kind, json_object *object, const char *subresource);

/* DeleteOptions for this object or, if `unchanged`, for this very version of it. */
json_object *deletion_of(json_object *object, bool unchanged);

/* On the hub. */

/* Also sets the placement annotation and the finalizer to suit. */
void write_record(struct hub_job *job, const struct dispatch_record *record);

/* Takes over `status`; NULL removes it. Returns false, and sends nothing, if it has been written
 * already. */
bool write_status(struct hub_job *job, json_object *status);

void write_job_unguarded(struct hub_job *job);
void write_job_resumed(struct hub_job *job);
void write_job_deletion(struct hub_job *job);

/* On the member. */

void write_copy(struct hub_job *job, const struct fleet_member *member);
void write_copy_edit(struct hub_job *job, const struct fleet_member *member,
                     const struct copy *copy);
void write_copy_unguarded(struct hub_job *job, const struct fleet_member *member,
                          const struct copy *copy);
void write_copy_deletion(struct hub_job *job, const struct fleet_member *member,
                         const struct copy *copy, bool unchanged);

/* Asks for a copy that the watch does not show, and sets `copy_gone` if there is none. */
void look_for_copy(struct hub_job *job, const struct fleet_member *member);

/* Keeps the job away from its present member for `ms`. */
void shun_member(struct hub_job *job, int64_t ms, const char *format, ...) PRINTF_LIKE(3, 4);

#endif
