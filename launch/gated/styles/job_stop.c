#include "launch/gated/styles/job_stop.h"

#include "base/duration.h"
#include "launch/gated/evict.h"

#define STOP_PATIENCE_MS (10 * SECOND_MS)

static bool must_go(const struct group *group, const struct gang_status *status,
                    const struct group_pod *pod)
{
    if (!pod_is_active(pod) || !(pod->spec.node || pod->spent))
        return false;
    return group->object ? status->phase == GANG_WAITING || status->phase == GANG_PAUSED
                         : pod->uses_gpus;
}

void group_see_pods_out(struct group *group, const struct gang_status *status, int64_t *stop_by)
{
    bool any = false;

    GROUP_PODS_EACH (pod, group)
        any |= must_go(group, status, pod);
    if (!any || !*stop_by)
        *stop_by = any ? group_now(group) + STOP_PATIENCE_MS : 0;
    if (!any || !timer_await(&group->timer, *stop_by))
        return;
    GROUP_PODS_EACH (pod, group) {
        if (must_go(group, status, pod))
            pod_evict(pod, true);
    }
    group_finish_evictions(group, status);
}
