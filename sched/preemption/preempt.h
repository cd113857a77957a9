/* preempt.h - decides when to look for victims, and evicts them. It evicts for a waiting gang only
 * with a complete plan, whose room it reserves in the same step. */
#ifndef MUSTER_SCHED_PREEMPTION_PREEMPT_H
#define MUSTER_SCHED_PREEMPTION_PREEMPT_H

#include "sched/state.h"

/* Looks for grounds to evict, at most once a second unless it finds some. Returns whether anything
 * has changed. */
bool preempt_review(struct sched *sched);

/* Whether evicting others could cure what the reason says. */
bool eviction_may_help(enum reason reason);

/* Takes one member from a gang that goes on without it. */
void evict_member(struct sched *sched, struct gang *gang, struct member *member, const char *why);

#endif
