/* draft.h - plans a reservation in the room that running gangs will free first. A draft is lifted,
 * and is not yet the gang's. */
#ifndef MUSTER_SCHED_RESERVATION_DRAFT_H
#define MUSTER_SCHED_RESERVATION_DRAFT_H

#include "sched/rehearsal/sample.h"
#include "sched/reservation/reserve.h"

/* NULL if the gang could not fit even after every other had ended. */
struct reservation *reservation_draft(struct sched *sched, struct gang *gang);

/* NULL if the ask could not fit even after all of these gangs had ended. */
struct reservation *reservation_draft_after(struct sched *sched, const struct sample *gangs,
                                            struct ask *ask, struct plan *plan, bool with_seats);

/* A draft can take a pass over the running gangs. Where there are many, this puts the next off by a
 * millisecond for each. */
void drafts_ration(struct sched *sched);

#endif
