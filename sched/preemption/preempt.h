/* preempt.h - decides when to look for victims, and evicts them. It evicts for a waiting gang only
 * with a complete plan, whose room it reserves in the same step. */
#ifndef MUSTER_SCHED_PREEMPTION_PREEMPT_H
#define MUSTER_SCHED_PREEMPTION_PREEMPT_H

#include "sched/state.h"

struct eviction;

/* Looks for grounds to evict, at most once a second unless it finds some. Returns whether anything
 * has changed. */
bool preempt_review(struct sched *sched);

/* Has a review take place by then, unless that is 0. */
void preempt_review_at(struct sched *sched, int64_t when);

/* Whether evicting others could cure what the reason says. */
bool eviction_may_help(enum reason reason);

/* Each gets its own queue's deadline. */
void evict_victims(struct sched *sched, const struct eviction *eviction, enum eviction_cause cause,
                   const char *why);

/* Takes one member from a gang that goes on without it. */
void evict_member(struct sched *sched, struct gang *gang, struct member *member, const char *why);

#endif
