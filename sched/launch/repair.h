/* repair.h - finds nodes for the members of admitted gangs that have lost theirs. */
#ifndef MUSTER_SCHED_LAUNCH_REPAIR_H
#define MUSTER_SCHED_LAUNCH_REPAIR_H

#include "sched/state.h"

/* Replaces the members that have lost their nodes, ahead of every waiting gang. Ends the attempt
 * if a required one fits nowhere in time. */
void repair_gang(struct sched *sched, struct gang *gang);

#endif
