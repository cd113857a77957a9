/* node_faults.h - notices a node on which one job after another fails. */
#ifndef MUSTER_LAUNCH_OWN_NODE_FAULTS_H
#define MUSTER_LAUNCH_OWN_NODE_FAULTS_H

#include <stdint.h>

#include "base/strmap.h"

#define NODE_FAULTS_TO_REPORT 3

/* A zeroed struct is empty. */
struct node_faults {
    struct strmap nodes;
};

/* Notes that a job failed on the node. Returns true, and starts counting afresh, when that makes
 * NODE_FAULTS_TO_REPORT different jobs within a day. */
bool node_faults_add(struct node_faults *faults, const char *node, const char *job_uid,
                     int64_t now);

/* A job has succeeded on the node, or the node is gone. */
void node_faults_forget(struct node_faults *faults, const char *node);

void node_faults_clear(struct node_faults *faults);

#endif
