/* selection.h - the jobs that `cancel`, `hold`, `release` and `top` act on, by name or by filter,
 * and the objects that stand for them. Every change goes to the API server, as the caller. */
#ifndef MUSTER_CMD_CLIENT_SELECTION_H
#define MUSTER_CMD_CLIENT_SELECTION_H

#include "cmd/client/lookup.h"

/* Start from a zeroed struct, which must not move. */
struct selection {
    struct client client;
    json_object *jobs; /* as in lookup.h */
    bool is_by_name;
    bool is_dry_run;
    const char *user; /* of --user, or NULL */
    bool takes_all_users;

    struct buffer states; /* that the filters take, joined by commas; empty with names */
    int exit_status;      /* of the last job that failed */
    json_object *pods;    /* by namespace, once they have been read */
};

/* Parses the command line, with `usage` less its flags, and finds the jobs. Filters take only the
 * `states` unless --state is given. If one name is wrong it finds none, and says so. Pair it with
 * selection_finish(). */
void selection_start(struct selection *selection, const struct usage *usage, const char *states,
                     int argc, char **argv);

/* Turns the order of jobs that filters have found. Names stay as they were given. */
void selection_reverse(struct selection *selection);

/* Frees everything, and returns the exit status. */
int selection_finish(struct selection *selection);

/* Prints the job and what has become of it. */
void selection_report(const struct selection *selection, json_object *job, const char *outcome);

/* Prints the client's problem, about `job` unless that is NULL. The command goes on, and fails in
 * the end. */
void selection_report_failure(struct selection *selection, json_object *job);

enum pod_choice {
    PODS_LIVE_OF_GROUPS,
    PODS_ALL_OF_GROUPS,
    PODS_LIVE_OF_GROUPS_AND_REPLICAS,
};

/* The job's object, then the chosen pods. Each has its kind and apiVersion. The caller frees the
 * array. NULL if there is none, or on failure. */
json_object *selection_objects(struct selection *selection, json_object *job,
                               enum pod_choice choice);

/* Whether the job has started since the filters found it, and they would not take it now. If so,
 * says that it is skipped. Ask just before changing its `objects`. */
bool selection_skips(struct selection *selection, json_object *job, json_object *objects);

/* Both spare a newer object of the same name, and under --dry-run only have the request checked.
 * The first takes over the merge patch. */
bool selection_patch(struct selection *selection, json_object *object, json_object *patch);
bool selection_delete(struct selection *selection, json_object *object);

/* Sets an annotation on each of `objects`, or with a NULL `value` removes it. */
bool selection_annotate(struct selection *selection, json_object *objects, const char *key,
                        const char *value);

#endif
