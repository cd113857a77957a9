/* admit.h - admits waiting gangs in the order of queue/order.h. A gang gets all of its minimum in
 * one step, or nothing. */
#ifndef MUSTER_SCHED_ADMISSION_ADMIT_H
#define MUSTER_SCHED_ADMISSION_ADMIT_H

#include "sched/state.h"

/* Admits one gang, or makes way for one. Returns false once there is nothing left to try. */
bool admit_next(struct sched *sched);

#endif
