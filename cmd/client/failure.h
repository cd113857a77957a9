/* failure.h - shows the member of a failed job that failed first. */
#ifndef MUSTER_CMD_CLIENT_FAILURE_H
#define MUSTER_CMD_CLIENT_FAILURE_H

#include "cmd/client/client.h"

/* Prints the end of that member's log, read with the caller's own rights, or why it cannot. Prints
 * nothing for a job that has no such member. */
void failure_print_log(struct client *client, json_object *job);

#endif
