/* describe.h - a GPU model in words, such as "4 Tesla-T4 GPUs, time-sliced 4 ways". */
#ifndef MUSTER_TESTS_GPU_DESCRIBE_H
#define MUSTER_TESTS_GPU_DESCRIBE_H

#include <inttypes.h>

#include "base/buffer.h"
#include "base/text.h"
#include "gpu/model.h"

static inline void describe_pool(struct buffer *out, const struct gpu_pool *pool)
{
    int64_t devices = pool->units / pool->replicas;
    const char *noun = gpu_kind_of(pool->resource)->noun ? "device" : "GPU";

    buffer_printf(out, "%" PRId64 " ", devices);
    if (pool->product)
        buffer_printf(out, "%s ", pool->product);
    buffer_printf(out, "%s%s", pool->mig ? "MIG instance" : noun, text_plural(devices));
    if (pool->strategy != GPU_UNSHARED)
        buffer_puts(out, pool->strategy == GPU_MPS ? ", shared by MPS" : ", time-sliced");
    if (pool->replicas > 1)
        buffer_printf(out, " %" PRId64 " ways", pool->replicas);
    if (pool->resource != RESOURCE_GPU)
        buffer_printf(out, ", as %s", resource_name(pool->resource));
}

static inline void gpu_model_describe(struct buffer *out, const struct gpu_model *gpus)
{
    VEC_EACH (pool, &gpus->pools) {
        if (pool != gpus->pools.items)
            buffer_puts(out, "; ");
        describe_pool(out, pool);
    }
}

#endif
