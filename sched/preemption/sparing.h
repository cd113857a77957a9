/* sparing.h - finds which of the gangs that a search has lifted need not go after all. */
#ifndef MUSTER_SCHED_PREEMPTION_SPARING_H
#define MUSTER_SCHED_PREEMPTION_SPARING_H

#include "sched/rehearsal/rehearsal.h"
#include "sched/reservation/reserve.h"

/* Whether the departure, which is on the ledger, has room or quota that the reservation lacks. */
bool departure_is_in_the_way(const struct departure *departure, const struct reservation *reserved);

/* Puts back the lifted ones that the plan does not need, the most valued first, and leaves the
 * rehearsal with only the others, all lifted. */
void spare_by_counting(struct sched *sched, const struct ask *ask, struct rehearsal *rehearsal,
                       const struct plan *plan);

/* Drops those that another plan can do without, and replaces `plan` with that. Takes and leaves all
 * victims lifted. */
void spare_by_replanning(struct sched *sched, struct ask *ask, struct rehearsal *victims,
                         struct plan *plan);

#endif
