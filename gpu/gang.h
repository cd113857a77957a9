/* gang.h - places all of a gang's roles in a trial, or none of them. */
#ifndef MUSTER_GPU_GANG_H
#define MUSTER_GPU_GANG_H

#include "gpu/domains.h"

/* A role that could not be completed, and how many of its members had found a node. */
struct shortfall {
    const struct plan_role *role;
    uint32_t placed;
    struct rebuff rebuff;
};

/* Places every member of the trial's parts, which it may reorder, or none. */
bool gang_place(struct topology *topology, struct trial *trial, struct shortfall *shortfall);

#endif
