/* accrual.h - turns the times of each gang's pods into steps of past use. Nothing else makes any.
 */
#ifndef MUSTER_SCHED_USAGE_ACCRUAL_H
#define MUSTER_SCHED_USAGE_ACCRUAL_H

#include "sched/state.h"

/* For a pod that the scheduler has just heard of. */
void accrual_note_new_pod(const struct sched *sched, struct pod *pod, const struct pod_spec *spec);

/* Its times or its price may have changed. */
void accrual_note_pod(struct sched *sched, struct pod *pod);

/* It is about to leave its gang. */
void accrual_note_departure(struct sched *sched, struct pod *pod);

/* What the gang's pods have done so far is lost; or only this member's, unless that is NULL. */
void accrual_note_eviction(struct sched *sched, struct gang *gang, const struct member *member);

void accrual_recall(struct sched *sched, struct gang *gang, const struct use_memory *memory);

/* Counts what has been noted. In a run it comes after gangs have their queues, and before any is
 * admitted. */
void accrual_count(struct sched *sched);

/* For a gang that is being destroyed. */
void accrual_clear(struct sched *sched, struct gang *gang);

#endif
