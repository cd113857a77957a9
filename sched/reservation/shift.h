/* shift.h - moves a reservation to room that has turned out to come free sooner than its own. */
#ifndef MUSTER_SCHED_RESERVATION_SHIFT_H
#define MUSTER_SCHED_RESERVATION_SHIFT_H

#include "sched/reservation/reserve.h"

/* Returns whether it has moved, in which case `reservation` may have been replaced and freed. */
bool reservation_shift(struct sched *sched, struct reservation *reservation);

#endif
