/* history.h - seeded jobs, and what their owners and the cluster do to them, one step at a time. */
#ifndef MUSTER_TESTS_UNIT_RESTART_HISTORY_H
#define MUSTER_TESTS_UNIT_RESTART_HISTORY_H

#include "sim/random.h"
#include "tests/unit/restart/process.h"

#define JOBS_MAX 8
#define NODES_MAX 6

struct scripted_job {
    char name[8];
    const char *queue;
    const struct kind *kind; /* pod_kind for a group of bare pods */
    bool peers_exit;         /* when a member is lost */
    bool runs_once;

    /* What the script has done to it. */
    bool was_finished;
    bool was_failed;
    bool has_lost_times; /* a pod that had ended was deleted while muster was down */
};

struct history {
    struct random random;
    struct scripted_job jobs[JOBS_MAX];
    size_t job_count;
    bool has_ties;
    bool is_timed; /* it has limits, dependencies and a window */
    char queues[1024];
};

/* Makes the nodes and the queues. With ties, jobs have equal priorities and may reserve, so a
 * difference of milliseconds can rightly decide which of two starts or is evicted. */
void history_begin(struct history *history, uint64_t seed, bool has_ties);

struct move {
    const char *name;
    int weight;
    void (*make)(struct history *history, struct scripted_job *job);
};

/* A seed makes the same moves for as long as the cluster is in the same state. */
const struct move *history_choose(struct history *history);

void history_make(struct history *history, const struct move *move);

/* Mends the nodes and the jobs, and lets whatever runs succeed. */
void history_wind_up(struct history *history);

/* How many of the job's pods run. */
size_t scripted_job_running(const struct scripted_job *job);

#endif
