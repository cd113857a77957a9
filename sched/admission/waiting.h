/* waiting.h - gives a gang its queue, and keeps it in a class there for as long as it could be
 * admitted. */
#ifndef MUSTER_SCHED_ADMISSION_WAITING_H
#define MUSTER_SCHED_ADMISSION_WAITING_H

#include "sched/state.h"

/* Gives the gang an account if it needs one and can have one. With `as_is`, no queue changes. */
void waiting_place(struct sched *sched, struct gang *gang, bool as_is);

/* Puts a waiting gang in its class, or notes the hindrance that keeps it out. */
void waiting_update(struct sched *sched, struct gang *gang);

/* Why the gang cannot even be tried, or REASON_NONE. */
enum reason waiting_hindrance(const struct sched *sched, const struct gang *gang);

/* Takes the gang out of its class, and ends its reservation, until the next waiting_update(). */
void waiting_withdraw(struct sched *sched, struct gang *gang);

/* The same, for a gang that no longer waits. */
void waiting_end(struct sched *sched, struct gang *gang);

/* Takes the gang out of its class, and leaves its reservation. */
void waiting_step_aside(struct sched *sched, struct gang *gang);

/* Moves the gang to a class of its own, which is ready to be tried. */
void waiting_single_out(struct sched *sched, struct gang *gang);

/* Gives the reason to every gang of the class. */
void waiting_set_reason(struct sched *sched, struct gang_class *eqclass, enum reason reason);

#endif
