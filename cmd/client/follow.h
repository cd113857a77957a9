/* follow.h - stays with a job that `muster submit` has made until it ends, through evictions,
 * interruptions and outages. It needs only the API server, except on a fleet's hub. */
#ifndef MUSTER_CMD_CLIENT_FOLLOW_H
#define MUSTER_CMD_CLIENT_FOLLOW_H

#include "cmd/client/client.h"

/* Prints each change of state on standard error, and the Master's log on standard output. Returns
 * whether the job has succeeded. If a member has failed it, the exit status is that member's. */
bool follow_job(struct client *client, json_object *created);

#endif
