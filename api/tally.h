/* tally.h - running totals for each queue, and GPU time by queue, namespace and product. */
#ifndef MUSTER_API_TALLY_H
#define MUSTER_API_TALLY_H

#include "base/histogram.h"
#include "queue/tree.h"
#include "sched/sched.h"

enum job_state {
    STATE_WAITING,
    STATE_LAUNCHING,
    STATE_RUNNING,
    STATE_SUSPENDED,
    STATE_SUCCEEDED,
    STATE_FAILED,
    STATE_COUNT,
};

#define TALLIES_IDLE_MAX 1000

/* Public names, and then NULL. */
extern const char *const job_state_names[STATE_COUNT + 1];

extern const struct histogram_scale wait_scale;
extern const struct histogram_scale launch_scale;

struct tally {
    struct tally *parent;
    size_t children;
    int64_t needed_at; /* when its queue was last seen */

    /* These include the queues below. */
    int64_t jobs[STATE_COUNT];
    int64_t shown[STATE_COUNT]; /* as lists have them, where a parent's replicas are one job */
    struct resources waiting;
    int64_t largest_waiting; /* no waiting job has more members */

    /* These do not. */
    struct histogram waits;
    struct histogram launches;
    uint64_t setbacks[SETBACK_COUNT];
    uint64_t ended[2]; /* succeeded, failed */
};

struct gpu_time {
    const char *queue; /* all three are atoms; the product is "" if it is not known */
    const char *namespace;
    const char *product;
    int64_t held;
    int64_t since;
    double seconds; /* up to `since` */
};

/* A zeroed struct is empty. */
struct tallies {
    struct tally all; /* the parent of root's, and the tally of jobs that have no queue */
    struct strmap by_path;
    struct strmap gpu_times;
    int64_t reasons[REASON_COUNT]; /* of waiting jobs */
    int64_t shown_reasons[REASON_COUNT];
    struct resources gpu_demand; /* what unfinished jobs that want GPUs ask for */
};

/* Adds the tally if there is none. NULL gives `all`. */
struct tally *tallies_get(struct tallies *tallies, const char *path);

/* An empty one if there is none. */
const struct tally *tallies_find(const struct tallies *tallies, const char *path);

/* `sign` is 1 or -1. */
void tallies_count_job(struct tallies *tallies, const char *path, enum job_state state,
                       const char *reason, const struct resources *request, int sign);
void tallies_count_shown(struct tallies *tallies, const char *path, enum job_state state,
                         const char *reason, int sign);
void tallies_count_gpus(struct tallies *tallies, const char *path, const char *namespace,
                        const struct resources *used, int sign, int64_t now);

double gpu_time_seconds(const struct gpu_time *time, int64_t now);

/* Forgets queues that have been gone, and GPU time that has stood still, for a day. Past
 * TALLIES_IDLE_MAX of either, it forgets the oldest sooner. */
void tallies_sweep(struct tallies *tallies, const struct queue_tree *tree, int64_t now);

void tallies_clear(struct tallies *tallies);

#endif
