/* ask.h - a request for some members of a gang, and whether it fits in quota and on nodes as the
 * ledger stands. Asking takes nothing. */
#ifndef MUSTER_SCHED_ADMISSION_ASK_H
#define MUSTER_SCHED_ADMISSION_ASK_H

#include "sched/time/windows.h"

struct ask {
    struct gang *gang;
    VEC(struct plan_role) roles; /* one for each of the gang's */
    struct resources need;       /* with the least worth that its GPUs could have */
    bool new_job;
    enum quota_view view; /* for ResourceQuotas */

    /* Quota that these members still have, and that has been lifted. If set, they need no more,
     * and their GPUs may be worth as much again. */
    const struct resources *kept;

    VEC(struct node *) avoid;
    size_t barred;            /* so many of them, from the first, are closed to it */
    size_t dedicated;         /* so many of those because they are for other gangs */
    bool must_avoid;          /* all are */
    struct resources ceiling; /* limits on what its GPUs are worth, beside those of the queues */
    struct resources gpu_quota;
    struct access access; /* as of now, unless the asker changes it */
};

enum obstacle_kind {
    OBSTACLE_QUOTA,          /* see `overrun` */
    OBSTACLE_RESOURCE_QUOTA, /* see `excess` */
    OBSTACLE_PLAN,           /* see the plan */
    OBSTACLE_DEVICE_QUOTA,   /* see `overrun`: the plan's claims take more than their shapes foresaw
                              */
};

struct obstacle {
    enum obstacle_kind kind;
    struct overrun overrun;
    struct quota_excess excess;
};

/* Asks for the gang's minimum, as a new job. The gang must have its shapes and an account. */
void ask_init(struct ask *ask, const struct sched *sched, struct gang *gang);

/* Asks instead for `count` more members of one role. */
void ask_for_members(struct ask *ask, size_t role, uint32_t count);

void ask_clear(struct ask *ask);

/* How many members of any role need the same room as one of this role. */
int64_t ask_count_alike(const struct ask *ask, size_t role);

/* Checks the queues and the ResourceQuotas. */
bool ask_has_quota(const struct ask *ask, bool with_reserved, struct obstacle *obstacle);

/* Looks for nodes, within the GPUs that the queues allow if `within_quota`. */
bool ask_plan(struct sched *sched, struct ask *ask, bool within_quota, struct plan *plan);

/* Both of those, with reserved quota counted as taken. `obstacle` may be NULL. */
bool ask_fits(struct sched *sched, struct ask *ask, struct plan *plan, struct obstacle *obstacle);

/* Sets `cost` to what the members are charged on the plan's nodes. With no plan, each GPU unit is
 * priced as the cheapest in the cluster. */
void ask_cost(const struct sched *sched, const struct ask *ask, const struct plan *plan,
              struct resources *cost);

/* Sets `cost` to what the members are charged on these GPUs, and `ceiling` so that no plan has
 * dearer ones or another product. */
void ask_keep_to_gpus(const struct sched *sched, struct ask *ask, const struct gpu_model *gpus,
                      struct resources *cost);

/* Whether the members may not borrow, and would take `resource` from other queues' guarantees. */
bool ask_encroaches(const struct sched *sched, const struct ask *ask, const struct plan *plan,
                    uint32_t *resource);

#endif
