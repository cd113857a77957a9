/* task_groups.h - YuniKorn's gang annotations. */
#ifndef MUSTER_LAUNCH_GATED_STYLES_TASK_GROUPS_H
#define MUSTER_LAUNCH_GATED_STYLES_TASK_GROUPS_H

#include "cluster/shape.h"
#include "net/json.h"

#define TASK_GROUPS_KEY "yunikorn.apache.org/task-groups"
#define TASK_GROUP_NAME_KEY "yunikorn.apache.org/task-group-name"
#define TASK_GROUPS_MAX 64

struct task_group {
    const char *name; /* an atom */
    uint32_t members;
    const struct pod_shape *shape;
    uint32_t filled; /* for the caller: how many of its pods have come */
};

struct task_groups {
    struct task_group *items;
    size_t len;
    size_t cap;
    int64_t timeout_ms;
    bool hard;
};

/* Fills a zeroed struct from a pod's annotations. On failure it has no groups. */
bool task_groups_read(struct task_groups *groups, json_object *pod, const char *namespace,
                      struct error *err);
void task_groups_clear(struct task_groups *groups);

#endif
