/* stand_in.h - does for a copy of the scheduler what the jobs' controllers do for the real one, so
 * that time can pass there. */
#ifndef MUSTER_SCHED_INQUIRY_STAND_IN_H
#define MUSTER_SCHED_INQUIRY_STAND_IN_H

#include "sched/state.h"

/* Answers the last run: keeps launches from timing out, ends the gangs that are out of time, and
 * removes the pods that are to stop. Returns whether that calls for another run. */
bool stand_in_for_controllers(struct sched *sched);

#endif
