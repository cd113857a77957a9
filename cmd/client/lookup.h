/* lookup.h - finds jobs: from the daemon if it answers, else as the API server stores them. Either
 * way they have the form of a job in /api/v1, and stored ones have only some of its fields. The
 * caller frees each result, and NULL means failure. */
#ifndef MUSTER_CMD_CLIENT_LOOKUP_H
#define MUSTER_CMD_CLIENT_LOOKUP_H

#include "cmd/client/client.h"
#include "cmd/client/table.h"

struct kind;

/* Each may be NULL. */
struct job_filter {
    const char *queue;  /* and the queues below it */
    const char *states; /* joined by commas */
    const char *search;
    const char *user;
    const char *name; /* a pattern, as in a shell */
};

/* Spells a list of states, as a person has typed it, as the API does. Accepts NULL. */
bool lookup_read_states(struct client *client, const char *text, struct buffer *out);

/* Who submitted the job, or "nobody" if that is not known. */
const char *job_user(json_object *job);

bool job_has_room(json_object *job);
bool job_has_ended(json_object *job);

/* Gives a stored job the user that its object is stamped with. */
void lookup_note_user(json_object *job, json_object *object);

json_object *lookup_jobs(struct client *client, const struct job_filter *filter);

/* `reference` is "KIND/NAME", or a name that only one job in the namespace has. */
json_object *lookup_job(struct client *client, const char *reference);

/* What the daemon says now of a job that was found earlier. NULL if it does not answer. */
json_object *lookup_live_again(struct client *client, json_object *job);

/* The API server's own object of that kind, in whichever version it serves. With no `name`, an
 * array of them; `namespace` may then be NULL too. */
json_object *lookup_stored(struct client *client, const struct kind *kind, const char *namespace,
                           const char *name);

/* Sends an optional request to the daemon, unless it has failed to answer one before. */
json_object *lookup_live_list(struct client *client, const char *path);

/* Says, on standard error, why live detail is missing. Does nothing if it is not. */
void lookup_warn_if_stored(struct client *client);

/* Says which member of a fleet has the job, if one does. */
void lookup_print_cluster(json_object *job);

/* Appends "/api/v1/jobs/NAMESPACE/KIND/NAME", or the hub's path for a job on a fleet's member. */
void lookup_add_job_path(struct buffer *path, json_object *job);

/* Appends the path of the pods of `namespace`, and returns whom to ask for it. For a job on a
 * fleet's member that is the hub, which fetches the job's pods from there. `job` may be NULL. */
enum client_peer lookup_add_pods_path(struct buffer *path, json_object *job, const char *namespace);

/* "tfjob/mnist". Use it within one expression. */
struct job_reference {
    char text[320];
};
struct job_reference job_reference(json_object *job);

#endif
