/* sequence.h - gangs that wait for a time, or for other jobs of their namespace to succeed. Such a
 * gang is in no class, so it holds and reserves nothing. A success is noted in each gang that waits
 * for it, and so outlasts the job. The latest deleted successes are kept for gangs yet to come. */
#ifndef MUSTER_SCHED_TIME_SEQUENCE_H
#define MUSTER_SCHED_TIME_SEQUENCE_H

#include "sched/state.h"

/* Follows a new spec. The gang has its identity, and whatever it remembers. */
void sequence_update(struct sched *sched, struct gang *gang, const struct gang_spec *spec);

/* For a gang that is dropped or destroyed. */
void sequence_leave(struct sched *sched, struct gang *gang);

/* Once every gang has left. */
void sequence_clear(struct sched *sched);

/* Brings `sequence.awaited` up to date for a waiting gang, and has it settled when its time comes.
 */
void sequence_watch(struct sched *sched, struct gang *gang);

/* REASON_DEPENDENCY, REASON_NOT_BEFORE or REASON_NONE. */
enum reason sequence_hindrance(const struct sched *sched, const struct gang *gang);

bool sequence_has_dependents(const struct gang *gang);

static inline bool sequence_applies(const struct gang *gang)
{
    return gang->sequence.after || gang->sequence.not_before || gang->sequence.awaited;
}

#endif
