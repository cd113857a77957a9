/* pause.h - the time after a failed scale-up in which a gang does not ask again.
 *
 * It also holds for gangs of the namespace that need the same, or each job of a sweep would try in
 * turn. So the failures of gangs that are in a class are listed with their needs. */
#ifndef MUSTER_SCHED_SCALE_UP_PAUSE_H
#define MUSTER_SCHED_SCALE_UP_PAUSE_H

#include "sched/state.h"

#define PAUSE_FIRST_MS (2 * MINUTE_MS)
#define PAUSE_MOST_MS (4 * HOUR_MS)

/* The failure that keeps the gang from asking for now, or NULL. The gang must have its shapes and
 * an account. */
const struct scale_up_memory *gang_scale_up_pause(struct sched *sched, const struct gang *gang);

/* After the gang has joined a class, or has failed in one; and before it leaves it. */
void pause_join_class(struct gang *gang);
void pause_leave_class(struct gang *gang);

#endif
