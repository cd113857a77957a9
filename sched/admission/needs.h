/* needs.h - what a waiting gang's minimum takes of quota and of nodes. Classes of any queue that
 * need the same share one struct, which saves about 3% of the core's instructions. */
#ifndef MUSTER_SCHED_ADMISSION_NEEDS_H
#define MUSTER_SCHED_ADMISSION_NEEDS_H

#include "sched/state.h"

struct role_need {
    struct room *room;
    int64_t wanted; /* pods that need that room, over all roles */
};

struct needs {
    struct resources total; /* an ask's `need` */
    const char *key;
    size_t holds;
    struct list failed; /* the scale-ups of its gangs that have; see scale_up/pause.h */
    size_t role_count;
    struct role_need roles[];
};

/* NULL unless some class has them. The gang must have its shapes and an account. */
struct needs *needs_find(struct sched *sched, const struct gang *gang);

/* Finds or adds. Pair it with needs_release(). */
struct needs *needs_get(struct sched *sched, struct gang *gang);
void needs_release(struct sched *sched, struct needs *needs);

#endif
