#include "perf/core/workload.h"

#include <stdio.h>
#include <time.h>

#ifdef WITH_JEMALLOC
#include <jemalloc/jemalloc.h>
#else
#include <malloc.h>
#endif

#include "base/atom.h"
#include "base/duration.h"
#include "base/error.h"
#include "config/queues.h"

struct sched *bench_sched_create(void)
{
    struct sched_options options = sched_default_options();

    options.launch_timeout = 100000 * HOUR_MS;
    return sched_create(&options);
}

void bench_set_queues(struct sched *sched, const char *children, bool preemption)
{
    char *text = xasprintf("partitions: [{name: default, preemption: {enabled: %s}, "
                           "queues: [{name: root, submitacl: '*', queues: [%s]}]}]",
                           preemption ? "true" : "false", children);
    struct error err;
    struct queue_config *config = queues_parse(text, strlen(text), NULL, &err);

    if (!config) {
        (void)fprintf(stderr, "%s\n", err.text);
        exit(EXIT_FAILURE);
    }
    sched_set_queues(sched, config);
    free(text);
}

static void set_size(struct resources *set, struct pod_size size, int64_t pods)
{
    resources_set(set, RESOURCE_CPU, size.cpu * 1000);
    resources_set(set, RESOURCE_MEMORY, size.gib << 30);
    resources_set(set, RESOURCE_PODS, pods);
    if (size.gpus)
        resources_set(set, RESOURCE_GPU, size.gpus);
}

static void set_number(struct labels *labels, const char *key, int64_t number)
{
    char *text = xasprintf("%lld", (long long)number);

    labels_set(labels, key, text);
    free(text);
}

struct node_spec bench_node(size_t number, struct pod_size size, int slices)
{
    char *name = xasprintf("node-%zu", number);
    struct node_spec spec = {.name = atom_get(name)};

    labels_set(&spec.labels, "kubernetes.io/hostname", name);
    if (size.gpus) {
        set_number(&spec.labels, "nvidia.com/gpu.count", size.gpus);
        set_number(&spec.labels, "nvidia.com/gpu.replicas", slices);
        labels_set(&spec.labels, "nvidia.com/gpu.sharing-strategy",
                   slices > 1 ? "time-slicing" : "none");
    }
    size.gpus *= slices;
    set_size(&spec.capacity, size, 110);
    resources_copy(&spec.allocatable, &spec.capacity);
    free(name);
    return spec;
}

void bench_add_node(struct sched *sched, size_t number, struct pod_size size, int slices)
{
    struct node_spec spec = bench_node(number, size, slices);

    sched_put_node(sched, &spec);
}

struct pod_shape bench_draft(const char *namespace, struct pod_size size)
{
    struct pod_shape draft = {.namespace = atom_get(namespace), .container_devices = size.gpus};

    set_size(&draft.request, size, 1);
    return draft;
}

const struct pod_shape *bench_shape(const char *namespace, struct pod_size size)
{
    struct pod_shape draft = bench_draft(namespace, size);

    return shape_intern(&draft);
}

double cpu_seconds(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

size_t heap_in_use(void)
{
#ifdef WITH_JEMALLOC
    uint64_t allocated = 0;
    uint64_t freed = 0;
    size_t size = sizeof(allocated);

    mallctl("thread.allocated", &allocated, &size, NULL, 0);
    mallctl("thread.deallocated", &freed, &size, NULL, 0);
    return allocated - freed;
#else
    return mallinfo2().uordblks + mallinfo2().hblkhd;
#endif
}
