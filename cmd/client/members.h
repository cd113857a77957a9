/* members.h - a job's members: its pods as the API server has them, and what the daemon adds. */
#ifndef MUSTER_CMD_CLIENT_MEMBERS_H
#define MUSTER_CMD_CLIENT_MEMBERS_H

#include "cmd/client/client.h"

/* An array in the form of /api/v1's members, the one that failed first and then by role and
 * index; or NULL. One whose pod could be
 * read also has `status`, as kubectl would show it, `restarts` and `createdAt`. The caller frees
 * it. */
json_object *members_of(struct client *client, json_object *job);

/* "worker-0", or only the role if it has no index. The caller frees it. */
char *member_label(json_object *member);

/* `status` if the member has one and it says more, else `state`. */
const char *member_status(json_object *member);

#endif
