/* recall.h - takes a gang up again from its memory. sched.h declares the other direction. */
#ifndef MUSTER_SCHED_GANG_RECALL_H
#define MUSTER_SCHED_GANG_RECALL_H

#include "sched/state.h"

/* What outlasts attempts. For a gang that has just become known. */
void recall_past(struct sched *sched, struct gang *gang, const struct gang_spec *spec);

/* The attempt that stands, if any, unless this scheduler has admitted the gang already. */
void recall_attempt(struct sched *sched, struct gang *gang, const struct gang_spec *spec);

/* Gives lost members back their quota. Every gang's pods must have been charged. */
void recall_vacancies(struct sched *sched, struct gang *gang);

#endif
