/* rig.h - a cluster and a planner, set up from short descriptions.
 *
 * A node is its name, then words: gpus=2 slices=4 product=T4 mib=16384 (of each GPU) cpu=8
 * busy=1 (GPU units in use) busycpu=4 layout=numa=4,4;policy=none. Any other word is a label.
 *
 * A role is words: n=4 gpu=1 cpu=2 app=worker (its label) port=80 select=KEY:VALUE near=KEY:APP
 * apart=KEY:APP spread=KEY seated=NODE. Any other word is an annotation. */
#ifndef MUSTER_TESTS_GPU_RIG_H
#define MUSTER_TESTS_GPU_RIG_H

#include "gpu/plan.h"

#define RIG_ROLES_MAX 4

struct rig_role {
    struct labels labels;
    struct node *seated;
};

struct rig {
    struct cluster *cluster;
    struct planner *planner;
    VEC(struct booking *) bookings;

    /* Of the last rig_ask(). */
    struct plan_role roles[RIG_ROLES_MAX];
    struct rig_role extras[RIG_ROLES_MAX];
    struct resources gpu_quota;
    struct plan_request request;

    struct plan plan;
    struct buffer text;
};

struct rig *rig_create(void);
void rig_destroy(struct rig *rig);

/* Adds or changes nodes, whose descriptions are split by "|". */
void rig_nodes(struct rig *rig, const char *nodes);

/* Sets the request. Roles are split by "|". The budget, which may be NULL, is words such as
 * muster/gpu=1. */
void rig_ask(struct rig *rig, const char *roles, const char *gpu_quota);

/* Plans the request, and gives the members' nodes ("a a b") or the failure: "no room for role 0
 * after 3", "over muster/gpu" or "no domain for role 0". Borrowed until the next call. */
const char *rig_plan(struct rig *rig);

/* Puts the members of the last plan on the ledger, without their labels. */
void rig_keep(struct rig *rig);

/* Takes one of `bookings` off the ledger. */
void rig_end(struct rig *rig, size_t booking);

#endif
