/* pod.h - what a run does to pods by itself. sched.h declares the events. */
#ifndef MUSTER_SCHED_GANG_POD_H
#define MUSTER_SCHED_GANG_POD_H

#include "sched/state.h"

/* Whether the gang can go on without this stuck pod, which may yet be running. */
bool pod_may_be_stranded(const struct pod *pod);

/* Parts a stuck pod from its gang for good. Its member takes over its quota. */
void pod_strand(struct sched *sched, struct pod *pod);

#endif
