/* interruptions.h - what muster does when the cluster's troubles hit another controller's pods. */
#ifndef MUSTER_LAUNCH_GATED_INTERRUPTIONS_H
#define MUSTER_LAUNCH_GATED_INTERRUPTIONS_H

#include "base/duration.h"
#include "launch/gated/group.h"

/* Failures this soon after an interruption or another failure are taken for its consequences. */
#define AFTERMATH_MS MINUTE_MS

/* Takes in why a pod has stopped, if it has. Call it until the pod has been seen to end. */
void pod_note_fate(struct group_pod *pod, json_object *object);

/* A main container of a group's pod has just been seen to start. */
void pod_note_start(struct group_pod *pod);

/* Notes the pods that the core has stranded. Returns whether there are new ones. */
bool group_note_stranded(struct group *group);

/* A batch Job neither replaces a pod nor ends while the pod is live, so a stranded one is failed.
 */
void group_fail_stranded(struct group *group);

/* After planning: keeps the members of interrupted bare pods for the replacements that are to come.
 */
void group_keep_lost_members(struct group *group);

/* Puts on record that the group was interrupted, if it may run only once. */
void group_doom(struct group *group, const char *why);

/* Likewise for any job, once it is out of time. */
void group_doom_anyway(struct group *group, const char *why);

/* Call it after planning. Dooms a job for what its pods show, whenever that came about. */
void group_check_doom(struct group *group);

/* Whether the job is not to run again. */
bool group_is_doomed(const struct group *group);

/* Holds failures against their nodes, once no peer's node has turned out to be lost. */
void group_blame_nodes(struct group *group);

#endif
