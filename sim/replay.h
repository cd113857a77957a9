/* replay.h - runs a trace through the scheduler in virtual time.
 *
 * It stands in for the job controller, kube-scheduler and the kubelets, all of which take no time.
 * An evicted job loses its progress since its last checkpoint. */
#ifndef MUSTER_SIM_REPLAY_H
#define MUSTER_SIM_REPLAY_H

#include "queue/config.h"
#include "queue/reason.h"
#include "sim/openb.h"
#include "sim/trace.h"
#include "usage/totals.h"

struct replay_input {
    const struct trace *trace;
    const struct openb *nodes;
    const struct queue_config *queues;

    /* A baseline: the scheduler sees a job only once every earlier one has started. */
    bool strict_order;

    bool keeps_days;
};

/* What became of one job. Times are milliseconds. */
struct outcome {
    const char *queue;  /* an atom; NULL if it had none */
    int64_t waited;     /* in all, after evictions too */
    int64_t first_wait; /* until it first started */
    int64_t ended;      /* on the trace's scale, if it has finished */
    int64_t lost;       /* run time that evictions wasted */
    uint32_t evictions;
    bool finished;
    int64_t cut;        /* of its duration, what a run-time limit left undone */
    enum reason reason; /* why it was still waiting when nothing more could happen */
};

struct replay_result {
    VEC(struct outcome) outcomes; /* one for each job of the trace */
    char *first_stuck;            /* why the first unfinished job waits, or NULL */
    int64_t span;                 /* from the first submission to the last end */
    int64_t contended;            /* how much of that some job was waiting */
    double contended_gpu_time;    /* GPUs in use over that time, in GPU-milliseconds */
    double reserved_gpu_time;     /* GPUs idle under a reservation, likewise */
    struct usage_days days;       /* each queue's use; only with `keeps_days` */
};

/* Fills a zeroed result. */
void replay_run(const struct replay_input *input, struct replay_result *result);
void replay_result_clear(struct replay_result *result);

#endif
