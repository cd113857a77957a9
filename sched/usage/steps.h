/* steps.h - the few steps of a gang's use that the stored totals may lack. Those up to `stored_to`
 * matter only for what they leave running. */
#ifndef MUSTER_SCHED_USAGE_STEPS_H
#define MUSTER_SCHED_USAGE_STEPS_H

#include "sched/state.h"

void steps_add(struct gang *gang, struct past_step step, int64_t stored_to);

/* Appends them to the memory's. */
void steps_remember(struct gang *gang, int64_t stored_to, struct use_memory *memory);

void steps_clear(struct gang *gang);

#endif
