/* workload.h - seeded nodes, queues and jobs for measuring the core alone. */
#ifndef MUSTER_PERF_CORE_WORKLOAD_H
#define MUSTER_PERF_CORE_WORKLOAD_H

#include "sched/sched.h"
#include "sim/random.h"

#define START_TIME INT64_C(1800000000000)

struct pod_size {
    int64_t cpu;
    int64_t gib;
    int64_t gpus;
};

/* No pod is ever made, so launches must not time out. */
struct sched *bench_sched_create(void);

/* `children` is the YAML of root's queues, in flow style. */
void bench_set_queues(struct sched *sched, const char *children, bool preemption);

/* `slices` is 1 for unshared GPUs. */
struct node_spec bench_node(size_t number, struct pod_size size, int slices);
void bench_add_node(struct sched *sched, size_t number, struct pod_size size, int slices);

struct pod_shape bench_draft(const char *namespace, struct pod_size size);

/* Pair it with shape_release(). */
const struct pod_shape *bench_shape(const char *namespace, struct pod_size size);

/* This thread's CPU time, which a busy machine disturbs less than the clock. */
double cpu_seconds(void);

/* The bytes that are allocated now. */
size_t heap_in_use(void);

#endif
