/* repair.h - finds nodes for the members of admitted gangs that have none: replacements before any
 * waiting gang, and members beyond the minimum after all of them. */
#ifndef MUSTER_SCHED_LAUNCH_REPAIR_H
#define MUSTER_SCHED_LAUNCH_REPAIR_H

#include "sched/state.h"

/* Replaces the members that have lost their nodes, ahead of every waiting gang. Ends the attempt
 * if a required one fits nowhere in time. */
void repair_gang(struct sched *sched, struct gang *gang);

/* Lets members beyond the minimum take what waiting gangs have left. Returns whether anything has
 * changed. */
bool grow_gangs(struct sched *sched);

/* Gives a turn to an array that comes before this waiting gang, as a gang of its age and queue
 * would. Returns whether that changed anything. */
bool grow_arrays_ahead_of(struct sched *sched, const struct gang *other);

#endif
