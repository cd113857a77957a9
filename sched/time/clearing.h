/* clearing.h - clears a window's nodes in time, and says at its start what is still there. Call
 * these only if there are windows. */
#ifndef MUSTER_SCHED_TIME_CLEARING_H
#define MUSTER_SCHED_TIME_CLEARING_H

#include "sched/state.h"

/* When the gang must first leave one of its nodes, or TIME_NEVER. `place` is then that window's. */
int64_t clearing_due(const struct sched *sched, const struct gang *gang, size_t *place);

/* Evicts an admitted gang, or members of it, if that is due. Otherwise has it settled when it is.
 */
void clearing_watch(struct sched *sched, struct gang *gang);

/* At the start of a run. Returns whether waiting gangs are to be looked at afresh. */
bool clearing_begin_run(struct sched *sched);

/* At its end: reports the windows that have opened, and sets when the next review is due. */
void clearing_end_run(struct sched *sched);

/* When a window needs the pods of a finished gang to be gone, or 0. */
int64_t clearing_deadline(const struct sched *sched, const struct gang *gang);

#endif
