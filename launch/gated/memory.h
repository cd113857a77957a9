/* memory.h - keeps a group's record in step with the core, and takes the group up again from it.
 *
 * A job carries the record itself. A group of bare pods sends it along with any write to a pod, and
 * the highest revision among them counts. */
#ifndef MUSTER_LAUNCH_GATED_MEMORY_H
#define MUSTER_LAUNCH_GATED_MEMORY_H

#include "launch/gated/group.h"

/* Reads the stored record. For a group that the core has yet to be told of. */
void group_load_record(struct group *group);

/* Gives the gang what the record and the pods say of its attempt. */
void group_recall(const struct group *group, struct gang_spec *gang);

/* Puts on record what the core has decided. */
void group_remember(struct group *group, const struct gang_status *status);

/* The record has changed in a way that has to be stored. */
void group_save_record(struct group *group);

/* From now on no room is held for pods that have yet to come. */
void group_stop_expecting(struct group *group);

/* Whether the record shows an attempt that stands, or one whose end has yet to be logged. */
bool record_is_open(const struct job_record *record);

#endif
