/* rehearsal.h - tries out the departure of running gangs, one after another, until a waiting one
 * fits. Clearing a rehearsal puts everything back.
 *
 * A reservation orders the departures by when they are due, and preemption by how little harm they
 * do. */
#ifndef MUSTER_SCHED_REHEARSAL_REHEARSAL_H
#define MUSTER_SCHED_REHEARSAL_REHEARSAL_H

#include "sched/rehearsal/sample.h"

/* A whole gang, or one member beyond its minimum. */
struct departure {
    struct gang *gang;
    struct member *member;
    int64_t order[8]; /* compared from first to last; lower leaves sooner */
    int64_t loss;     /* for preemption: see lost_work.h */
};

/* A zeroed struct is empty. */
struct rehearsal {
    VEC(struct departure) departures;
    size_t lifted; /* the first so many are off the ledger */
};

void departure_lift(struct sched *sched, const struct departure *departure, int sign);

/* The quota that it would give back, without pods that are stopping anyway. The result is borrowed,
 * and may be `scratch`. */
const struct resources *departure_cost(const struct departure *departure,
                                       struct resources *scratch);

/* Nothing may be lifted. */
void rehearsal_sort(struct rehearsal *rehearsal);

/* Lifts or puts back, until exactly the first `count` are lifted. */
void rehearsal_seek(struct sched *sched, struct rehearsal *rehearsal, size_t count);

/* The role with the most members. The ask must have one. */
const struct plan_role *ask_largest_role(const struct ask *ask);

/* Lifts as few more as make the ask fit, and fills the plan. If it never does, lifts them all. */
bool rehearsal_search(struct sched *sched, struct rehearsal *rehearsal, struct ask *ask,
                      struct plan *plan);

/* Puts everything back, and frees the rehearsal. */
void rehearsal_clear(struct sched *sched, struct rehearsal *rehearsal);

/* Lines up the gangs by their declared ends, which are `order[0]`, or TIME_NEVER. */
void rehearsal_by_end(const struct sched *sched, const struct sample *gangs,
                      struct rehearsal *rehearsal);

/* Adds the gang's members beyond its minimum, each with a zeroed `order`. */
void rehearsal_add_surplus(struct rehearsal *rehearsal, struct gang *gang);

/* When the gang has declared that it ends, or TIME_NEVER. */
int64_t gang_declared_end(const struct gang *gang);

/* Whether a gang's pod is on its way out, or soon will be. */
bool pod_is_stopping(const struct pod *pod);

/* Keeps `sched->stopping` up to date for the gang. */
void list_if_stopping(struct sched *sched, struct gang *gang);

/* Adds the pod's gang to that list if the pod is on its way out. */
void list_if_pod_stops(struct sched *sched, const struct pod *pod);

/* Lifts (`sign` 1) or puts back (-1) the pods of gangs that are on their way out, and the gangs
 * whose eviction has only been put off. */
void lift_stopping_pods(struct sched *sched, int sign);

#endif
