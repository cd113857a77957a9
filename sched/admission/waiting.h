/* waiting.h - a gang's queue, and its place in line there. */
#ifndef MUSTER_SCHED_ADMISSION_WAITING_H
#define MUSTER_SCHED_ADMISSION_WAITING_H

#include "sched/state.h"

/* Gives the gang an account if it needs one and can have one. With `as_is`, no queue changes. */
void waiting_place(struct sched *sched, struct gang *gang, bool as_is);

/* Puts a waiting gang in line, or records why it cannot be. */
void waiting_update(struct sched *sched, struct gang *gang);

/* Why the gang cannot be in line, or REASON_NONE. */
enum reason waiting_hindrance(const struct sched *sched, const struct gang *gang);

/* Takes the gang out of line, and ends its reservation, until the next waiting_update(). */
void waiting_withdraw(struct sched *sched, struct gang *gang);

/* The same, for a gang that no longer waits. */
void waiting_end(struct sched *sched, struct gang *gang);

/* Moves the gang to a line of its own, which is free to try. */
void waiting_single_out(struct sched *sched, struct gang *gang);

/* Gives the reason to every gang of the line. */
void waiting_set_reason(struct sched *sched, struct wait_line *line, enum reason reason);

#endif
