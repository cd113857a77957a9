/* startup.h - whether a gang's pods have started, and which fault holds them up. The core knows
 * only that they are bound. */
#ifndef MUSTER_WORKLOAD_STARTUP_H
#define MUSTER_WORKLOAD_STARTUP_H

#include "workload/pod_health.h"

struct sched;

/* A zeroed struct has not started. */
struct startup {
    bool is_complete;    /* the gang's minimum has started, or all that has been made of it */
    const char *reason;  /* of a pod that is stuck; both are atoms, or NULL */
    const char *problem; /* a phrase that names that pod */
};

/* One pass over a gang's pods. It starts zeroed, and borrows from them. */
struct startup_count {
    uint32_t started;
    uint32_t pending;
    uint32_t stuck;

    /* The first that is stuck. */
    const struct pod_health *health;
    const char *pod;
    const char *node;
};

void startup_count_pod(struct startup_count *count, const struct pod_health *health,
                       const char *pod, const char *node);

/* Takes in a finished count, and has the gang shown anew if that is news. */
void startup_update(struct startup *startup, const struct startup_count *count,
                    const struct sched *sched, const char *uid);

void startup_clear(struct startup *startup);

#endif
