/* actors.h - the rest of the cluster: kubelets, the node and Job controllers, and the garbage
 * collector.
 *
 * Each acts on the store alone. What is to happen later is written on the objects, as annotations.
 */
#ifndef MUSTER_TESTS_UNIT_RESTART_ACTORS_H
#define MUSTER_TESTS_UNIT_RESTART_ACTORS_H

#include "tests/unit/restart/store.h"

/* Does all that is due. Returns when more will be, if nothing changes. */
int64_t actors_step(void);

bool pod_runs(json_object *pod);

/* Its program exits, now or after a delay. Under OnFailure a failure is a restart in place. */
void pod_exit(json_object *pod, int code, int64_t delay_ms);

/* What can happen to a node. Each but the last keeps new pods off it. */
void node_drain(const char *name);
void node_shut_down(const char *name);
void node_die(const char *name);
void node_recover(const char *name);

bool node_takes_pods(const char *name);

/* The next pod of this job is refused by its kubelet. NULL for none. */
extern const char *refused_job;

#endif
