/* wishes.h - what a role asks of GPUs and topology by annotation. */
#ifndef MUSTER_GPU_WISHES_H
#define MUSTER_GPU_WISHES_H

#include <stdbool.h>
#include <stdint.h>

struct buffer;
struct error;

#define GPU_SHARING_KEY "muster/gpu-sharing"
#define GPU_MEMORY_KEY "muster/gpu-memory"

enum gpu_sharing {
    GPU_SHARING_UNSET, /* the queue's default; the planner reads it as GPU_SHARING_ANY */
    GPU_SHARING_ANY,
    GPU_SHARING_EXCLUSIVE,
    GPU_SHARING_SHARED,
};

/* A zeroed struct asks for nothing. */
struct wishes {
    enum gpu_sharing sharing;
    int64_t gpu_memory;             /* bytes that each unit needs */
    const char *required_topology;  /* a node label: all members within one of its values */
    const char *preferred_topology; /* the same, if possible */
    const char *topology_group;     /* roles with the same name here share their domain */
    const char *slice_topology;     /* a node label: each `slice_size` members within one value */
    uint32_t slice_size;
};

/* Reads one object's annotations over what `wishes` has, so read the job's first and the role's
 * second. `get` gives an annotation's value or NULL. The error names the annotation and what it
 * allows. The strings are atoms until wishes_clear(), which is due after a failure too. */
bool wishes_read(struct wishes *wishes, const char *(*get)(void *object, const char *key),
                 void *object, struct error *err);

/* Like wishes_read(), for the job itself: a topology there keeps all its roles in one domain. */
bool wishes_read_job(struct wishes *wishes, const char *(*get)(void *object, const char *key),
                     void *object, struct error *err);

/* `to` must be zeroed. The copy holds its strings as atoms, until wishes_clear(). */
void wishes_copy(struct wishes *to, const struct wishes *from);
void wishes_clear(struct wishes *wishes);

/* For wishes whose strings are atoms. */
bool wishes_equal(const struct wishes *a, const struct wishes *b);

/* Appends text that is equal exactly for equal wishes. */
void wishes_write_key(struct buffer *out, const struct wishes *wishes);

#endif
