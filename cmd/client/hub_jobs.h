/* hub_jobs.h - what only a fleet's hub knows of the jobs that it stores. */
#ifndef MUSTER_CMD_CLIENT_HUB_JOBS_H
#define MUSTER_CMD_CLIENT_HUB_JOBS_H

#include "cmd/client/client.h"

/* Known once the daemon has been asked for anything about one cluster. */
bool client_is_at_hub(const struct client *client);

/* Another controller's status need not say whether its job waits or runs. This gives such stored
 * jobs the hub's own word, if the daemon is a hub and answers. */
void hub_jobs_update(struct client *client, json_object *jobs);

#endif
