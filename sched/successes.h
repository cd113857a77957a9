/* successes.h - the jobs that have succeeded, for the caller to store, so that one which is deleted
 * still counts for `muster/after` after a restart. Each is named "namespace/kind/name". */
#ifndef MUSTER_SCHED_SUCCESSES_H
#define MUSTER_SCHED_SUCCESSES_H

#include <stdint.h>

struct sched;

/* It changes whenever the list does. */
uint64_t sched_successes_version(const struct sched *sched);

/* The deleted ones, the latest first, and then those that still exist. */
void sched_each_success(const struct sched *sched, void (*visit)(void *context, const char *name),
                        void *context);

/* Hands one back, in that order. A job of the same name replaces it, whenever that is reported. */
void sched_put_success(struct sched *sched, const char *key);

#endif
