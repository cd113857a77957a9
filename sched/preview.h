/* preview.h - what a new queue file would do to the present gangs. Unlike the other questions, it
 * changes the scheduler that it is given. */
#ifndef MUSTER_SCHED_PREVIEW_H
#define MUSTER_SCHED_PREVIEW_H

#include "sched/sched.h"

enum effect {
    EFFECT_ADMITTED,   /* it waits, and would start at once or as soon as its victims have gone */
    EFFECT_OVER_QUOTA, /* it is admitted, and would be evicted or stand above a limit */
    EFFECT_BLOCKED,    /* it would lose or outgrow its queue, be held, or wait for a window */
    EFFECT_COUNT,
};

/* `why` is a sentence, or NULL. It is lent for the call. */
typedef void effect_visitor(void *context, enum effect effect, const char *uid, const char *why);

/* Really takes the configuration and runs, so it is for a copy of the scheduler, whose actions
 * nobody carries out. Only the first `explained` gangs of each effect are sure to get a sentence.
 */
void sched_preview(struct sched *sched, struct queue_config *config, int64_t now, size_t explained,
                   effect_visitor *visit, void *context);

#endif
