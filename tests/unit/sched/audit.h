/* audit.h - holds the scheduler's decisions against the world's own record.
 *
 * It learns of them as a controller does, from actions and status codes. Use comes from recount.h
 * and limits from the world's own copy of the queue file, so a fault in the scheduler's books
 * cannot hide itself. */
#ifndef MUSTER_TESTS_SCHED_AUDIT_H
#define MUSTER_TESTS_SCHED_AUDIT_H

#include "tests/unit/sched/world.h"

#define require(condition, ...)    \
    do {                           \
        if (!(condition))          \
            fail_msg(__VA_ARGS__); \
    } while (0)

void audit_before_run(struct world *world);
void audit_after_run(struct world *world);

/* For a job that the last run evicted, whole or in part. */
void audit_eviction(const struct world *world, const struct job *job);

/* An eviction that is put off needs its ground when it is decided, and keeps to its deadline. */
void audit_deferral(const struct world *world, const struct job *job);

void audit_binding(struct world *world, const struct world_pod *pod, const struct machine *machine);

/* For when every step has been taken. */
void audit_at_rest(const struct world *world);

/* Limits, windows and dependencies, for each job after each run. */
void audit_time(const struct world *world, struct job *job);

/* Whether a window is near enough to drive the job from some node. */
bool audit_window_is_near(const struct world *world, const struct job *job);

/* Who asks for nodes, for how much and for how long. For after each run. */
void audit_scale_ups(struct world *world);

/* Whether the job has a dependency that has not succeeded. */
bool audit_awaits_others(const struct job *job);

/* For whenever a job has come, ended or gone. */
void audit_note_successes(const struct world *world);

#endif
