/* limit.h - run-time limits. A gang gets its limit at each admission, and keeps it until the next.
 * The scheduler only says that the time is up: ending the job is for its controller. */
#ifndef MUSTER_SCHED_TIME_LIMIT_H
#define MUSTER_SCHED_TIME_LIMIT_H

#include "sched/state.h"

/* Sets `terms.runtime` to the shorter of what the gang declares and what is left of its limit. */
void limit_settle(struct sched *sched, struct gang *gang);

/* For a gang that has just been admitted. */
void limit_start(struct sched *sched, struct gang *gang);

/* Takes back the time of a launch that has failed. */
void limit_excuse_launch(struct gang *gang);

/* After a restart. A gang that has stopped meanwhile is counted up to its last known time. */
void limit_recall(struct gang *gang, const struct gang_memory *memory);

/* Counts the gang's time up to now, and has it settled again when that runs out. */
void limit_watch(struct sched *sched, struct gang *gang);

/* Whether a waiting gang declares more than its queue allows, or has no time left. */
bool limit_bars(const struct gang *gang);

/* Appends a sentence on why it does. */
void limit_explain(struct buffer *out, const struct gang *gang);

/* Most gangs have no limit, and need neither limit_settle() nor limit_bars(). It must have an
 * account. */
static inline bool limit_applies(const struct gang *gang)
{
    return gang_policy(gang)->runtime_max || gang_policy(gang)->runtime_default ||
           gang->terms.asked_limit || gang->time.limit ||
           gang->terms.runtime != gang->terms.asked_runtime;
}

#endif
