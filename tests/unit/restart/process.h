/* process.h - muster's launcher and core on the simulated cluster, with a kube-scheduler beside
 * them. */
#ifndef MUSTER_TESTS_UNIT_RESTART_PROCESS_H
#define MUSTER_TESTS_UNIT_RESTART_PROCESS_H

#include "capacity/provisioner.h"
#include "sched/inspect.h"
#include "tests/unit/restart/actors.h"
#include "usage/store.h"

/* The queue file, for this process and those after it. The text must last. */
void process_configure(const char *queues);

/* As kill -9. The next one starts after so long. */
void process_kill(int64_t down_ms);

/* For each start from now on. With NULL, muster knows nothing of autoscalers. */
void process_use_autoscaler(const struct provisioner_options *options);

/* Runs the cluster and muster. If muster is cut off, it is killed and stays down for `down_ms`. */
void process_run(int64_t ms, int64_t down_ms);

bool process_is_up(void);
int process_starts(void);

/* Muster must be running. False if it has no such gang. */
bool process_find_gang(const char *name, struct gang_view *view);
int64_t process_gpus_used(const char *queue);
const char *process_gang_uid(const char *name);
struct sched *process_sched(void);

const struct usage_status *process_usage_status(void);

struct gpu_seconds {
    double used;
    double lost;
};

/* What it would report for all time. */
struct gpu_seconds process_usage(const char *queue);

/* What fair share and budgets go by. */
const struct past_sum *process_past(const char *queue);

#endif
