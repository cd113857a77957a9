/* notice.h - tells a gang that has asked for it when it is to be stopped.
 *
 * The time follows from its deferred eviction and its run-time limit, so nothing is stored. */
#ifndef MUSTER_SCHED_TIME_NOTICE_H
#define MUSTER_SCHED_TIME_NOTICE_H

#include "sched/state.h"

/* What it asks for, within its queue's deadline. It must have an account. */
static inline int64_t gang_notice(const struct gang *gang)
{
    return MIN(gang->terms.notice, gang_policy(gang)->max_grace);
}

/* Brings the notice of an admitted gang up to date, and has it settled when that will change. */
void notice_watch(struct sched *sched, struct gang *gang);

#endif
