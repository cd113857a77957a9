/* kept_out.h - the classes that a reservation stops, in order of what might let them past it. Most
 * could pass only by a higher priority, so a new reservation need not ask them all. */
#ifndef MUSTER_SCHED_RESERVATION_KEPT_OUT_H
#define MUSTER_SCHED_RESERVATION_KEPT_OUT_H

#include "sched/state.h"

/* To take it out again, call waitlist_leave() on its `kept_out`. */
void kept_out_add(struct sched *sched, struct gang_class *eqclass);

/* Call it when a gang with a `first_reservation` joins a class, or one in a class gets that. */
void kept_out_note_turn(struct sched *sched, const struct gang *gang);

/* Has the classes tried again that may use the reservation's room. */
void kept_out_reopen_passers(struct sched *sched, const struct reservation *reservation);

#endif
