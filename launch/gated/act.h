/* act.h - the writes that follow from what the core has decided about a group. */
#ifndef MUSTER_LAUNCH_GATED_ACT_H
#define MUSTER_LAUNCH_GATED_ACT_H

#include "launch/gated/group.h"

void group_act(struct group *group);

/* A merge patch of the group's object, which it takes over; a job's record goes along. It applies
 * only to the version that was read, and only one is sent for each version. */
void group_patch(struct group *group, bool of_status, json_object *patch);

/* Writes a job's record, if that is behind and no other write is under way. */
void group_store_record(struct group *group);

/* Patches the status of a pod that is to end, and takes over the patch. */
void pod_end(struct group_pod *pod, json_object *patch);

void pod_delete(struct group_pod *pod);
void pod_fail(struct group_pod *pod, const char *reason, const char *message);

/* affinity.c: lifts a pod's gate only after those of the members that it must be near. */

/* Sets each role's `awaits_peers`. */
void affinity_order(struct group *group);

/* If so, the group is looked at again soon. */
bool affinity_holds_back(const struct group_pod *pod);

/* `node` is read only if the pod's group pins. */
void pod_ungate(struct group_pod *pod, const struct gang_status *status, const char *node);

/* Has the kubelet stop a bound pod, which then stays, with its logs. If that fails, deletes it. */
void pod_stop(struct group_pod *pod);

#endif
