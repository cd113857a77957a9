/* growth.h - finds nodes for the members beyond the minimum of admitted gangs. */
#ifndef MUSTER_SCHED_LAUNCH_GROWTH_H
#define MUSTER_SCHED_LAUNCH_GROWTH_H

#include "sched/state.h"

/* Lets members beyond the minimum take what waiting gangs have left. Returns whether anything has
 * changed. */
bool grow_gangs(struct sched *sched);

/* Gives a turn to an array that comes before this waiting gang, as a gang of its age and queue
 * would. Returns whether that changed anything. */
bool grow_arrays_ahead_of(struct sched *sched, const struct gang *other);

#endif
