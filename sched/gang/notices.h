/* notices.h - marks gangs for the next run, and queues the actions that the caller has yet to take.
 * Marking a gang twice is the same as marking it once. */
#ifndef MUSTER_SCHED_GANG_NOTICES_H
#define MUSTER_SCHED_GANG_NOTICES_H

#include "sched/state.h"

/* Has the gang settled in the next run. */
void gang_touch(struct sched *sched, struct gang *gang);

/* Has ACTION_GANG_CHANGED given for the gang, once however often this is called. */
void gang_announce(struct sched *sched, struct gang *gang);

/* Tells only the watcher that the gang's view may have changed. */
void gang_show(const struct sched *sched, const struct gang *gang);

/* Has the gang settled at that time, unless it is already due sooner. */
void gang_wake_at(struct sched *sched, struct gang *gang, int64_t when);

void notify_bind(struct sched *sched, const struct pod *pod, const char *node);
void notify_refusal(struct sched *sched, const struct pod *pod, const char *text);
void notify_wake(struct sched *sched, const char *uid, const char *namespace, const char *name);

void notify_look_up(struct sched *sched, const struct gang *gang, const char *name);
void notify_window(struct sched *sched, enum action_kind kind, const char *text);

void notices_clear(struct sched *sched);

#endif
