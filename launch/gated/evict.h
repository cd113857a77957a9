/* evict.h - deletes pods that another controller has made, at no cost to their job.
 *
 * A pod is marked first. That patch also takes off the batch Job controller's finalizer, without
 * which the controller counts it neither as failed nor as done. And since a gang's pods are deleted
 * only once all are marked, a restart cannot take what is left of them for a running gang. */
#ifndef MUSTER_LAUNCH_GATED_EVICT_H
#define MUSTER_LAUNCH_GATED_EVICT_H

#include "launch/gated/group.h"

/* Takes the next step for a pod that is no longer wanted. */
void pod_evict(struct group_pod *pod, bool with_gang);

/* Has a member's pod show that time as its notice, or with 0 none. */
void pod_give_notice(struct group_pod *pod, int64_t evict_at);

/* Deletes the marked pods, once no other is being marked. */
void group_finish_evictions(struct group *group, const struct gang_status *status);

/* Whether a preempted job's pods are to be evicted before it is suspended. Its controller would
 * delete them with no regard to a budget or to the deadline. */
bool group_evicts_first(const struct group *group, const struct gang_status *status);

/* For a pod of the first list. */
void pod_recall_eviction(struct group_pod *pod, json_object *object);

/* Whether it is a batch Job's, which muster can delete without that counting against the Job. */
bool pod_is_tracked(const struct group_pod *pod);

#endif
