/* history.h - the jobs that have lately failed on one node, and what that says of the node.
 *
 * It is stored in the Node's annotation muster/failures. docs/interruptions.md gives the format. */
#ifndef MUSTER_LAUNCH_NODES_HISTORY_H
#define MUSTER_LAUNCH_NODES_HISTORY_H

#include "base/vec.h"
#include "net/json.h"

#define HISTORY_KEY "muster/failures"

/* Whom a failure points at. A later one overrides an earlier. */
enum blame {
    BLAME_UNKNOWN,
    BLAME_JOB,  /* its template has failed on another node too */
    BLAME_NODE, /* its template has succeeded on another node */
};

/* The first three are fingerprints, which keep names off the Node. */
struct node_failure {
    uint32_t job;
    uint32_t user;
    uint32_t template; /* 0 if it is not known */
    enum blame blame;
};

/* A zeroed struct is empty. */
struct node_history {
    VEC(struct node_failure) failures; /* one for each job, with no success there since */
    int64_t refusals;
    int64_t failed_at;   /* the latest time */
    int64_t quarantines; /* in a row */
    int64_t until;       /* the end of the quarantine that muster has imposed, or 0 */
};

void history_add(struct node_history *history, struct node_failure failure, int64_t now);

/* Passes on the blame for the template's failures. Returns whether it has any. */
bool history_blame(struct node_history *history, uint32_t template, enum blame blame);

bool history_is_suspect(const struct node_history *history);

/* Why the node is at fault, as a constant phrase; or NULL if nothing shows that it is. */
const char *history_evidence(const struct node_history *history);

/* Forgets the failures, and not the quarantines. */
void history_forgive(struct node_history *history);

/* Fills a zeroed history. */
void history_read(struct node_history *history, json_object *node);

/* Sets the annotation in a merge patch, or removes it if the history is empty. */
void history_write(const struct node_history *history, json_object *patch);

#endif
