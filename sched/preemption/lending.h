/* lending.h - where a gang that borrows is put.
 *
 * A pod that needs a whole node can reclaim one only if everything there is borrowed. A new
 * borrower is the cheapest work to lose, but beside guaranteed work it is of no use to such a pod,
 * and the loss falls on older ones. So borrowers are kept together. */
#ifndef MUSTER_SCHED_PREEMPTION_LENDING_H
#define MUSTER_SCHED_PREEMPTION_LENDING_H

#include "sched/admission/ask.h"

/* If the plan puts a lone borrowing pod beside guaranteed work, and an equal node that only
 * borrowers use has room, replaces it with a plan for that. */
void lending_place(struct sched *sched, struct ask *ask, struct plan *plan);

#endif
