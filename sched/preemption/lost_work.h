/* lost_work.h - what an eviction would cost a running gang, and when it would cost nothing.
 *
 * All that a job says of its checkpoints can only make it cheaper than if it said nothing. So no
 * false report moves it back among the victims. */
#ifndef MUSTER_SCHED_PREEMPTION_LOST_WORK_H
#define MUSTER_SCHED_PREEMPTION_LOST_WORK_H

#include "sched/rehearsal/rehearsal.h"

/* The latest checkpoint that the gang or one of its pods has reported, true or not; or 0. */
int64_t gang_reported_checkpoint(const struct gang *gang);

/* Since when the gang's work is unsaved. */
int64_t gang_unsaved_since(const struct sched *sched, const struct gang *gang);

/* The longest grace period of its running pods. */
int64_t gang_grace(const struct gang *gang);

/* The last moment at which its pods can be told to stop, if they are to be gone by `gone_by`. */
int64_t gang_last_call(const struct gang *gang, int64_t gone_by);

/* When its next checkpoint or its declared end will have passed, or `last_call` if that is sooner.
 * 0 if neither is due by then. */
int64_t gang_safe_at(const struct sched *sched, const struct gang *gang, int64_t last_call);

/* The time that the departure would waste on each of its GPUs. It is coarse, so that the seconds by
 * which a restart of muster may put off a start seldom change a choice. */
int64_t departure_lost_time(const struct sched *sched, const struct departure *departure);

/* That time on the GPUs of `cost`, in GPU-milliseconds. */
int64_t work_of(const struct resources *cost, int64_t time);

#endif
