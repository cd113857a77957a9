/* reason.h - why a gang waits. The names are public: they are the reason of the Queued condition.
 */
#ifndef MUSTER_QUEUE_REASON_H
#define MUSTER_QUEUE_REASON_H

#include <stdbool.h>

enum reason {
    REASON_NONE,
    REASON_NOT_READY, /* whoever submitted the gang cannot describe its pods yet */
    REASON_NO_QUEUE,
    REASON_QUEUE_HELD,
    REASON_QUEUE_FULL,
    REASON_EXCEEDS_QUEUE, /* larger than the queue's maximum, even alone */
    REASON_TOO_MANY_JOBS,
    REASON_USER_LIMIT,
    REASON_OVER_BUDGET,
    REASON_RESOURCE_QUOTA,
    REASON_GUARANTEED, /* it may not borrow, and what is idle is guaranteed to other queues */
    REASON_NEVER_FITS,
    REASON_SHORTAGE,
    REASON_FRAGMENTED,
    REASON_CONSTRAINED, /* there is room, but ports, affinity, spread or topology rule it out */
    REASON_RESERVED,    /* the room or quota is kept for another gang */
    REASON_PREEMPTING,  /* gangs evicted for this one are still stopping */
    REASON_PREEMPTED,   /* evicted, and its own pods are still stopping */
    REASON_STOPPING,    /* pods of the last attempt are still there */
    REASON_BACKOFF,
    REASON_WINDOW,     /* the nodes that have room are kept for others, or will be before it ends */
    REASON_DEPENDENCY, /* a job that it comes after has not succeeded */
    REASON_NOT_BEFORE,
    REASON_PROVISIONING, /* it has asked the node autoscaler for room */
    REASON_COUNT,
};

/* Such as "QueueFull"; "" for REASON_NONE. */
const char *reason_name(enum reason reason);

/* Whether it means that the gang has its quota, and lacks only nodes. */
static inline bool reason_is_lack_of_room(enum reason reason)
{
    return reason == REASON_NEVER_FITS || reason == REASON_SHORTAGE ||
           reason == REASON_FRAGMENTED || reason == REASON_CONSTRAINED;
}

#endif
