/* recount.h - works out a queue's use from the world's own jobs, pods and machines. It reads none
 * of the scheduler's meters, and prices GPU slices itself.
 *
 * The world cannot see quota that is kept for a member with no node, so a recount gives a bound.
 * Each check uses the bound that favours the scheduler. */
#ifndef MUSTER_TESTS_SCHED_RECOUNT_H
#define MUSTER_TESTS_SCHED_RECOUNT_H

#include "tests/unit/sched/world.h"

struct use {
    int64_t amounts[RESOURCE_PHYSICAL_GPU + 1]; /* by resource id */
    int64_t jobs;
};

/* 0 for a resource that is not recounted. */
int64_t use_of(const struct use *use, uint32_t resource);

/* The least that the queue, or with `user` one user in it, has now. */
struct use recount_least(const struct world *world, const char *path, const char *user);

/* The same, and what its standing scale-ups ask for. */
struct use recount_with_requests(const struct world *world, const char *path, const char *user);

/* The least, of the bound pods that were wanted all through the last run. */
struct use recount_undisturbed(const struct world *world, const char *path);

/* The most that the queue can have had, or been promised, at any moment of the last run. */
struct use recount_most(const struct world *world, const char *path);

/* What the job's minimum costs on the cheapest GPUs. */
struct use recount_minimum(const struct world *world, const struct job *job);

/* After a run: notes the queue of each pod that has got its room. */
void recount_follow_pods(struct world *world);

/* The node on which the scheduler knows, or must assume, that the pod is; or NULL. */
const struct machine *known_place(const struct world_pod *pod);

const char *user_of(const struct job *job);

/* The queue's limit that applies to the user, or NULL. */
const struct queue_limit *user_limit(const struct queue_spec *queue, const char *user);

bool asks_for_nodes(const struct job *job);
int required_of(const struct part *part);
bool is_admitted(const struct gang_status *status);
bool path_contains(const char *path, const char *leaf);

#endif
