/* gang.h - owns each struct gang, from the first pod or spec that names it until it has been
 * dropped and its last pod has gone. */
#ifndef MUSTER_SCHED_GANG_GANG_H
#define MUSTER_SCHED_GANG_GANG_H

#include "sched/state.h"

/* Finds the gang, or adds it as not yet known. */
struct gang *gang_get(struct sched *sched, const char *uid);

/* A gang that is in no map or list, for a question about a job that has not been submitted. */
struct gang *gang_create_detached(struct sched *sched, const struct gang_spec *spec);

/* It must have no pods, seats or class. */
void gang_destroy(struct sched *sched, struct gang *gang);

bool gang_has_shapes(const struct gang *gang);
bool gang_has_running_pods(const struct gang *gang);

/* One of its pods that is stuck, a required member's if there is one; or NULL. */
const struct pod *gang_stuck_pod(const struct gang *gang);

/* Whether it may fill reserved room at the risk of eviction. It must have an account. */
bool gang_is_evictable(const struct gang *gang);

/* After this many launches have failed that others were evicted for, a gang evicts nobody. It would
 * otherwise evict the same jobs after every back-off. */
#define WASTED_EVICTIONS_MAX 3

bool gang_never_preempts(const struct gang *gang);

/* Whether it waits because it was preempted, or requeued for a window. */
bool gang_was_evicted(const struct gang *gang);

/* Whether it has been evicted with room kept for it elsewhere, and has yet to join a class. */
bool gang_is_moving(const struct gang *gang);

/* Appends "TFJob team-a/train". */
void gang_describe(struct buffer *out, const struct gang *gang);

#endif
