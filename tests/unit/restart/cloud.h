/* cloud.h - a scripted node autoscaler in the simulated cluster. Its nodes have 8 GPUs. */
#ifndef MUSTER_TESTS_UNIT_RESTART_CLOUD_H
#define MUSTER_TESTS_UNIT_RESTART_CLOUD_H

#include "tests/unit/restart/store.h"

#define BOOT_MS (3 * MINUTE_MS)

extern struct cloud {
    bool reads_requests;
    bool reads_placeholders;
    int most_nodes;  /* beyond which it refuses */
    int in_stock;    /* beyond so many, nodes that it has promised never come */
    int64_t stagger; /* between two nodes of one purchase */
    int bought;      /* ever */
    int64_t due[64]; /* when each comes; 0 once it has */
} cloud;

/* It shows itself as the Cluster Autoscaler does. */
void cloud_begin(void);

/* Lets time pass for it, the cluster and muster. Muster stays down for `down_ms` if it is cut off.
 */
void cloud_run(int64_t ms, int64_t down_ms);

/* With no GPUs it has yet to advertise them. Borrowed. */
json_object *cloud_add_node(const char *name, int gpus);

#endif
