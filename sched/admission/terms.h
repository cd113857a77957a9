/* terms.h - what a gang's queue, its namespace and the cluster's GPUs make of its spec. */
#ifndef MUSTER_SCHED_ADMISSION_TERMS_H
#define MUSTER_SCHED_ADMISSION_TERMS_H

#include "sched/state.h"

/* Sets its priority, its run time and its choice of GPUs. Call it whenever the gang has been
 * placed. */
void terms_settle(struct sched *sched, struct gang *gang);

#endif
