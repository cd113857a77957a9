/* progress.h - tells the routine steps of a member's pod from events that its gang must act on.
 *
 * Settling a gang takes a pass over its members, and each pod brings several events, so settling on
 * each would take quadratic time. While pods keep to the plan, only the last to arrive and the last
 * to be bound change anything. Once the gang has stopped, only the last to end and the last to go
 * do. */
#ifndef MUSTER_SCHED_LAUNCH_PROGRESS_H
#define MUSTER_SCHED_LAUNCH_PROGRESS_H

#include "sched/state.h"

enum progress {
    PROGRESS_ASTRAY,   /* anything but the following */
    PROGRESS_EXPECTED, /* not seen yet, and its member's seat is on the node that it is pinned to */
    PROGRESS_CREATED,
    PROGRESS_ARRIVED,
    PROGRESS_BOUND,
    PROGRESS_DONE,
};

enum progress pod_progress(const struct pod *pod);

/* For a pod that has not been put. */
enum progress new_pod_progress(const struct sched *sched, const struct pod_spec *spec);

/* After an event about the pod: has its gang settled, unless the step from `before` was routine. */
void progress_note(struct sched *sched, const struct pod *pod, enum progress before);

/* Whether a stopped gang is left as it was by an event about a pod that it already had. The pod
 * may have gone. `ran` and `runs` are pod_is_running() before and after. */
bool wind_down_is_routine(const struct gang *gang, bool ran, bool runs);

#endif
