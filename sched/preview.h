/* preview.h - what a new queue file would do to the present gangs. Unlike the other questions, it
 * changes the scheduler that it is given. */
#ifndef MUSTER_SCHED_PREVIEW_H
#define MUSTER_SCHED_PREVIEW_H

#include "sched/sched.h"

enum effect_kind {
    EFFECT_ADMITTED,   /* it waits, and would start at once or when others have been evicted */
    EFFECT_EVICTED,    /* it is admitted, and would be evicted or lose members, at once or later */
    EFFECT_OVER_QUOTA, /* it is admitted, and would run on above a limit */
    EFFECT_BLOCKED,    /* it would lose or outgrow its queue, be held, or wait for a window */
    EFFECT_COUNT,
};

/* Its strings are lent for the visit. */
struct effect {
    enum effect_kind kind;
    const char *uid;
    const char *why;    /* or NULL */
    int64_t at;         /* when it is admitted or evicted; else 0 */
    uint32_t members;   /* how many beyond its minimum it loses, or 0 if it goes whole */
    const char *excess; /* of one that is evicted: the limit that it is above until then, or NULL */
};

struct preview_request {
    struct queue_config *config; /* taken over; NULL for what follows without a change */
    int64_t now;
    size_t explained; /* only so many blocked gangs are sure to get a sentence */
    void (*visit)(void *context, const struct effect *effect); /* the earliest first */
    void *context;
};

/* Really takes the configuration and lets time pass, so it is for a copy of the scheduler. No job
 * comes meanwhile, one ends only at its run-time limit, and evicted pods stop at once. Returns the
 * time up to which it has looked: a week ahead, or less if too much happens. */
int64_t sched_preview(struct sched *sched, const struct preview_request *request);

#endif
