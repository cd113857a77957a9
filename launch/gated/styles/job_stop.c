#include "launch/gated/styles/job_stop.h"

#include "base/duration.h"
#include "launch/gated/act.h"
#include "launch/gated/evict.h"
#include "launch/gated/interruptions.h"

#define STOP_PATIENCE_MS (10 * SECOND_MS)

bool group_meet_doom(struct group *group)
{
    const char *path = group->kind->deadline_path;

    if (!group_is_doomed(group))
        return false;
    if (group_is_admitted(group))
        sched_requeue(driver_change(group->controller->link.driver), group->uid, group->record.doom,
                      NULL, 0);
    if (!path || json_flag(group->object, group->kind->suspend_path, false))
        return false;
    if (json_int(group->object, path, 0) != 1) {
        json_object *patch = json_object_new_object();

        json_set_int(patch, path, 1);
        group_patch(group, false, patch);
    }
    return true;
}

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
