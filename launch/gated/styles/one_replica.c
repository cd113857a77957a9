/* one_replica.c - a pod of a Deployment or a StatefulSet, as a gang of one. */
#include "launch/gated/replicas/replica.h"
#include "launch/gated/replicas/succession.h"
#include "launch/gated/roles.h"

static bool plan(struct group *group, struct gang_spec *gang, struct error *why)
{
    bool ready = replica_plan(group, gang, why);

    if (!group_is_vacant(group)) {
        roles_from_pods(group);
        roles_require(group, NULL, 1);
    }
    return ready;
}

static void act(struct group *group, const struct gang_status *status)
{
    if (!group_is_vacant(group))
        single_style.act(group, status);
    replica_act(group, status);
}

const struct style one_replica_style = {.plan = plan, .act = act};
