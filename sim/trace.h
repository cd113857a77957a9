/* trace.h - the jobs of a trace file, in the Philly format or muster's own. */
#ifndef MUSTER_SIM_TRACE_H
#define MUSTER_SIM_TRACE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/strmap.h"
#include "base/text_pool.h"
#include "queue/acl.h"

#define TRACE_JOBS_MAX 2000000

/* Strings but the name are atoms, and times are milliseconds. */
struct trace_job {
    const char *name;
    const char *namespace;
    const char *queue; /* NULL if the job names none */
    const char *user;  /* may be NULL */
    int64_t submit;
    int64_t duration;
    int64_t declared;         /* the run time that it announces; 0 for none */
    int64_t not_before;       /* on the scale of `submit`; 0 for none */
    const char *after;        /* as in sched/after.h; may be NULL */
    int64_t checkpoint_every; /* 0 if it saves nothing */

    /* What each pod asks for. */
    int64_t gpus;
    int64_t cpu;
    int64_t memory;
    uint32_t pods;
    uint32_t odd_gpus; /* of one more pod, where a total did not divide evenly; else 0 */

    int32_t priority;
    uint32_t row;
    bool evictable;
};

/* What a plain number means as a submit time. */
enum submit_unit {
    SUBMIT_UNIT_UNSAID,
    SUBMIT_UNIT_SECONDS,
    SUBMIT_UNIT_DAYS, /* a spreadsheet's date serial */
};

/* Zero it, then set `pod_gpus` and perhaps `unit`. */
struct trace {
    enum submit_unit unit;
    int64_t pod_gpus;           /* a job given only as a total is split into pods of this many */
    VEC(struct trace_job) jobs; /* by submit time, then by row */
    struct names warnings;
    struct text_pool names;
    struct strmap awaited; /* every "job/name" that some job comes after */
};

/* A file without jobs is an error. */
bool trace_read(struct trace *trace, const char *path, struct error *err);
void trace_clear(struct trace *trace);

/* Whether some job comes after one of this job's name. */
bool trace_awaits(const struct trace *trace, const struct trace_job *job);

static inline int64_t trace_job_gpus(const struct trace_job *job)
{
    return job->gpus * job->pods + job->odd_gpus;
}

#endif
