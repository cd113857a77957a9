/* churn.h - a full cluster with a long queue, in which jobs keep ending and others take their room.
 */
#ifndef MUSTER_PERF_CORE_CHURN_H
#define MUSTER_PERF_CORE_CHURN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum churn_nodes {
    NODES_MIXED,
    NODES_PLAIN,   /* all have 8 GPUs */
    NODES_CLAIMED, /* the same, as DRA devices */
};

struct churn_size {
    size_t nodes;
    size_t queues;
    size_t waiting;
    bool reclaims; /* queues below their guarantees evict */
    enum churn_nodes kind;
};

/* Microseconds of CPU for each pod placed. They cover every run, so failed tries, reservations and
 * searches for victims count. */
struct churn_cost {
    double filling; /* from an empty cluster to a full one */
    double churning;
    double gpu_use;  /* the share of GPU units in use at the end, from 0 to 1 */
    size_t bytes;    /* that the core has allocated at the end */
    uint64_t digest; /* of every admission, planned node and eviction, in order */
};

struct churn_cost churn_measure(struct churn_size size, uint64_t seed);

#endif
