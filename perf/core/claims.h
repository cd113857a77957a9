/* claims.h - the benchmark's GPUs as DRA devices, shaped like NVIDIA's. */
#ifndef MUSTER_PERF_CORE_CLAIMS_H
#define MUSTER_PERF_CORE_CLAIMS_H

#include "cluster/devices/forecast.h"
#include "perf/core/workload.h"

void bench_add_device_class(struct sched *sched);

/* A node without a device plugin, and a slice of its GPUs. */
void bench_add_claimed_node(struct sched *sched, size_t number, struct pod_size size);

/* As bench_shape(), with the GPUs in a claim from a template that has a selector. */
const struct pod_shape *bench_claiming_shape(struct sched *sched, struct forecasts *forecasts,
                                             const char *namespace, struct pod_size size);

#endif
