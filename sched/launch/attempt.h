/* attempt.h - begins and ends a gang's attempts. An attempt begins with a seat for every required
 * member, and once it has ended only live pods keep theirs. */
#ifndef MUSTER_SCHED_LAUNCH_ATTEMPT_H
#define MUSTER_SCHED_LAUNCH_ATTEMPT_H

#include "sched/state.h"

/* Admits a gang that is in no class. The plan has a node for each required member. */
void attempt_begin(struct sched *sched, struct gang *gang, const struct plan *plan);

/* Takes up an attempt that the cluster remembers. */
void attempt_restore(struct sched *sched, struct gang *gang, const struct gang_memory *memory);

/* Its launch is over, and any member that it lacks from now on is a lost one. */
void attempt_run(struct sched *sched, struct gang *gang);

/* Moves the gang to a phase in which it holds nothing. `why` is for held bind calls. */
void attempt_end(struct sched *sched, struct gang *gang, enum gang_phase phase, const char *why);

/* Sends the gang back to its queue, with a back-off unless the fault was not its own. One that is
 * never evicted stays admitted if its launch has bound a pod. */
void attempt_fail(struct sched *sched, struct gang *gang, enum setback setback, const char *why);

/* Others wait for the record of a gang that was sent back, but not for long. */
void attempt_watch_storing(struct sched *sched, struct gang *gang);

/* Records a setback that does not end the attempt. */
void attempt_note_setback(struct sched *sched, struct gang *gang, enum setback setback,
                          const char *why);

/* Makes the gang count as a running job, and its objects as unseen, if and only if they should. */
void attempt_count(struct sched *sched, struct gang *gang);

#endif
