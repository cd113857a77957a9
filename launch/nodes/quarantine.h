/* quarantine.h - keeps jobs off nodes on which they fail. A node is first suspect, and used only if
 * no other will do. On evidence that it is at fault, it is labelled and not used for a while. */
#ifndef MUSTER_LAUNCH_NODES_QUARANTINE_H
#define MUSTER_LAUNCH_NODES_QUARANTINE_H

#include "base/duration.h"
#include "kube/link.h"
#include "net/json.h"

/* After this long without a failure, a node is no longer suspect. */
#define FAILURES_KEPT_MS (24 * HOUR_MS)

struct node_history;
struct quarantine;

/* Call it before the loop first turns. With `only_reads` it follows another muster's findings. */
struct quarantine *quarantine_create(const struct cluster_link *link, bool only_reads);
void quarantine_destroy(struct quarantine *quarantine);

/* NULL if the node has none. Borrowed until the loop next turns. */
const struct node_history *quarantine_history(const struct quarantine *quarantine,
                                              const char *name);

struct member_outcome {
    const char *node;
    const char *job_uid;
    const char *user;      /* or else the namespace */
    json_object *template; /* of its pod; may be NULL */
    bool refused;          /* by the kubelet */
};

/* For the member that failed first, and not for the peers that followed it. `story` is for people.
 */
void quarantine_note_failure(struct quarantine *quarantine, const struct member_outcome *outcome,
                             const char *story);

/* If not, a success need not be noted. */
bool quarantine_knows_failures(const struct quarantine *quarantine);
void quarantine_note_success(struct quarantine *quarantine, const struct member_outcome *outcome);

#endif
