/* arrivals.h - orders jobs that were created within one second. creationTimestamp has no finer
 * unit, so each job gets a made-up millisecond. */
#ifndef MUSTER_WORKLOAD_ARRIVALS_H
#define MUSTER_WORKLOAD_ARRIVALS_H

#include <stdint.h>

struct arrivals {
    int64_t latest;
};

/* Each returns the job's place in time, within the second `created_at`. */

/* A job that an earlier muster has dealt with. `recorded` is from its state, or 0. */
int64_t arrivals_recall(struct arrivals *arrivals, int64_t created_at, int64_t recorded);

/* A job that the first list has, and no muster has dealt with. It comes after those of its second
 * that one has, wherever they are in the list. */
int64_t arrivals_add_missed(struct arrivals *arrivals, int64_t created_at);

/* A job that a watch reports. It comes after all of its second that are known. */
int64_t arrivals_add(struct arrivals *arrivals, int64_t created_at);

#endif
