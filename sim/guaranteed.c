#include "sim/guaranteed.h"

#include "base/heap.h"
#include "base/strmap.h"

struct unended {
    int64_t ends;
    int64_t gpus;
    int64_t *spare; /* its leaf's */
    struct heap_handle by_end;
};

static bool ends_before(const struct heap_handle *a, const struct heap_handle *b)
{
    return CONTAINER_OF(a, struct unended, by_end)->ends <
           CONTAINER_OF(b, struct unended, by_end)->ends;
}

/* In the units that the trace counts. */
static int64_t guarantee_of(const struct replay_input *input, const char *path)
{
    const struct queue_spec *leaf = queue_config_find(input->queues, path);
    const struct resources none = {0};
    const struct resources *guaranteed = leaf ? &leaf->settings.guaranteed : &none;
    int64_t units = resources_get(guaranteed, RESOURCE_GPU);

    return units ? units
                 : resources_get(guaranteed, RESOURCE_PHYSICAL_GPU) / GPU_WHOLE *
                       input->nodes->slices;
}

static void end_until(struct heap *unended, int64_t time)
{
    for (struct heap_handle *first; (first = heap_first(unended));) {
        struct unended *job = CONTAINER_OF(first, struct unended, by_end);

        if (job->ends > time)
            return;
        *job->spare += job->gpus;
        heap_remove(unended, first);
        free(job);
    }
}

/* What is left of the leaf's guarantee, which may be less than nothing. */
static int64_t *spare_of(struct strmap *leaves, const struct replay_input *input, const char *path)
{
    int64_t *spare = strmap_get(leaves, path);

    if (!spare) {
        spare = xmemdup(&(int64_t){guarantee_of(input, path)}, sizeof(*spare));
        strmap_put(leaves, path, spare);
    }
    return spare;
}

void guaranteed_find(const struct replay_input *input, const struct replay_result *result,
                     struct bitset *jobs)
{
    struct heap unended = {.before = ends_before};
    struct strmap leaves = {0};

    for (size_t i = 0; i < result->outcomes.len; i++) {
        const struct outcome *outcome = &result->outcomes.items[i];
        const struct trace_job *traced = &input->trace->jobs.items[i];

        if (!outcome->finished || !outcome->queue || !trace_job_gpus(traced) ||
            !guarantee_of(input, outcome->queue))
            continue;

        struct unended *job = xcalloc(1, sizeof(*job));

        job->ends = outcome->ended;
        job->gpus = trace_job_gpus(traced);
        job->spare = spare_of(&leaves, input, outcome->queue);
        end_until(&unended, traced->submit);
        heap_put(&unended, &job->by_end);
        *job->spare -= job->gpus;
        if (*job->spare >= 0)
            bitset_add(jobs, i);
    }
    end_until(&unended, INT64_MAX);
    heap_clear(&unended);
    strmap_clear(&leaves, free);
}
